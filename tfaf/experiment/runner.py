"""Trains and scores an experiment's runs, skipping what is done."""

import gc
import hashlib
import json
import logging
import os
from pathlib import Path
from typing import Any

import keras

from tfaf.config import Config, dump_config, override
from tfaf.errors import UserError
from tfaf.evaluation.bleu import Scorer
from tfaf.evaluation.metrics import evaluate
from tfaf.experiment.plan import CONTROL, TEACHER, Arm
from tfaf.experiment.report import write_report
from tfaf.experiment.summary import summarise
from tfaf.files import write_text
from tfaf.inference.translator import Translator
from tfaf.storage.formats import manifest_text, read_manifest
from tfaf.storage.run import RunDirectory, locked, require_own_or_empty
from tfaf.text.corpus import HeldOut, find_held_out
from tfaf.training.logbook import Logbook
from tfaf.training.phases import train

logger = logging.getLogger(__name__)

MANIFEST = "experiment.json"


def run_experiment(config: Config, arms: list[Arm], folder: Path) -> Path:
    """Returns the report's path. Diversity and significance are on the test set, or else on dev."""
    if os.environ.get("TF_CONFIG"):
        raise UserError("an experiment runs on one host; unset TF_CONFIG")
    splits = {name: text.held_out() for name, text in find_held_out(config).items()}
    final = list(splits)[-1]
    scorer, seeds = Scorer(config, splits[final]), list(dict.fromkeys(config.experiment.seeds))
    require_own_or_empty(folder, MANIFEST)
    with locked(folder):
        if (folder / MANIFEST).exists():
            read_manifest(folder / MANIFEST)
        write_text(folder / MANIFEST, manifest_text())
        results: dict[str, list[dict[str, Any]]] = {arm.name: [] for arm in arms}
        for seed in seeds:
            translations = {}
            for arm in arms:
                logger.info("\n== seed %d, %s ==", seed, arm.name)
                run = _train(arm, seed, folder / f"seed-{seed}")
                result = _score(run, arm, splits)
                translations[arm.name] = result.pop("translations")
                if arm.name not in (TEACHER, CONTROL):
                    result["p_value"] = scorer.p_value(
                        translations[CONTROL], translations[arm.name]
                    )
                results[arm.name].append({"seed": seed, **result, "pass_a_share": _shares(run)})
                if seed == seeds[0] and arm.name == CONTROL:  # These runs accepted the settings.
                    write_text(folder / "config.yaml", dump_config(config))
                keras.backend.clear_session()
                gc.collect()
        return write_report(summarise(arms, results, final), folder)


def _train(arm: Arm, seed: int, folder: Path) -> RunDirectory:
    config, teacher = override(arm.config, {"seed": seed}), None
    if arm.name != TEACHER and config.train.pretrain_epochs:
        teacher = f"{folder / TEACHER}:pretrain:{config.train.teacher_checkpoint}"
    return RunDirectory(train(config, folder / arm.name, teacher).run_dir)


def _score(run: RunDirectory, arm: Arm, splits: dict[str, HeldOut]) -> dict[str, Any]:
    """Kept in the run's cache, under a key of everything that it depends on."""
    config, phase = arm.config, run.phases()[-1]
    which = config.train.teacher_checkpoint if arm.name == TEACHER else "best"
    step = run.checkpoints(phase).latest().progress.step
    inputs = [step, which, config.search.model_dump(), config.experiment.samples, splits]
    path = run.cache / f"scores-{hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]}.json"
    if not path.exists():
        translator = Translator.load(f"{run.path}:{phase}:{which}")
        scores: dict[str, Any] = {}
        for name, held_out in splits.items():
            samples = config.experiment.samples if name == list(splits)[-1] else 0
            scores[name], scores["translations"] = evaluate(translator, held_out, samples)
        write_text(path, json.dumps(scores))
    return dict(json.loads(path.read_bytes()))


def _shares(run: RunDirectory) -> list[tuple[int, float]]:
    rows = Logbook(run.metrics_path).rows()
    return [(row["step"], row["pass_a_share"]) for row in rows if "pass_a_share" in row]
