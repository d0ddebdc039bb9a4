"""Vocabularies in files: a run's own, and those that the settings name."""

from pathlib import Path
from typing import TypeVar

import pydantic

from tfaf.config.text import TextConfig
from tfaf.errors import UserError
from tfaf.text.directions import Directions
from tfaf.text.markup.names import Names
from tfaf.text.readers.lines import clean, read_lines
from tfaf.text.spelling import Spelling
from tfaf.text.tokens import CONTROL_NAMES, END_ID, PAD_ID, START_ID, UNKNOWN_ID
from tfaf.text.vocabulary.directed import for_text
from tfaf.text.vocabulary.vocabularies import (
    SIDES,
    MappedVocabulary,
    SubwordVocabulary,
    TokenList,
    Vocabularies,
    Vocabulary,
    WordVocabulary,
    parse_model,
)

T = TypeVar("T")

_NAMES, _SPELLING, _DIRECTIONS = "names.json", "{}.spelling.json", "directions.json"


def save_vocabularies(vocabularies: Vocabularies, folder: Path) -> None:
    """Creates `folder`, and writes both vocabularies with their spellings, names and directions."""
    folder.mkdir()
    vocabularies = vocabularies.general()
    for side, vocabulary in zip(SIDES, vocabularies, strict=True):
        vocabulary.save(folder, side)
        spelling = pydantic.TypeAdapter(Spelling).dump_json(vocabulary.spelling, indent=2)
        (folder / _SPELLING.format(side)).write_bytes(spelling)
    if names := vocabularies.source.names:
        (folder / _NAMES).write_text(names.model_dump_json(), "utf-8")
    if directions := vocabularies.source.directions:
        (folder / _DIRECTIONS).write_text(
            directions.model_dump_json(exclude_defaults=True), "utf-8"
        )


def load_vocabularies(folder: Path, text: TextConfig) -> Vocabularies:
    """Reads what `save_vocabularies` wrote."""
    kind = WordVocabulary if text.tokenizer == "whitespace" else SubwordVocabulary
    paths = [folder / f"{side}{kind.suffix}" for side in SIDES]
    if kind is WordVocabulary:
        for path in filter(Path.is_file, paths):
            _require_whole_list(path)
    source, target = (read_vocabulary(path, text) for path in paths)
    source.names = read_record(folder / _NAMES, Names)
    source.directions = read_directions(folder)
    for side, vocabulary in zip(SIDES, (source, target), strict=True):
        vocabulary.spelling = read_record(folder / _SPELLING.format(side), Spelling) or Spelling()
    return for_text(Vocabularies(source, target), text)


def read_directions(folder: Path) -> Directions | None:
    """Reads the directions among a model's vocabularies, or None if it has only one."""
    return read_record(folder / _DIRECTIONS, Directions)


def read_record(path: Path, kind: type[T]) -> T | None:
    """Reads a JSON file as a `kind`, or returns None if there is no such file."""
    try:
        return (
            pydantic.TypeAdapter(kind).validate_json(path.read_bytes()) if path.exists() else None
        )
    except ValueError:
        raise UserError(f"{path} is cut or damaged; restore it from a copy") from None


def read_vocabulary(path: Path, text: TextConfig, encoding: str = "utf-8") -> Vocabulary:
    if text.tokenizer == "whitespace":
        return WordVocabulary(read_words(path, encoding), text.lowercase)
    try:
        model = path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the path") from None
    if path.suffix != ".model" and model[:3:2] != b"\n\n":  # A model opens with two field tags.
        raise UserError(
            f"{path} is not a SentencePiece model; for a word list set text.tokenizer=whitespace"
        )
    try:
        vocabulary = SubwordVocabulary(model, text.lowercase)
    except (RuntimeError, ValueError):
        vocabulary = None
    # A file that is cut between two pieces still loads. The normaliser comes after them all.
    if not vocabulary or not parse_model(model).HasField("normalizer_spec"):
        raise UserError(f"{path} is a cut or damaged SentencePiece model; restore it from a copy")
    if (listed := path.with_suffix(MappedVocabulary.list_suffix)).exists():
        try:
            tokens = TokenList.model_validate_json(listed.read_bytes())
            return MappedVocabulary(model, tokens, text.lowercase)
        except (ValueError, KeyError):
            raise UserError(f"{listed} is cut or damaged; restore it from a copy") from None
    processor = vocabulary.processor
    ids = (processor.pad_id(), processor.unk_id(), processor.bos_id(), processor.eos_id())
    if ids != (PAD_ID, UNKNOWN_ID, START_ID, END_ID):
        raise UserError(
            f"{path} has other control ids; train it with pad_id=0, unk_id=1, bos_id=2, eos_id=3"
        )
    return vocabulary


def read_words(path: Path, encoding: str = "utf-8") -> list[str]:
    """Reads one word a line, after any control tokens that open the file."""
    entries = [clean(line) for line in read_lines(path, encoding)]
    while entries and not entries[-1]:
        entries.pop()
    controls: set[str] = set()
    lines: dict[str, int] = {}
    for number, entry in enumerate(entries, 1):
        where = f"{path}, line {number}"
        if entry in CONTROL_NAMES and entry not in controls and not lines:
            controls.add(entry)
        elif not entry:
            raise UserError(f"{where}: the entry is blank; remove the line")
        elif " " in entry:
            raise UserError(f"{where}: {entry!r} has a space; give one word a line, without counts")
        elif entry in lines:
            raise UserError(f"{where}: {entry!r} is also on line {lines[entry]}; remove one")
        else:
            lines[entry] = number
    if not lines:
        raise UserError(f"{path} holds no words; give one word a line")
    return list(lines)


def _require_whole_list(path: Path) -> None:
    """Refuses a saved list that has no word after the control tokens, or no last line end."""
    saved = path.read_bytes()
    if not saved.endswith(b"\n") or saved.count(b"\n") <= len(CONTROL_NAMES):
        raise UserError(f"{path} is a cut word list; restore it from a copy")
