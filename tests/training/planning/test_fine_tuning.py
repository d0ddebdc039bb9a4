import shutil

import numpy as np
import pytest

from tests.helpers import STORED, assert_same_arrays, latest, tiny_config, write_lines
from tfaf import Translator, UserError, train
from tfaf.config import override
from tfaf.storage.loading import read_weights
from tfaf.storage.names import find_model
from tfaf.storage.run import RunDirectory
from tfaf.text.tokens import UNKNOWN_ID

pytestmark = pytest.mark.integration


def weights_of(name):
    return read_weights(find_model(name)).arrays


def distance(first, second):
    return max(np.abs(first[name] - second[name]).max() for name in first)


def test_a_fine_tune_of_a_fine_tune_starts_from_the_first_ones_weights(tfaf, tmp_path):
    files = tiny_config(tmp_path).data.train
    flags = [f"--set=data.train.{side}={getattr(files, side)}" for side in ("source", "target")]
    flags += ["--config=small", "--set=data.holdout=0", "--set=train.max_steps=1"]
    flags += ["--set=train.optimizer=adam"]  # Its first step has the size of the rate.
    first, second = tmp_path / "first", tmp_path / "second"
    changes = ["train.pretrain_epochs=0", "train.method=tf", "train.main_learning_rate=0.05"]
    printed = tfaf(
        "train",
        *flags,
        *(f"--set={change}" for change in changes),
        f"--run_dir={first}",
        f"--init_from={STORED}/words",
    )
    assert f"{first} stands for {first}:main:best, the student (tf)" in printed
    assert RunDirectory(first).manifest().init_from == f"{STORED}/words:main:best"
    original, tuned = weights_of(STORED / "words"), weights_of(first)
    assert_same_arrays(weights_of(f"{first}:pretrain"), original)
    # Adam's first step moves no weight by more than the learning rate.
    assert distance(tuned, original) == pytest.approx(0.05, rel=0.01)

    config = tiny_config(tmp_path, train__epochs=0, train__max_steps=1, train__learning_rate=1e-4)
    train(config, second, init_from=first)
    assert 0 < distance(weights_of(second), tuned) < 1.1e-4
    kept = sorted(path.name for path in second.rglob("*.npz"))
    assert kept == ["state-00000001.npz", "weights-00000001.npz"]
    shutil.rmtree(first)
    assert not train(config, second, init_from=first).trained
    assert not train(config, second).trained
    assert latest(second, "pretrain").progress.step == 1


@pytest.mark.parametrize(("name", "added"), [("words", 2), ("export", 0)])
def test_new_tokens_are_added_and_old_ids_stay(name, added, tmp_path, without_training):
    """The export's subwords spell any text in bytes, so they need nothing new."""
    config = tiny_config(tmp_path, train__pretrain_epochs=0)
    write_lines(tmp_path / "train.en", ["The cat", "The œuf"] * 20)
    write_lines(tmp_path / "train.fr", ["Le chat", "Le œuf Ω"] * 20)
    train(config, tmp_path / "run", init_from=STORED / name)
    assert without_training == ["main"]
    old, new = weights_of(STORED / name), weights_of(tmp_path / "run")
    for key, array in old.items():
        np.testing.assert_array_equal(new[key][tuple(map(slice, array.shape))], array)
    grown = Translator.load(tmp_path / "run").graph.tokenizers
    assert len(new["decoder/output_bias"]) == grown.target.size
    size = len(old["decoder/output_bias"])
    assert grown.target.size == size + added
    if added:
        assert (new["decoder/output_bias"][size:] == np.median(old["decoder/output_bias"])).all()
        rows, table = new["decoder/embedding"][size:], old["decoder/embedding"]
        spread = np.std((rows - table[UNKNOWN_ID]) / table.std(0))
        assert spread == pytest.approx(0.5, abs=0.25)  # Rows that start alike are never learned.


def test_the_first_model_cannot_change_once_the_run_has_stepped(stored_run, without_training):
    config = RunDirectory(stored_run).config()
    with pytest.raises(UserError, match=r"--init_from is not what it started with"):
        train(override(config, ["train.epochs=2"]), stored_run, init_from=STORED / "words")


def test_prepare_describes_the_vocabularies_that_a_fine_tune_gets(tfaf, tmp_path):
    pairs = write_lines(tmp_path / "pairs.tsv", ["The œuf\tLe œuf Ω"] * 20)
    printed = tfaf("prepare", f"--set=data.train.file={pairs}", f"--init_from={STORED}/words")
    assert "vocabulary: 180 source and 271 target" in printed
    assert "with 1 source and 2 target tokens added" in printed
    assert 'first pair: "The œuf" → "Le œuf Ω"' in printed
