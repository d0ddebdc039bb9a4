"""Writes a network that was trained elsewhere as an ordinary run."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from tfaf.config import Config
from tfaf.errors import UserError
from tfaf.files import written_aside
from tfaf.storage.checkpoints import Weights
from tfaf.storage.run import RunDirectory, RunManifest

if TYPE_CHECKING:
    from tfaf.text.vocabulary.pair import Tokenizers


def require_empty(run_dir: str | os.PathLike[str]) -> None:
    """Lets a caller refuse the folder before the slow work that leads up to `store_model`."""
    folder = Path(run_dir)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} already holds something; choose a new folder for the model")


def store_model(
    run_dir: str | os.PathLike[str],
    weights: Weights,
    tokenizers: "Tokenizers",
    config: Config,
    origin: str,
) -> Path:
    """Writes a run, whole or not at all. `origin` says in words where the weights came from."""
    require_empty(run_dir)
    rows = [weights.architecture[f"{side}_vocab_size"] for side in tokenizers._fields]
    sizes = [tokenizer.size for tokenizer in tokenizers]
    if rows != sizes:
        raise UserError(
            f"the network has vocabularies of {rows[0]:,} and {rows[1]:,}, and the tokenizers of "
            f"{sizes[0]:,} and {sizes[1]:,}; pass those that it was trained with"
        )
    with written_aside(Path(run_dir)) as aside:
        run = RunDirectory(aside)
        run.describe(config, RunManifest(origin=origin), Path(run_dir))
        tokenizers.save(run.vocabulary)
        run.checkpoints("pretrain").save_given(weights)
    return Path(run_dir)
