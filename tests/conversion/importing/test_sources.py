"""Where a model comes from, and what cannot be imported."""

import fnmatch
import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from huggingface_hub import errors
from safetensors.numpy import load_file, save_file
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tests.helpers import DATA, assert_same_arrays
from tfaf import UserError, import_model
from tfaf.storage.run import RunDirectory
from tfaf.text.vocabulary.stored import load_vocabularies
from tfaf.text.vocabulary.vocabularies import parse_model

TIED, UNTIED = DATA / "t5/relu-tied", DATA / "t5/gated-untied"
MARIAN, M2M100, NLLB, MBART = (
    DATA / "published" / n for n in ("marian", "m2m100", "nllb", "mbart")
)
QUERIES = "encoder.block.0.layer.0.SelfAttention.q"
TASKS = {f"translation_en_to_{code}": {"prefix": f"to {code}: "} for code in ("de", "fr")}


def edit(name="config.json", **changes):
    def change(folder):
        path = folder / name
        path.write_text(
            json.dumps((json.loads(path.read_bytes()) if path.exists() else {}) | changes)
        )

    return change


def cut(name):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes()[:101])


def cut_between_pieces(folder):
    path = folder / "spiece.model"
    pieces = parse_model(path.read_bytes()).pieces[:20]
    path.write_bytes(ModelProto(pieces=pieces).SerializeToString())


def remove(name):
    return lambda folder: (folder / name).unlink()


def with_tensors(changes):
    def change(folder):
        path = folder / "model.safetensors"
        save_file({k: v for k, v in (load_file(path) | changes).items() if v is not None}, path)

    return change


def shard(folder):
    tensors = load_file(folder / "model.safetensors")
    places = {key: f"model-{1 + ('lm_head' in key)}-of-2.safetensors" for key in tensors}
    for name in set(places.values()):
        save_file({key: tensors[key] for key in tensors if places[key] == name}, folder / name)
    edit("model.safetensors.index.json", weight_map=places)(folder)
    remove("model.safetensors")(folder)


def lose_shard(folder):
    shard(folder)
    remove("model-2-of-2.safetensors")(folder)


def lose_head(folder):
    edit(tie_word_embeddings=False)(folder)
    with_tensors({"lm_head.weight": None})(folder)


def as_pickle(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


def arrays_of(run):
    return RunDirectory(run).checkpoints("pretrain").weights("latest").arrays


@pytest.mark.parametrize(
    ("model", "damage", "message"),
    [
        (TIED, edit(model_type="bart"), "type bart; only Marian"),
        (TIED, edit(feed_forward_proj="gated-silu"), "feed_forward_proj=gated-silu"),
        (TIED, edit(num_layers=3), "lacks the tensor encoder.block.2"),
        (TIED, edit(num_layers=1), "has the tensor encoder.block.1.* no place"),
        (TIED, edit(d_ff=5), "do not fit its config.json"),
        (TIED, edit(quantization_config={"load_in_8bit": True}), "is quantized"),
        (TIED, with_tensors({f"{QUERIES}.weight": np.ones((8, 8), np.int8)}), "quantized .* is I8"),
        (TIED, with_tensors({f"{QUERIES}.SCB": np.ones(8, np.float32)}), "has the tensor .*SCB"),
        (TIED, with_tensors({f"{QUERIES}.weight": np.full((8, 8), np.nan)}), "is not finite"),
        (TIED, edit("added_tokens.json", **{"{": 34}), "more tokens than its weights"),
        (UNTIED, lose_shard, "lacks the shard model-2-of-2"),
        (UNTIED, lose_head, "lacks the tensor lm_head"),
        (TIED, as_pickle, "needs PyTorch 2.6 or later.* pip install"),
        (TIED, remove("model.safetensors"), "has no model.safetensors or pytorch_model.bin"),
        (TIED, remove("config.json"), "has no config.json"),
        (TIED, remove("spiece.model"), "spiece.model is missing"),
        (TIED, cut("model.safetensors"), "model.safetensors is cut"),
        (TIED, cut("spiece.model"), "spiece.model is cut"),
        (TIED, cut_between_pieces, "spiece.model is cut"),
        (TIED, cut("config.json"), "config.json of .* is damaged"),
        (MARIAN, remove("vocab.json"), "has no vocab.json"),
        (MARIAN, edit(decoder_ffn_dim=4), "encoder and decoder differ"),
        (NLLB, remove("tokenizer.json"), "does not list its languages"),
        (NLLB, edit("tokenizer_config.json", legacy_behaviour=True), "language after the source"),
        (MBART, edit("tokenizer_config.json", tokenizer_class="MBartTokenizer"), "not an mBART-50"),
    ],
)
def test_what_cannot_be_imported_is_named_and_leaves_nothing(
    model, damage, message, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "torch", None)
    folder = shutil.copytree(model, tmp_path / "model")
    damage(folder)
    with pytest.raises(UserError, match=message):
        import_model(folder, tmp_path / "run")
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize(
    ("model", "source", "target", "message"),
    [
        (NLLB, "eng_Latn", "fr", "no target language fr; its nearest codes are fra_Latn, fry_Latn"),
        (M2M100, "eng_Latn", "fr", "no source language eng_Latn; its nearest codes are en,"),
        (MARIAN, "de", "fra", "no source language de; its nearest codes are en$"),
        (TIED, None, "fr", "lists no languages"),
    ],
)
def test_a_wrong_language_lists_the_right_ones(model, source, target, message, tmp_path):
    with pytest.raises(UserError, match=message):
        import_model(model, tmp_path, source_language=source, target_language=target)


def test_the_network_cannot_be_set_and_a_missing_extra_is_named(tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"model\.heads=2, which cannot be set"):
        import_model(TIED, tmp_path / "run", {"model.heads": 4})
    monkeypatch.setitem(sys.modules, "safetensors", None)
    with pytest.raises(UserError, match=r"pip install .*\[import\]"):
        import_model(TIED, tmp_path / "run")


def test_shards_and_a_pickle_give_the_same_weights(tmp_path, monkeypatch):
    """A stand-in for PyTorch reads the pickle, and must be told to read only weights."""

    def load(path, map_location, weights_only):
        assert weights_only
        return {key: Tensor(array) for key, array in load_file(path).items()}

    class Tensor:
        dtype, detach, float = "torch.float32", lambda self: self, lambda self: self

        def __init__(self, array):
            self.numpy = lambda: array

    torch = SimpleNamespace(__version__="2.13.0+cpu", load=load)
    monkeypatch.setitem(sys.modules, "torch", torch)
    whole = arrays_of(import_model(UNTIED, tmp_path / "whole"))
    for change in (shard, as_pickle):
        change(folder := shutil.copytree(UNTIED, tmp_path / change.__name__))
        assert_same_arrays(arrays_of(import_model(folder, folder / "run")), whole)
    torch.__version__ = "2.5.1"
    with pytest.raises(UserError, match=r"needs PyTorch 2\.6"):
        import_model(folder, tmp_path / "old")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for Hugging Face with one model. It returns the folder of the downloads."""
    remote, snapshot = shutil.copytree(TIED, tmp_path / "remote"), tmp_path / "c0ffee"
    edit(task_specific_params=TASKS)(remote)
    (remote / "README.md").write_text("---\nlanguage: [en]\nlicense: cc-by-nc-4.0\n---\n# Tiny\n")
    (remote / "pytorch_model.bin").touch()
    snapshot.mkdir()

    def refusal(kind):  # Their arguments vary with the library's version.
        return kind.__new__(kind)

    def download(name, revision, allow_patterns):
        if name == "someone/gated":
            raise refusal(errors.GatedRepoError)
        if name != "someone/tiny":
            raise OSError("404 Client Error\nmore")
        if revision not in ("v1", "c0ffee"):
            raise refusal(errors.RevisionNotFoundError)
        for path in remote.iterdir():
            if any(fnmatch.fnmatch(path.name, pattern) for pattern in allow_patterns):
                shutil.copy(path, snapshot)
        return str(snapshot)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    return snapshot


def test_a_download_records_its_commit_licence_and_direction(hub, tfaf, tmp_path):
    flags = ["--from=someone/tiny", "--revision=v1", "--target_language=fr"]
    printed, run = (
        tfaf("import", *flags, f"--run_dir={tmp_path}/run"),
        RunDirectory(tmp_path / "run"),
    )
    origin = "at commit c0ffee, under the licence cc-by-nc-4.0, which forbids commercial use"
    assert origin in printed and origin in run.manifest().origin
    text = run.config().text
    assert (text.source_language, text.target_language, text.source_prefix) == (
        "en",
        "fr",
        "to fr: ",
    )
    assert not (hub / "pytorch_model.bin").exists()
    export = tfaf(
        "export", f"--model={run.path}", f"--output_dir={tmp_path}/e", "--format=ctranslate2"
    )
    card = Path(export.strip(), "README.md").read_text("utf-8")
    assert "base_model: someone/tiny\n" in card and "license: cc-by-nc-4.0\n" in card
    assert "`someone/tiny`, which has the licence `cc-by-nc-4.0`, which forbids commercial" in card


@pytest.mark.parametrize(
    ("name", "revision", "message"),
    [
        ("someone/else", None, r"could not be fetched from Hugging Face \(404 Client Error\)"),
        ("someone/gated", None, "is gated; accept its terms"),
        ("someone/tiny", "v2", "has no revision v2"),
        (TIED, "v1", "is a folder, which has no revisions"),
    ],
)
def test_a_refused_download_names_its_cause(name, revision, message, hub, tmp_path):
    with pytest.raises(UserError, match=message):
        import_model(name, tmp_path / "run", revision=revision)


def test_a_single_task_gives_the_prefix_and_added_tokens_are_kept(tmp_path):
    folder = shutil.copytree(TIED, tmp_path / "model")
    edit(task_specific_params={"translation_en_to_fr": {"prefix": "translate: "}})(folder)
    edit("added_tokens.json", **{"<extra_id_0>": 31, "{": 33})(folder)
    run = RunDirectory(import_model(folder, tmp_path / "run"))
    assert run.config().text.source_prefix == "translate: "
    vocabulary = load_vocabularies(run.vocabulary, run.config().text).source
    ids = vocabulary.encode(["cat{key"]).values
    assert vocabulary.decode(ids) == "cat { key"
    (added,) = (index for index in ids if "{" in vocabulary.tokens[index])
    published = load_file(folder / "model.safetensors")["shared.weight"]
    np.testing.assert_array_equal(arrays_of(run.path)["encoder/embedding"][added], published[33])


def test_a_missing_pytorch_is_found_before_the_weights_are_downloaded(hub, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    (tmp_path / "remote/model.safetensors").unlink()
    with pytest.raises(UserError, match=f"{sys.executable} -m pip install"):
        import_model("someone/tiny", tmp_path / "run", target_language="fr", revision="v1")
    assert not (hub / "pytorch_model.bin").exists()
