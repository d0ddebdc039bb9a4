"""Writes a network that was trained elsewhere as an ordinary run."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from tfaf.config import Config
from tfaf.config.search_options import Rewards
from tfaf.errors import UserError
from tfaf.files import write_text, written_aside
from tfaf.storage.checkpoints import Weights
from tfaf.storage.run import Provenance, RunDirectory, RunManifest

if TYPE_CHECKING:
    from tfaf.text.vocabulary.pair import Tokenizers


def require_empty(run_dir: str | os.PathLike[str]) -> None:
    """Lets a caller refuse the folder before the slow work that leads up to `store_model`."""
    folder = Path(run_dir)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} already holds something; choose a new folder for the model")


def write_rewards(path: Path, rewards: Mapping[str, Rewards]) -> None:
    """Writes what `StoredModel.rewards` reads."""
    named = {direction: own._asdict() for direction, own in rewards.items()}
    write_text(path, json.dumps(named, indent=2) + "\n")


def store_model(
    run_dir: str | os.PathLike[str],
    weights: Weights,
    tokenizers: "Tokenizers",
    config: Config,
    origin: str,
    provenance: Provenance | None = None,
    rewards: Mapping[str, Rewards] | None = None,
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
        run.describe(
            config,
            RunManifest(origin=origin, provenance=(provenance or Provenance()).model_dump()),
            Path(run_dir),
        )
        tokenizers.save(run.vocabulary)
        if rewards:
            write_rewards(run.rewards_path, rewards)
        run.checkpoints("pretrain").save_given(weights)
    return Path(run_dir)
