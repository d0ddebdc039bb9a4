"""Reads what older formats stored. All other code knows only the current format."""

import contextlib
import itertools
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from tfaf.config import Config, flatten, load_config, override
from tfaf.config.loading import parse_stored, read_settings
from tfaf.config.model import ModelConfig
from tfaf.data.parallel import ParallelText
from tfaf.errors import UserError
from tfaf.storage.checkpoints import Architecture, Arrays, Header, Progress
from tfaf.storage.metrics_log import MetricsLog
from tfaf.text.markup.masking import filled, partners, without_markup
from tfaf.text.markup.spans import TAGS_AND_PLACEHOLDERS, find_spans
from tfaf.text.readers.archives import file_on_disk
from tfaf.text.readers.lines import clean

# The names of two fingerprints in `run.json`.
LINKS, RAW_REFERENCE = "data.train.alignments", "data.dev.raw_reference"
# The defaults of formats 1 to 4, where today's differ. They hold for keys that a format lacked.
_FORMER_DEFAULTS: dict[str, dict[str, Any]] = {
    "data": {"holdout": 0, "protect": False, "exclude_scored": False, "split_long": False},
    "text": {"vocab_size": 8000, "carry_names": False},
    "model": {
        "embedding_size": 128,
        "embedding_init": "unit_normal",
        "encoder_size": 128,
        "decoder_size": 128,
        "bridge": "zeros",
        "tie_embeddings": False,
        "outer_dropout": False,
    },
    "train": {
        "method": "aaf",
        "pretrain_epochs": 10,
        "epochs": 5,
        "optimizer": "adam",
        "weight_decay": 0.0,
        "label_smoothing": 0.0,
        "subword_sampling": 0.0,
        "join_pairs": False,
        "guided_alignment": 0.0,
        "teacher_checkpoint": "best",
        "keep": "last",
        "moving_average": False,
        "lanes": 2,
        "precision": "float32",
    },
    "forcing": {"gamma": 1.0, "max_share": None, "guard": False},
    "search": {"beam_size": 1},
    "evaluation": {"tokenize": "13a", "metric": "bleu"},
}


def load_stored_config(path: Path) -> Config:
    """Reads the settings of a run, a study or an export of any format."""
    settings = read_settings(path)
    for section, former in _FORMER_DEFAULTS.items():
        settings[section] = former | settings.get(section, {})
    if settings["train"]["guided_alignment"]:  # Before format 3, it guided teacher forcing alone.
        settings["train"].setdefault("guided_methods", "tf")
    settings["data"].pop("revision", None)  # Format 3 named the readers' rules.
    return parse_stored(settings)


def load_export_config(path: Path, manifest: Mapping[str, Any]) -> Config:
    """Reads an export's settings, given its manifest."""
    config = load_stored_config(path)
    # Such an export reports the attention of one head, which is too poor a guide for repairing.
    has_one_head = manifest.get("kind") == "ctranslate2" and manifest["format"] < 3
    return override(config, {"search.repair": False}) if has_one_head else config


def completed_architecture(stored: Architecture) -> Architecture:
    """Adds to a stored network's arguments those that came after its format."""
    later = {"shared_embedding": False, "source_prefix_ids": [], "target_start_ids": []}
    return {**ModelConfig().model_dump(), **_FORMER_DEFAULTS["model"], **later, **stored}


def provenance_of_origin(origin: str | None) -> dict[str, str | None]:
    """Reads the published model and its licence from an import's origin, as format 4 gives it."""
    words = (
        r"imported from (?:([\w.-]+(?:/[\w.-]+)?) at commit \w+|.+?)(?:, under the licence (.+?))?"
    )
    found = re.fullmatch(f"{words}(?:, which forbids commercial use)?", origin or "")
    return {"base_model": found[1], "licence": found[2]} if found else {}


def is_of_another_preset(stored: Config, preset: str, with_own: Callable[[Config], Config]) -> bool:
    """Tells by its corpus whether a run that did not record its preset began with another one.

    `with_own` lays the user's settings over a config, since they may name the run's corpus.
    """
    corpus = load_config(preset).data.corpus
    if not corpus or corpus == stored.data.corpus:
        return False
    return with_own(override(stored, {"data.corpus": corpus})).data.corpus == corpus


def with_first_preset_values(config: Config, stored: Config) -> Config:
    """Undoes in `config` what only newer defaults have changed since a run began with `stored`."""
    first, now, usual = (flatten(each.model_dump()) for each in (stored, config, Config()))
    former = flatten(_FORMER_DEFAULTS) | {"train.guided_methods": "tf"}
    kept = [key for key in former if (first[key], now[key]) == (former[key], usual[key])]
    kept += [key for key in ("train.pretrain_epochs", "train.epochs") if now[key] == "auto"]
    return override(config, {key: first[key] for key in kept})


def completed_fingerprints(
    first: Mapping[str, str],
    now: Mapping[str, str],
    stored: Config,
    raw_reference_fingerprint: Callable[[], str],
    text: ParallelText,
) -> dict[str, str]:
    """Adds to a run's first fingerprints those that its format did not record.

    Args:
        first: The fingerprints in `run.json`.
        now: Those of the files that are named today, which stand in for what cannot be known.
        stored: The settings that the run began with.
        raw_reference_fingerprint: Reads the raw reference that `stored` names.
        text: Today's training text.
    """
    known = dict(first)
    was_masked = stored.data.protect and first.get("data.train") != now["data.train"]
    if was_masked and first.get("data.train") == text.fingerprint(_masked_as_in_format_4):
        known["data.train"] = now["data.train"]
    # Formats 1 and 2 did not record the links that a user's own method read.
    if LINKS in now and any(split.alignments for split in stored.data.training_splits):
        known.setdefault(LINKS, now[LINKS])
    if RAW_REFERENCE in now and RAW_REFERENCE not in known:  # Format 1 has no record of it.
        known[RAW_REFERENCE] = now[RAW_REFERENCE]
        if stored.data.dev:
            with contextlib.suppress(UserError):  # Its first files may be gone.
                known[RAW_REFERENCE] = raw_reference_fingerprint()
    return known


def config_of_first_test(run: Path, config: Config) -> Config:
    """Returns the settings that name a run's first test set, where format 2 kept no copy of it."""
    if not (run / "config.yaml").is_file():
        return config
    stored = load_stored_config(run / "config.yaml")
    paths = [path for split in stored.data.splits("test") for path in split.text_paths]
    return stored if all(file_on_disk(path).is_file() for path in paths) else config


def without_unused_state(arrays: Arrays, wanted: Collection[str]) -> Arrays:
    """Drops attention forcing's running sums, which format 1 stored under every method."""
    return {n: a for n, a in arrays.items() if n in wanted or not n.startswith("governor/")}


def recover_header(
    config: Config, log: Path, phase: str, steps: list[int], arrays: Arrays
) -> Header:
    """Describes a phase of format 1, which has no `progress.json`, once its states are deleted.

    `steps` are those of its weights files, and `arrays` are the newest weights.
    """
    tables = {"source_vocab_size": "encoder/embedding", "target_vocab_size": "decoder/embedding"}
    if config.text.shared_vocab or config.text.source_prefix or set(tables.values()) - set(arrays):
        raise UserError(
            f"{log.parent} has lost checkpoints/{phase}/progress.json, which describes its "
            "weights; restore it from a copy"
        )
    sizes = {size: len(arrays[table]) for size, table in tables.items()}
    progress = Progress(step=max(steps))
    progress.averaged_steps = sorted(steps)[-config.train.average_epochs :]
    for row, end in MetricsLog(log).rows_of(phase):
        if row["step"] <= progress.step:
            progress.epoch, progress.log_bytes = row["epoch"], end
            if "dev_bleu" in row:
                progress.milestones.append((row["step"], row["dev_bleu"]))
            if "dev_loss" in row:
                progress.dev_losses.append((row["step"], row["dev_loss"]))
    architecture = completed_architecture({**sizes, **config.model.model_dump()})
    return Header(progress, {"student": architecture})


def _masked_as_in_format_4(pair: tuple[str, ...]) -> tuple[str, ...]:
    """Masks a pair as formats 3 and 4 did under `data.protect`, before they hashed the text."""
    read, written = (without_markup(e, find_spans(e, TAGS_AND_PLACEHOLDERS)) for e in pair)
    taken = re.findall(r"\d+", read.text)
    free = (f"[{number}]" for number in itertools.count(1) if str(number) not in taken)
    marks = [next(free) for _ in read.placeholders]
    found, own = partners(read.placeholders, written.placeholders), enumerate(written.placeholders)
    texts = [marks[found[place]] if place in found else each.text for place, each in own]
    pair = clean(filled(read, marks)), clean(filled(written, texts))
    is_upper = all(e.isupper() and all(c.isupper() for c in e if c.isalpha()) for e in pair)
    if not (is_upper and re.search(r"[^\W\d_]{4}", pair[0])):
        return pair
    lowered = []
    for text in pair:
        letters = list(text.replace("İ", "I").lower())
        for start in re.finditer(r"(?:^|[.!?]\s)[\W\d]*+(\w)|\b(i)\b(?!\.\w)", "".join(letters)):
            place = max(start.start(1), start.start(2))
            letters[place] = text[place]
        lowered.append("".join(letters))
    return tuple(lowered)
