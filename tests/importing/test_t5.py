"""Tiny random T5 models, against the logits that `transformers` gave for them."""

import json
import shutil
import sys

import numpy as np
import pytest
import sentencepiece

from tests.helpers import DATA
from tfaf import Translator, UserError, import_model
from tfaf.inference.translator import encode_lines

T5 = DATA / "t5"


@pytest.mark.parametrize("variant", ["relu-tied", "gated-untied"])
def test_an_import_gives_the_logits_of_transformers(variant, tfaf, tmp_path):
    expected = json.loads((T5 / variant / "expected.json").read_text())
    prefix = f"--set=text.source_prefix={expected['prefix']}"
    tfaf("import", f"--from={T5 / variant}", f"--run_dir={tmp_path}/run", prefix)
    graph = Translator.load(tmp_path / "run").graph
    sides = zip(graph.tokenizers, ("source", "target"), strict=True)
    logits = graph.network([np.array(encode_lines(t, [expected[side]])) for t, side in sides])[0]

    published = sentencepiece.SentencePieceProcessor(str(T5 / variant / "spiece.model"))
    ours = graph.tokenizers.target
    assert ours.size == len(published) + 1
    ids = [index for index in range(ours.size) if ours.token(index) != "<s>"]
    theirs = [published.piece_to_id(ours.token(index)) for index in ids]
    assert sorted(theirs) == list(range(len(published)))
    np.testing.assert_allclose(
        logits.numpy()[:, ids], np.array(expected["logits"])[:, theirs], atol=1e-4
    )


def edit_config(**changes):
    def edit(folder):
        path = folder / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit


def cut(name):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes()[:101])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (edit_config(model_type="marian"), "type marian, and only T5"),
        (edit_config(feed_forward_proj="gated-silu"), "feed_forward_proj=gated-silu"),
        (edit_config(num_layers=3), "lacks the tensor 'encoder.block.2"),
        (edit_config(d_ff=5), "do not fit its config.json"),
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "pickled weights"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: (folder / "spiece.model").unlink(), "spiece.model is missing"),
        (cut("model.safetensors"), "model.safetensors is cut"),
        (cut("spiece.model"), "spiece.model is cut"),
        (cut("config.json"), "config.json of .* is damaged"),
    ],
)
def test_what_cannot_be_imported_is_named_and_leaves_nothing(damage, message, tmp_path):
    folder = shutil.copytree(T5 / "relu-tied", tmp_path / "model")
    damage(folder)
    with pytest.raises(UserError, match=message):
        import_model(folder, tmp_path / "run")
    assert list(tmp_path.iterdir()) == [folder]


def test_the_network_cannot_be_set_and_a_missing_extra_is_named(tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"model\.heads=2, which cannot be set"):
        import_model(T5 / "relu-tied", tmp_path / "run", {"model.heads": 4})
    monkeypatch.setitem(sys.modules, "safetensors", None)
    with pytest.raises(UserError, match=r"pip install .*\[import\]"):
        import_model(T5 / "relu-tied", tmp_path / "run")


def test_a_name_is_fetched_without_pickles_and_a_single_task_gives_the_prefix(
    tmp_path, monkeypatch
):
    folder, patterns = shutil.copytree(T5 / "relu-tied", tmp_path / "model"), []
    edit_config(task_specific_params={"translation_en_to_fr": {"prefix": "translate: "}})(folder)

    def download(name, allow_patterns):
        if name != "someone/tiny":
            raise OSError("404 Client Error\nmore")
        patterns.extend(allow_patterns)
        return str(folder)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    run = import_model("someone/tiny", tmp_path / "run")
    assert patterns == ["config.json", "spiece.model", "model*.safetensors"]
    assert Translator.load(run).config.text.source_prefix == "translate: "
    with pytest.raises(
        UserError, match=r"could not be fetched from Hugging Face \(404 Client Error\)"
    ):
        import_model("someone/else", tmp_path / "other")
