"""Finds the files of each split, and reads them as pairs."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from tfaf.config import Config
from tfaf.config.data import Split
from tfaf.errors import UserError
from tfaf.files import write_text
from tfaf.text.demo import demo_corpus
from tfaf.text.download import cache_folder
from tfaf.text.published import CORPORA
from tfaf.text.reading import display_name, read_columns, read_parallel

SplitName = Literal["train", "dev", "test"]


class HeldOut(NamedTuple):
    """A dev or test set. `raw_references` are the targets as published, before tokenisation."""

    sources: list[str]
    targets: list[str]
    raw_references: list[str] | None = None


@dataclass(frozen=True)
class ParallelText:
    files: Split
    encoding: str = "utf-8"

    def __str__(self) -> str:
        paths = [self.files.tsv, self.files.source, self.files.target]
        return " and ".join(display_name(path) for path in paths if path)

    def pairs(self) -> Iterator[tuple[str, ...]]:
        """One for each line, up to the last line that has text."""
        files = self.files
        if files.tsv:
            rows = read_columns(files.tsv, files.columns or (1, 2), self.encoding)
        else:
            rows = read_parallel(filter(None, [files.source, files.target]), self.encoding)
        blanks = 0
        for row in rows:
            if any(row):
                yield from [("", "")] * blanks
                yield row
            blanks = 0 if any(row) else blanks + 1

    def side(self, index: int) -> Iterator[str]:
        """The sources (0) or targets (1) of the pairs that have both."""
        return (pair[index] for pair in self.pairs() if all(pair))

    def fingerprint(self) -> str:
        """A hash of the text, whatever its files' names and form. It checks the files too."""
        digest, usable = hashlib.sha256(), False
        for source, target in self.pairs():
            if source and target:
                digest.update(f"{source}\t{target}\n".encode())
                usable = True
        if not usable:
            raise UserError(f"{self}: no pair has text on both sides; check the files")
        return digest.hexdigest()

    def held_out(self) -> HeldOut:
        pairs = list(self.pairs())
        if not pairs:
            raise UserError(f"{self}: there is no text to score; check the files")
        sources, targets = ([pair[side] for pair in pairs] for side in (0, 1))
        if self.files.raw_reference is None:
            return HeldOut(sources, targets)
        files = filter(None, [self.files.tsv or self.files.target, self.files.raw_reference])
        references = [row[1] for row in read_parallel(files, self.encoding)]
        return HeldOut(sources, targets, references[: len(pairs)])


def find_split(config: Config, name: SplitName) -> ParallelText | None:
    """The user's files for a split, or else the named corpus's, which are fetched if need be."""
    data = config.data
    if (own := getattr(data, name)) is not None:
        for path in (own.source, own.target, own.tsv):
            if path and path.is_fifo():
                raise UserError(f"{path} is a pipe, and data is read several times; save it first")
        return ParallelText(own, data.encoding)
    if data.corpus is None:
        return None
    if data.corpus == "demo":
        return ParallelText(_write_demo(name))
    files = {role: file.fetch() for role, file in CORPORA[data.corpus][name].items()}
    return ParallelText(Split.model_validate(files))


def find_held_out(config: Config) -> dict[str, ParallelText]:
    """The dev set, then the test set, as far as there are any."""
    found = {"dev": find_split(config, "dev"), "test": find_split(config, "test")}
    return {name: text for name, text in found.items() if text}


def find_training_text(config: Config) -> ParallelText:
    if text := find_split(config, "train"):
        return text
    raise UserError(
        "there is no training data; set data.train.source and data.train.target, "
        "or data.corpus, or try --config=demo"
    )


def _write_demo(split: str) -> Split:
    paths: list[Path] = []
    for language, lines in zip(("en", "fr"), zip(*demo_corpus()[split], strict=True), strict=True):
        paths.append(cache_folder() / "demo" / f"{split}.{language}")
        write_text(paths[-1], "".join(f"{line}\n" for line in lines))
    return Split(source=paths[0], target=paths[1])
