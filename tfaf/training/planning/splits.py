"""Finds the text of each split.

`run` is the folder of a run that has begun, whose training text must stay as it was.
"""

import contextlib
import dataclasses
import itertools
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from tfaf.config import Config, override
from tfaf.config.data import Split
from tfaf.data.demo import demo_corpus
from tfaf.data.parallel import ParallelText
from tfaf.data.published import CORPORA, cache_folder
from tfaf.data.selection import MixedText, Rules, TrainingText
from tfaf.data.statistics import overlap
from tfaf.errors import UserError
from tfaf.files import write_text
from tfaf.storage.migrations import config_of_first_test
from tfaf.text.readers.languages import Languages, language_by_code, languages_of
from tfaf.text.readers.lines import read_sentences
from tfaf.text.vocabulary.vocabularies import SIDES
from tfaf.training.planning.unlikely import UNLIKELY, find_unlikely

logger = logging.getLogger(__name__)

SplitName = Literal["train", "dev", "test"]

EXCLUDED = "excluded.tsv"  # In a run: the training pairs that its first dev and test sets removed.
TRANSLATIONS = "translations.tsv"  # In a student's run: sources, and its teacher's translations.
# As a file's ending or a column's name, these are not the rare languages whose codes they are.
_NO_LANGUAGES = ("src", "tgt", "trg", "ref", "out", "txt", "tok", "bpe", "raw", "dev")


def find_split(config: Config, name: SplitName, run: Path | None = None) -> ParallelText | None:
    """Finds the user's files for a split, or else the named corpus's, fetching them if need be.

    With neither, the dev set is the one that `data.holdout` sets aside.
    """
    if name == "train":
        return _training_text(config, run)
    if given := _given(config, name):
        return given[0]
    if name == "dev" and config.data.holdout:
        text = _training_text(config, run) or _translations(config, run)
        return text and text.set_aside()
    return None


def with_languages(config: Config) -> Config:
    """Fills in the languages that the training corpus names, where the settings name none."""
    named, stated = _direction(config), languages_of(config.text)
    if not named:
        return config
    if any(
        own not in (None, code)
        for own, code in zip(stated.codes(), Languages(*named).codes(), strict=True)
    ):
        return config
    sides = zip(SIDES, stated, named, strict=True)
    return override(config, {f"text.{side}_language": code for side, own, code in sides if not own})


def find_held_out(config: Config, run: Path | None = None) -> dict[str, ParallelText]:
    """Finds the dev set, then the test set, as far as there are any."""
    found = {"dev": find_split(config, "dev", run), "test": find_split(config, "test")}
    return {name: text for name, text in found.items() if text}


def find_extra_tests(config: Config) -> dict[str, ParallelText]:
    return {name: _own(config, files) for name, files in config.data.extra_tests.items()}


def find_training_text(config: Config, run: Path | None = None) -> TrainingText:
    """Finds the user's own training pairs, and refuses settings that name none."""
    if text := _training_text(config, run):
        return text
    other = "data.monolingual" if config.student.kind else "try --config=demo"
    raise UserError(
        "there is no training data; set data.train.file, or data.train.source and "
        f"data.train.target, or data.corpus, or {other}"
    )


def find_taught_text(config: Config, run: Path, resumes: bool) -> ParallelText:
    """Finds what a run trains on: the user's pairs, its teacher's translations, or both."""
    begun = run if resumes else None
    if not (translations := _translations(config, run)):
        return find_training_text(config, begun)
    if config.student.targets == "translations" or not (own := _training_text(config, begun)):
        return translations
    return MixedText(own.files, parts=(own, translations))


def sources_to_translate(config: Config) -> Iterator[str]:
    """Yields each source for the teacher once, and none that the dev or test set has."""
    own, data = _training_text(config, None), config.data
    if own and own.files.alignments:
        raise UserError("the teacher's translations have no alignments; leave out your own")
    if not data.monolingual:
        find_training_text(config)
    scored = [*find_held_out(config).values(), *find_extra_tests(config).values()]
    seen = {"", *(source for text in scored for source in text.held_out().sources)}
    pairs = own.pairs() if own and config.student.targets != "references" else ()
    for source in itertools.chain((pair[0] for pair in pairs), read_monolingual(config)):
        if source not in seen:
            seen.add(source)
            yield source


def read_monolingual(config: Config) -> Iterator[str]:
    for path in config.data.monolingual_paths:
        if path.is_fifo():
            raise UserError(f"{path} is a pipe, and data is read several times; save it first")
        yield from filter(None, read_sentences(path, config.data.encoding))


def record_selection(config: Config, run: Path, resumes: bool) -> None:
    """Keeps what other files took out of the training text, so that those may change or go."""
    text = _training_text(config, run if resumes else None)
    if text and config.data.filter_model:
        write_text(run / UNLIKELY, json.dumps(text.rules.unlikely))
    if not (text and (config.data.deduplicate or config.data.exclude_scored)):
        return
    excluded = "".join(f"{source}\t{target}\n" for source, target in text.excluded())
    if not (run / EXCLUDED).is_file() or (run / EXCLUDED).read_bytes() != excluded.encode():
        write_text(run / EXCLUDED, excluded)
    tests = _tests(config) if resumes else ()
    for test, (_, seen) in zip(tests, overlap(text, tests), strict=True):
        if seen:
            logger.warning(
                f"{seen:,} pairs of the new test set {test} are in the training text, "
                "which stays as it was when the run began"
            )


def _training_text(config: Config, run: Path | None) -> TrainingText | None:
    if not (given := _given(config, "train")):
        return None
    data = config.data
    rules = _rules(config)._replace(unlikely=find_unlikely(data, given, run))
    if data.deduplicate or data.exclude_scored:
        scored = (*_given(config, "dev"), *_first_test(config, run))
        rules = rules._replace(
            deduplicate=data.deduplicate, scored=scored, lowercase=config.text.lowercase
        )
    return TrainingText(given[0].files, data.encoding, given=given, rules=rules)


def _translations(config: Config, run: Path | None) -> TrainingText | None:
    """Finds the teacher's translations, which give a dev set only if the user has no pairs."""
    if not (run and config.needs_translations):
        return None
    if not (run / TRANSLATIONS).is_file():
        raise UserError(f"{run / TRANSLATIONS} is gone; restore it, or choose a new --run_dir")
    text, rules = ParallelText(Split(tsv=run / TRANSLATIONS, columns=(1, 2))), _rules(config)
    if config.data.train:
        rules = rules._replace(holdout=0)
    return TrainingText(text.files, given=(text,), rules=rules)


def _rules(config: Config) -> Rules:
    data = config.data
    filters = data.filter or bool(data.filter_model)
    rules = Rules(filter=filters, ignores_spelling=data.exclude_scored)
    if data.holdout and not (data.dev or data.corpus):
        seed = config.seed if data.holdout_seed is None else data.holdout_seed
        return rules._replace(holdout=data.holdout, seed=seed)
    return rules


def _first_test(config: Config, run: Path | None) -> tuple[ParallelText, ...]:
    """Returns the pairs that the test set took out of the training text when the run began."""
    if run and (run / EXCLUDED).is_file():
        return (ParallelText(Split(tsv=run / EXCLUDED, columns=(1, 2))),)
    first = config_of_first_test(run, config) if run else config
    return _tests(first) if config.data.exclude_scored else _given(first, "test")


def _tests(config: Config) -> tuple[ParallelText, ...]:
    return (*_given(config, "test"), *find_extra_tests(config).values())


def _given(config: Config, name: SplitName) -> tuple[ParallelText, ...]:
    data = config.data
    if getattr(data, name) is not None:
        splits = data.training_splits if name == "train" else [getattr(data, name)]
        return tuple(_own(config, files) for files in splits)
    if data.corpus is None:
        return ()
    if data.corpus == "demo":
        return (ParallelText(_write_demo(name)),)
    files = {role: file.fetch() for role, file in CORPORA[data.corpus][name].items()}
    return (ParallelText(Split.model_validate(files)),)


def _own(config: Config, files: Split) -> ParallelText:
    """Opens the user's files. A table without `columns` takes the training text's direction."""
    for path in (*files.text_paths, files.alignments):
        if path and path.is_fifo():
            raise UserError(f"{path} is a pipe, and data is read several times; save it first")
    text = ParallelText(files, config.data.encoding)
    if files.file and not files.columns:
        own = text.languages()
        if len(set(own)) == 2 and own[::-1] == _direction(config):
            return dataclasses.replace(text, is_reversed=True)
    return text


def _direction(config: Config) -> list[str]:
    """Returns the languages of the first corpus that names them. User-chosen sides come first."""
    data = config.data
    if data.corpus and not data.train:  # Such as multi30k_ende.
        return ["en", data.corpus.partition("_en")[2][:2] or "fr"]
    for files in sorted(data.training_splits, key=lambda own: bool(own.file and not own.columns)):
        # A run can be scored when its training files are gone, and training names their faults.
        with contextlib.suppress(UserError):
            if not any(path.is_fifo() for path in files.text_paths):
                languages = ParallelText(files, data.encoding).languages()
                if len(set(languages)) == 2 and all(map(_is_language, languages)):
                    return languages
    return []


def _is_language(code: str) -> bool:
    return code not in _NO_LANGUAGES and language_by_code(code) is not None


def _write_demo(split: str) -> Split:
    paths: list[Path] = []
    for language, lines in zip(("en", "fr"), zip(*demo_corpus()[split], strict=True), strict=True):
        paths.append(cache_folder() / "demo" / f"{split}.{language}")
        write_text(paths[-1], "".join(f"{line}\n" for line in lines))
    return Split(source=paths[0], target=paths[1])
