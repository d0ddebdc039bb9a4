"""Turns text in the target language into training pairs, through a model of the reverse direction.

This is back-translation (Sennrich, Haddow and Birch 2016). The reverse model is an ordinary run
inside the run's folder, so it resumes like one.
"""

import logging
from collections.abc import Iterable
from pathlib import Path

from tfaf.config import Config
from tfaf.config.data import DataConfig, Split
from tfaf.config.student import StudentConfig
from tfaf.data.parallel import ParallelText, with_stated_languages
from tfaf.data.selection import folded
from tfaf.errors import UserError
from tfaf.files import write_text
from tfaf.storage.names import find_model
from tfaf.storage.run import Role, RunManifest
from tfaf.text.readers.languages import Languages
from tfaf.training.planning import splits
from tfaf.training.planning.plan import RunPlan, plan_run
from tfaf.training.planning.translations import is_translated, open_translations, translate_on

logger = logging.getLogger(__name__)

_REVERSE_RUN = "reverse"


class BackTranslation:
    """Reads the monolingual text of a run that has not begun, without dev and test sentences."""

    def __init__(self, plan: RunPlan) -> None:
        config = plan.config
        self._plan, self._folder = plan, plan.run.path / splits.BACK_TRANSLATION
        self._text, scored = splits.find_training_text(config), splits.scored_sentences(config)
        self._sentences: dict[Languages, list[str]] = {}
        for direction, paths in splits.target_monolingual(config).items():
            lines = dict.fromkeys(splits.read_monolingual(config, paths))
            self._sentences[direction] = [line for line in lines if folded(line) not in scored]
            if not self._sentences[direction]:
                raise UserError(
                    f"{', '.join(map(str, paths))} has no sentence outside the dev and test sets; "
                    "check data.target_monolingual"
                )

    def prepare(self) -> bool:
        """Writes the reverse model's text, and tells whether anything is left to translate."""
        plan, fingerprint = self._plan, self._text.fingerprint()
        given = {str(plan.role): ""} if plan.role else {}
        plan.run.describe(plan.config, RunManifest(given, plan.preset))
        for direction, sentences in self._sentences.items():
            open_translations(plan, self._table(direction), [fingerprint, *sentences])
        if all(is_translated(self._table(key), own) for key, own in self._sentences.items()):
            return False
        texts = self._text.by_direction()
        for direction in self._sentences:
            self._write(
                "train",
                direction,
                texts.get(direction, self._text) if all(direction) else self._text,
            )
        for direction, text in splits.find_scored(plan.config, "dev").items():
            if direction in self._sentences:
                self._write("dev", direction, text)
        logger.info("For back-translation, the reverse direction is trained first.")
        return True

    def reverse_plan(self) -> RunPlan:
        """Plans the reverse model: one phase of teacher forcing, under the run's other settings."""
        plan, config = self._plan, self._plan.config
        kept = config.data.model_dump(include={"protect", "max_length", "split_long"})
        data = DataConfig(
            train=self._corpora("train"),
            dev=self._corpora("dev"),
            holdout=0,
            exclude_scored=False,
            **kept,
        )
        text, epochs = config.text, config.train.pretrain_epochs or config.train.epochs
        turned = {
            "source_vocab": text.target_vocab,
            "target_vocab": text.source_vocab,
            "source_language": None if any(map(all, self._sentences)) else text.target_language,
            "target_language": None if any(map(all, self._sentences)) else text.source_language,
            "source_prefix": "",
        }
        changes = {
            "data": data,
            "text": text.model_copy(update=turned),
            "train": config.train.model_copy(
                update={"method": "tf", "pretrain_epochs": epochs, "epochs": 0}
            ),
            "student": StudentConfig(),
            "evaluation": config.evaluation.model_copy(update={"detokenize": None}),
        }
        parent = str(plan.model) if plan.role is Role.INIT_FROM else None
        reverse: Config = config.model_copy(update=changes)
        return plan_run(self._folder / _REVERSE_RUN, reverse, init_from=parent)

    def translate(self) -> None:
        model = find_model(self._folder / _REVERSE_RUN)
        for direction, sentences in self._sentences.items():
            reverse = model.in_direction(*direction.reversed())
            translate_on(reverse, sentences, self._table(direction), self._plan.config.search)

    def _table(self, direction: Languages) -> Path:
        return splits.back_translations_path(self._plan.run.path, direction)

    def _path(self, name: str, direction: Languages) -> Path:
        table = self._table(direction)
        return table.with_name(table.name.replace("synthetic", name, 1))

    def _write(self, name: str, direction: Languages, text: ParallelText) -> None:
        rows = (f"{target}\t{source}\n" for source, target in filter(all, text.pairs()))
        write_text(self._path(name, direction), "".join(rows))

    def _corpora(self, name: str) -> tuple[Split, ...] | None:
        paths: Iterable[tuple[Languages, Path]] = (
            (e, self._path(name, e)) for e in self._sentences
        )
        found = tuple(
            with_stated_languages(Split(tsv=path.absolute(), columns=(1, 2)), direction.reversed())
            for direction, path in paths
            if path.is_file()
        )
        return found or None
