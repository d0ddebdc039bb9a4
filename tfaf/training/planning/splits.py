"""Finds the text of each split.

`run` is the folder of a run that has begun, whose training text must stay as it was.
"""

import contextlib
import dataclasses
import itertools
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from tfaf.config import Config
from tfaf.config.data import Split
from tfaf.data.demo import demo_corpus
from tfaf.data.directions import (
    UNNAMED,
    can_turn,
    corpus_directions,
    directions_of,
    fits,
    languages_of_corpus,
    spelled_as,
    turned_to,
)
from tfaf.data.parallel import ParallelText, joined, stated_languages, with_stated_languages
from tfaf.data.published import CORPORA, cache_folder
from tfaf.data.selection import Rules, TrainingText, folded
from tfaf.data.statistics import overlap
from tfaf.errors import UserError
from tfaf.files import write_text
from tfaf.storage.migrations import config_of_first_test
from tfaf.text.readers.archives import unpacked_name
from tfaf.text.readers.languages import Languages, find_language, language_of, languages_of
from tfaf.text.readers.lines import read_sentences
from tfaf.training.planning.unlikely import UNLIKELY, find_unlikely

logger = logging.getLogger(__name__)

SplitName = Literal["train", "dev", "test"]

EXCLUDED = "excluded.tsv"  # In a run: the training pairs that its first dev and test sets removed.
TRANSLATIONS = "translations.tsv"  # In a student's run: sources, and its teacher's translations.
# In a run: the reverse model, its text, and the pairs that it wrote.
BACK_TRANSLATION = "back-translation"


def find_split(config: Config, name: SplitName, run: Path | None = None) -> ParallelText | None:
    """Finds the user's files for a split, or else the named corpus's, fetching them if need be.

    With neither, the dev set is the one that `data.holdout` sets aside. Of several directions'
    dev or test sets, it finds that of the direction in `text`.
    """
    if name == "train":
        return _training_text(config, run)
    return _in_own_direction(config, find_scored(config, name, run))


def find_scored(
    config: Config, name: SplitName, run: Path | None = None
) -> dict[Languages, ParallelText]:
    """Finds the dev or test set of each direction that has one, under `each_direction`'s keys."""
    given: Sequence[ParallelText] = _given(config, name)
    if name == "dev" and config.data.holdout and not given:
        text = _training_text(config, run) or _translations(config, run)
        given = text.set_aside() if text else ()
    return _by_direction(config, given)


def find_held_out(config: Config, run: Path | None = None) -> dict[str, ParallelText]:
    """Finds the dev set, then the test set, as far as there are any."""
    found = {"dev": find_split(config, "dev", run), "test": find_split(config, "test")}
    return {name: text for name, text in found.items() if text}


def find_extra_tests(config: Config) -> dict[str, ParallelText]:
    found = {
        name: _in_own_direction(config, _by_direction(config, [_own(config, files)]))
        for name, files in config.data.extra_tests.items()
    }
    return {name: text for name, text in found.items() if text}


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
    """Finds what a run trains on: the user's pairs, and any that a model has translated."""
    begun = run if resumes else None
    translations = _translations(config, run)
    own = _training_text(config, begun) if translations else find_training_text(config, begun)
    parts = [own if config.student.targets != "translations" else None, translations]
    return joined([*filter(None, parts), *_back_translations(config, run)])


def scored_sentences(config: Config) -> set[str]:
    """Returns both sides of all dev and test sets, folded."""
    texts = [*find_scored(config, "dev").values(), *_tests(config)]
    return {folded(sentence) for text in texts for pair in text.pairs() for sentence in pair}


def target_monolingual(config: Config) -> dict[Languages, list[Path]]:
    """Returns the files to translate back, by the direction that will train on them."""
    directions, found = directions_of(config) or [UNNAMED], dict[Languages, list[Path]]()
    targets = dict.fromkeys(str(each.target) for each in directions)
    for path in config.data.target_monolingual_paths:
        codes = list(targets)
        if len(targets) > 1:
            codes = find_language(language_of(unpacked_name(path).suffix), targets)
        if not codes:
            raise UserError(
                f"the language of {path} is unclear; end its name with one of "
                f"{', '.join(targets)}, as in text.{next(iter(targets))}"
            )
        direction = next(each for each in directions if str(each.target) == codes[0])
        found.setdefault(direction, []).append(path)
    return found


def back_translations_path(run: Path, direction: Languages) -> Path:
    name = f"synthetic.{direction}.tsv" if all(direction) else "synthetic.tsv"
    return run / BACK_TRANSLATION / name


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
    for source in itertools.chain(
        (pair[0] for pair in pairs), read_monolingual(config, data.monolingual_paths)
    ):
        if source not in seen:
            seen.add(source)
            yield source


def read_monolingual(config: Config, paths: Iterable[Path]) -> Iterator[str]:
    for path in paths:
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
    if directions_of(config):
        # After the first time, the test sets' pairs are among those that `_first_test` gives.
        is_recorded = run and (run / EXCLUDED).is_file()
        apart = (*_given(config, "dev"), *(() if is_recorded else _tests(config)))
        rules = rules._replace(kept_apart=apart if rules.scored else ())
    rules = rules._replace(both_directions=data.both_directions)
    return TrainingText(given[0].files, data.encoding, given=given, rules=rules)


def _back_translations(config: Config, run: Path) -> Iterator[TrainingText]:
    """Yields the back-translated pairs of each direction, without copies and absurd lengths."""
    for direction in target_monolingual(config):
        if not (path := back_translations_path(run, direction)).is_file():
            raise UserError(f"{path} is gone; restore it, or choose a new --run_dir")
        files = with_stated_languages(Split(tsv=path, columns=(2, 1)), direction)
        given = ParallelText(files, is_synthetic=True)
        if any(all(pair) and pair[0].casefold() != pair[1].casefold() for pair in given.pairs()):
            yield TrainingText(files, given=(given,), rules=Rules(filter=True))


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
    extra = (_own(config, files) for files in config.data.extra_tests.values())
    return (*_given(config, "test"), *extra)


def _given(config: Config, name: SplitName) -> tuple[ParallelText, ...]:
    data = config.data
    if splits := data.splits(name):
        return tuple(_own(config, files) for files in splits)
    if data.corpus is None:
        return ()
    if data.corpus == "demo":
        files = _write_demo(name)
    else:
        files = Split.model_validate({k: v.fetch() for k, v in CORPORA[data.corpus][name].items()})
    if directions_of(config):
        files = with_stated_languages(files, corpus_directions(config)[0])
    return (ParallelText(files),)


def _own(config: Config, files: Split) -> ParallelText:
    """Opens the user's files. A table without `columns` takes the direction that it must have."""
    for path in (*files.text_paths, files.alignments):
        if path and path.is_fifo():
            raise UserError(f"{path} is a pipe, and data is read several times; save it first")
    text, stated = ParallelText(files, config.data.encoding), stated_languages(files)
    if not can_turn(files):
        return text
    if all(stated):  # They may choose two of many columns.
        chosen = dataclasses.replace(
            text, files=files.model_copy(update={"columns": tuple(stated)})
        )
        with contextlib.suppress(UserError):
            return chosen if chosen.languages() else text
    return turned_to(stated if any(stated) or directions_of(config) else _direction(config), text)


def _direction(config: Config) -> Languages:
    """Returns the languages of the first corpus that names them. User-chosen sides come first."""
    splits = sorted(
        config.data.training_splits, key=lambda e: can_turn(e) and not any(stated_languages(e))
    )
    found = (languages_of_corpus(files, config.data.encoding) for files in splits)
    return next(filter(all, found if splits else corpus_directions(config)), UNNAMED)


def _by_direction(config: Config, texts: Sequence[ParallelText]) -> dict[Languages, ParallelText]:
    """Sorts dev or test text by direction. A set also serves a reverse that has none of its own."""
    if not (directions := directions_of(config)):
        return {UNNAMED: joined(texts)} if texts else {}
    codes = dict.fromkeys(str(code) for direction in directions for code in direction)
    groups: dict[Languages, list[ParallelText]] = {}
    for text in texts:
        own = spelled_as(languages_of_corpus(text.files, text.encoding), codes)
        fitting = [each for each in dict.fromkeys(corpus_directions(config)) if fits(own, each)]
        own = fitting[0] if len(fitting) == 1 else own
        if own not in directions and own.reversed() not in directions:
            raise UserError(
                f"{text} must have one of the directions {', '.join(map(str, directions))}; "
                "give it a source_language and a target_language"
            )
        groups.setdefault(own, []).append(text)
    found = {direction: joined(own) for direction, own in groups.items()}
    found = {direction.reversed(): text.reversed() for direction, text in found.items()} | found
    return {direction: found[direction] for direction in directions if direction in found}


def _in_own_direction(config: Config, texts: dict[Languages, ParallelText]) -> ParallelText | None:
    return texts.get(UNNAMED) or texts.get(languages_of(config.text))


def _write_demo(split: str) -> Split:
    paths: list[Path] = []
    for language, lines in zip(("en", "fr"), zip(*demo_corpus()[split], strict=True), strict=True):
        paths.append(cache_folder() / "demo" / f"{split}.{language}")
        write_text(paths[-1], "".join(f"{line}\n" for line in lines))
    return Split(source=paths[0], target=paths[1])
