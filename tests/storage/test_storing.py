import numpy as np
import pytest

from tests.helpers import STORED, assert_same_arrays
from tfaf import UserError
from tfaf.storage.checkpoints import Weights
from tfaf.storage.loading import read_weights
from tfaf.storage.names import find_model
from tfaf.storage.storing import store_model


@pytest.fixture
def parts(translators):
    words = translators["words"]
    return read_weights(find_model(STORED / "words")), words.graph.tokenizers, words.config


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_stored_model_is_a_run_that_training_leaves_alone(parts, tmp_path, tfaf):
    folder = store_model(tmp_path, *parts, "a test")
    for name in (folder, f"{folder}:pretrain:average", f"{folder}:latest"):
        weights = read_weights(find_model(name))
        assert weights.architecture == parts[0].architecture
        assert_same_arrays(weights.arrays, parts[0].arrays)
    before = contents(folder)
    for flags in ([], ["--config=demo"]):
        refusal = tfaf("train", f"--run_dir={folder}", *flags, fails=True)
        assert "a test" in refusal
        assert f"--init_from={folder}" in refusal
    with pytest.raises(UserError, match="already holds something"):
        store_model(folder, *parts, "another")
    assert contents(folder) == before


def test_a_model_is_stored_whole_or_not_at_all(parts, translators, tmp_path):
    weights, tokenizers, config = parts
    with pytest.raises(UserError, match="pass those that it was trained with"):
        store_model(tmp_path / "run", weights, translators["subwords"].graph.tokenizers, config, "")
    broken = Weights(weights.architecture, {"kernel": np.array([np.nan])})
    with pytest.raises(UserError, match="kernel is not finite"):
        store_model(tmp_path / "run", broken, tokenizers, config, "a test")
    assert not list(tmp_path.iterdir())
