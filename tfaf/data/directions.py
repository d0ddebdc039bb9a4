"""Which languages each corpus has, and so which directions a run trains."""

import contextlib
import dataclasses
from collections.abc import Collection, Sequence

from tfaf.config import Config
from tfaf.config.data import Split
from tfaf.data.parallel import ParallelText, stated_languages
from tfaf.errors import UserError
from tfaf.text.readers.languages import Languages, find_language, language_by_code

UNNAMED = Languages(None, None)
# As a file's ending or a column's name, these are not the rare languages whose codes they are.
_NO_LANGUAGES = ("src", "tgt", "trg", "ref", "out", "txt", "tok", "bpe", "raw", "dev", "new", "all")


def directions_of(config: Config) -> list[Languages]:
    """Returns the directions that the settings give a run, or none if it has only one."""
    given = [each for each in corpus_directions(config) if all(each)]
    reverses = [each.reversed() for each in given if config.data.both_directions]
    directions = list(dict.fromkeys(given + reverses))
    return directions if len(directions) > 1 else []


def corpus_directions(config: Config) -> list[Languages]:
    """Returns the languages that the settings give each training corpus."""
    data = config.data
    if data.corpus and not data.train:  # Such as multi30k_ende.
        return [Languages("en", data.corpus.partition("_en")[2][:2] or "fr")]
    return list(map(stated_languages, data.training_splits))


def named_languages(files: Split, encoding: str) -> Languages:
    """Returns the languages that a table's header or two files' endings name, in their order."""
    # A run can be scored when its training files are gone, and training names their faults.
    with contextlib.suppress(UserError):
        if not any(path.is_fifo() for path in files.text_paths):
            codes = ParallelText(files, encoding).languages()
            if len(set(codes)) == 2 and all(map(is_language, codes)):
                return Languages(*codes)
    return UNNAMED


def languages_of_corpus(files: Split, encoding: str) -> Languages:
    """Returns a corpus's languages: those of its settings, or else those that its files name."""
    stated = stated_languages(files)
    if all(stated):
        return stated
    named = named_languages(files, encoding)
    if can_turn(files) and any(stated) and fits(stated, named.reversed()):
        named = named.reversed()
    return Languages(stated.source or named.source, stated.target or named.target)


def can_turn(files: Split) -> bool:
    """Tells whether a corpus is a table whose source and target the user has not chosen."""
    return bool(files.file and not files.columns)


def turned_to(wanted: Languages, table: ParallelText) -> ParallelText:
    """Exchanges a table's two sides if its header names them against the `wanted` direction."""
    own = Languages(*table.languages() or UNNAMED)
    is_reversed = fits(wanted, own.reversed()) and not fits(wanted, own)
    return dataclasses.replace(table, is_reversed=is_reversed)


def is_language(code: str) -> bool:
    return code not in _NO_LANGUAGES and language_by_code(code) is not None


def fits(first: Languages, second: Languages) -> bool:
    """Tells whether two directions agree on each side that both name."""
    pairs = zip(first, second, strict=True)
    return all(not (one and other) or find_language(one, [other]) for one, other in pairs)


def spelled_as(
    direction: Languages, known: Collection[str], preferred: Sequence[str | None] = ()
) -> Languages:
    """Returns a direction with the `known` code of each language, such as `fra_Latn` for `fr`."""

    def spelled(code: str | None) -> str | None:
        found = find_language(code, known) if code else []
        found = [each for each in found if each in preferred] or found
        if len(found) > 1:
            raise UserError(f"the language {code} may be {' or '.join(found)}; name one of them")
        return found[0] if found else code

    return Languages(*map(spelled, direction))
