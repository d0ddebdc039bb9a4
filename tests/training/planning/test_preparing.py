"""What training checks before it writes, and what it never overwrites."""

import json
import shutil

import numpy as np
import pytest

from tests.helpers import DEMO, STORED, assert_same_arrays, link_attention, tiny_config, write_lines
from tfaf import UserError, train
from tfaf.config import dump_config, override
from tfaf.data.encoded import EncodedCorpus
from tfaf.storage.checkpoints import Checkpoint, Progress
from tfaf.storage.loading import read_weights
from tfaf.storage.names import find_model
from tfaf.storage.run import RunDirectory

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("without_training")]


def begun(config, folder, phases=("pretrain",)):
    """A run that seems to have taken one step."""
    run = RunDirectory(train(config, folder).run_dir)
    for phase in phases:
        arrays = {"student/w": np.ones(1)}
        run.checkpoints(phase).save(Checkpoint(Progress(step=1), {"student": {}}, arrays))
    return run


def delete(run, pattern):
    for path in list(run.glob(f"checkpoints/{pattern}")):
        path.unlink()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("data.max_length=1", "raise data.max_length"),
        ("text.min_count=999", "lower text.min_count"),
    ],
)
def test_a_refused_setting_is_not_stored(change, message, tmp_path, contents):
    config, folder = tiny_config(tmp_path), tmp_path / "run"
    with pytest.raises(UserError, match=message):
        train(override(config, [change]), folder)
    assert not folder.exists()
    train(config, folder)
    before = contents(folder)
    with pytest.raises(UserError, match=message):
        train(override(config, [change]), folder)
    assert contents(folder) == before


def test_a_refused_test_set_is_not_stored_on_resume(tmp_path, contents):
    config = tiny_config(tmp_path)
    run = begun(config, tmp_path / "run")
    files = {"source": ["a " * 5000], "target": ["b"]}
    test = {side: write_lines(tmp_path / side, lines) for side, lines in files.items()}
    before = contents(run.path)
    with pytest.raises(UserError, match="line 1"):
        train(override(config, {"data.test": test}), run.path)
    assert contents(run.path) == before


@pytest.mark.parametrize("name", ["source", "target", "lengths", "counts.json"])
def test_a_cut_cache_file_is_rebuilt(name, tmp_path, contents):
    config = tiny_config(tmp_path)
    run = begun(config, tmp_path / "run")
    before, path = contents(run.cache), run.encoded_pairs / name
    path.write_bytes(path.read_bytes()[:-8])
    train(config, run.path)
    assert contents(run.cache) == before


@pytest.mark.parametrize("has_record", [True, False])
def test_a_changed_raw_reference_is_refused(has_record, tmp_path):
    config = tiny_config(tmp_path, data__dev__raw_reference="dev.fr")
    run = begun(config, tmp_path / "run")
    if not has_record:
        first = {key: run.fingerprints()[key] for key in ("data.train", "data.dev")}
        run.manifest_path.write_text(json.dumps({"format": 1, "fingerprints": first}))
        run.config_path.write_text(dump_config(config))
    for other in (tmp_path / "dev.en", None):
        with pytest.raises(UserError, match="raw_reference is not what it started with"):
            train(override(config, {"data.dev.raw_reference": other}), run.path)
    copy = shutil.copy(tmp_path / "dev.fr", tmp_path / "copy.fr")
    assert train(override(config, {"data.dev.raw_reference": copy}), run.path).trained


def test_links_may_be_given_or_changed_until_a_phase_has_read_them(tmp_path):
    config = tiny_config(tmp_path)
    run, links = begun(config, tmp_path / "run"), write_lines(tmp_path / "links", ["0-0"] * 43)
    assert not EncodedCorpus(run.encoded_pairs).has_links
    config = override(config, {"data.train.alignments": links, "forcing.reference": "alignments"})
    train(config, run.path)
    assert EncodedCorpus(run.encoded_pairs).has_links
    write_lines(links, ["1-0"] * 43)
    begun(config, run.path, ["main"])
    assert (
        link_attention(EncodedCorpus(run.encoded_pairs), np.array([0]), (1, 40, 40))[0, 0, 1] == 1
    )
    write_lines(links, ["0-0"] * 43)
    with pytest.raises(UserError, match="alignments is not what it started with"):
        train(config, run.path)


def test_guided_pretraining_has_read_its_links(tmp_path):
    config = tiny_config(tmp_path, train__guided_alignment=0.3)
    given = override(config, {"data.train.alignments": write_lines(tmp_path / "a", ["0-0"] * 43)})
    for name, first, then in (("own", config, given), ("given", given, config)):
        run = begun(first, tmp_path / name)
        with pytest.raises(UserError, match="alignments is not what it started with"):
            train(then, run.path)


def test_format_1_weights_are_enough_and_are_never_overwritten(format_1_run, contents):
    names = ["", ":pretrain", ":pretrain:average", ":pretrain:latest"]
    expected = [read_weights(find_model(f"{format_1_run}{name}")) for name in names]
    delete(format_1_run, "*/state-*")
    before = contents(format_1_run)
    for name, weights in zip(names, expected, strict=True):
        found = read_weights(find_model(f"{format_1_run}{name}"))
        assert found.architecture.items() >= weights.architecture.items()
        assert_same_arrays(found.arrays, weights.arrays)
    config = RunDirectory(format_1_run).config()
    assert not train(config, format_1_run).trained
    with pytest.raises(UserError, match=r"no state file.*--init_from"):
        train(override(config, ["train.epochs=2"]), format_1_run)
    assert contents(format_1_run) == before


def test_the_log_names_the_best_of_format_1_weights(format_1_run):
    delete(format_1_run, "*/state-*")
    log = format_1_run / "metrics.jsonl"
    log.write_text(log.read_text().replace('"dev_bleu": 40.', '"dev_bleu": 90.')[:-20])
    with np.load(format_1_run / "checkpoints/pretrain/weights-00000240.npz") as best:
        found = read_weights(find_model(f"{format_1_run}:pretrain"))
        assert_same_arrays({"header": best["header"], **found.arrays}, dict(best))


@pytest.mark.parametrize(
    ("pattern", "message"), [("*/*", "lost its checkpoints"), ("pretrain/*", "which is gone")]
)
def test_a_run_whose_checkpoints_are_gone_keeps_its_logs(pattern, message, stored_run, contents):
    delete(stored_run, pattern)
    before = contents(stored_run)
    with pytest.raises(UserError, match=message):
        train(override(RunDirectory(stored_run).config(), ["train.epochs=2"]), stored_run)
    assert contents(stored_run) == before


def test_a_teacher_is_named_and_a_run_that_never_stepped_may_change(tmp_path, caplog):
    config = tiny_config(tmp_path)
    with pytest.raises(UserError, match=r"set text\.shared_vocab=false"):
        train(override(config, ["text.shared_vocab=true"]), tmp_path / "run", STORED / "words")
    prefixed = override(config, ["text.source_prefix=The"])
    with pytest.raises(UserError, match=r"""--set='text\.source_prefix=""'"""):
        train(prefixed, tmp_path / "run", STORED / "words")
    assert not (tmp_path / "run").exists()
    with caplog.at_level("INFO"):
        train(override(prefixed, ["train.method=tf"]), tmp_path / "run", STORED / "words")
    assert f"The teacher is a copy of {STORED}/words:pretrain:best." in caplog.text
    assert "reads another prefix" in caplog.text
    assert "Training on the CPU, without XLA, in float32." in caplog.text
    train(config, tmp_path / "run", STORED / "words")
    train(override(config, ["train.batch_size=2"]), tmp_path / "run")
    run = RunDirectory(tmp_path / "run")
    assert (run.config().train.batch_size, run.phases()) == (2, ["pretrain"])


def test_a_deduplicated_run_takes_a_new_test_set_and_keeps_its_text(tmp_path, caplog, contents):
    config = tiny_config(tmp_path, data__deduplicate=True)
    run = begun(config, tmp_path / "run")
    before = contents(run.cache)
    test = write_lines(tmp_path / "test.tsv", ["\t".join(DEMO["train"][20])])
    with caplog.at_level("INFO"):
        assert train(override(config, {"data.test.tsv": test}), run.path).trained
    assert contents(run.cache) == before
    assert "are in the training text" in caplog.text
    assert 'is "{}" → "{}".'.format(*DEMO["train"][6]) in caplog.text  # The first six are dev.


def test_an_older_run_keeps_its_settings_under_a_programs_newer_preset(format_1_run):
    run = RunDirectory(format_1_run)
    newer = ["forcing.guard=true", "text.carry_names=true", "train.pretrain_epochs=auto"]
    expected = override(run.config(), ["train.epochs=2"])
    train(override(expected, newer), format_1_run)
    assert run.config() == expected
    assert not expected.forcing.guard


def test_a_resume_names_the_first_pair_that_is_read_differently(tmp_path):
    config = tiny_config(tmp_path)
    run, targets = begun(config, tmp_path / "run"), [target for _, target in DEMO["train"][:43]]
    write_lines(tmp_path / "train.fr", [*targets[:16], targets[0], *targets[17:]])
    with pytest.raises(UserError, match=f'from pair 17 of .*train.fr on.*→ "{targets[0]}"'):
        train(config, run.path)
