"""A split's files, read as pairs."""

import hashlib
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tfaf.config.data import Split
from tfaf.errors import UserError
from tfaf.text.readers.archives import unpacked_name
from tfaf.text.readers.columns import Pairs, Table
from tfaf.text.readers.languages import Languages, language_of
from tfaf.text.readers.lines import display_name, read_parallel, read_sentences, side_by_side
from tfaf.text.readers.links import Link, read_checked_links
from tfaf.text.readers.tables import open_table, read_tsv

logger = logging.getLogger(__name__)

RANGE = "<range>"  # In the eBible corpus, the line above holds this verse too.
MAX_UNLINKED_SHARE = 0.2  # A file of links that leaves more pairs blank gets a warning.


class HeldOut(NamedTuple):
    """Holds a dev or test set. `raw_references` are the targets before tokenisation."""

    sources: list[str]
    targets: list[str]
    raw_references: list[str] | None = None


class Removed(NamedTuple):
    """Counts a corpus's pairs that are left out of the training text, by reason."""

    repeated: int = 0
    in_dev_or_test: int = 0
    held_out: int = 0
    copies: int = 0
    absurd_lengths: int = 0
    unlikely: int = 0


@dataclass(frozen=True)
class ParallelText:
    """Reads a split's files as pairs. `is_reversed` swaps a table's two languages."""

    files: Split
    encoding: str = "utf-8"
    is_reversed: bool = False
    is_synthetic: bool = False  # A model wrote its sources.

    def __str__(self) -> str:
        return " and ".join(map(display_name, self.files.text_paths))

    @property
    def direction(self) -> Languages:
        """Returns the languages that the settings give this corpus."""
        return stated_languages(self.files)

    @property
    def weight(self) -> float:
        return self.files.weight or 1.0

    def corpora(self) -> Sequence["ParallelText"]:
        """Returns the corpora that this text mixes, each with its own weight and links."""
        return [self]

    def by_direction(self) -> dict[Languages, "ParallelText"]:
        """Returns the corpora of each direction as one text."""
        groups: dict[Languages, list[ParallelText]] = {}
        for corpus in self.corpora():
            groups.setdefault(corpus.direction, []).append(corpus)
        return {direction: joined(corpora) for direction, corpora in groups.items()}

    def reversed(self) -> "ParallelText":
        """Returns this corpus with its sides exchanged."""
        files = with_stated_languages(self.files, self.direction.reversed())
        return Reversed(
            files.model_copy(update={"raw_reference": None}), self.encoding, original=self
        )

    def removed(self) -> Removed:
        return Removed()

    def line_of(self, number: int) -> int:
        """Returns the line in the files of the pair with this number. Both count from 1."""
        return number

    def languages(self) -> list[str]:
        """Returns the source and target languages, from the header or the files' endings."""
        if self.files.file:
            return [language_of(name) for name in self._table().names]
        paths = filter(None, [self.files.source, self.files.target])
        return [language_of(unpacked_name(path).suffix) for path in paths]

    def pairs(self) -> Pairs:
        """Yields a pair for each row of a table, or each line up to the last that has text."""
        files = self.files
        if files.file:
            pairs = _with_ranges_joined(self._table().pairs)
            yield from (pair[::-1] for pair in pairs) if self.is_reversed else pairs
            return
        if files.tsv:
            rows = read_tsv(files.tsv, files.columns, self.encoding)
        else:
            rows = read_parallel(files.text_paths, self.encoding)
        blanks = 0
        for row in _with_ranges_joined(rows):
            if any(row):
                yield from [("", "")] * blanks
                yield row
            blanks = 0 if any(row) else blanks + 1

    def first_pair(self) -> tuple[str, ...]:
        """Returns the first pair with both sides, to show a user how the files were read."""
        return next(filter(all, self.pairs()), ("", ""))

    def links(self) -> Iterator[list[Link]]:
        """Yields the word links of each of `pairs`, if the split has a file of links."""
        if self.files.alignments:
            lines = read_checked_links(self.files.alignments, self.pairs(), self.encoding)
            yield from (sorted(links.possible) for links in lines)

    def fingerprint(self, rewrite: Callable[[tuple[str, ...]], tuple[str, ...]] = tuple) -> str:
        """Checks the files, and hashes the text and its weights, whatever the files' form."""
        digest = hashlib.sha256()
        is_mixed = len({each.direction for each in self.corpora() if all(each.direction)}) > 1
        for corpus in self.corpora():
            usable = 0
            for source, target in map(rewrite, corpus.pairs()):
                if source and target:
                    digest.update(f"{source}\t{target}\n".encode())
                    usable += 1
            if not usable and not any(corpus.removed()):
                raise UserError(f"{corpus}: no pair has text on both sides; check the files")
            if corpus.weight != 1:
                digest.update(f"{usable} of weight {corpus.weight}\n".encode())
            if is_mixed:
                digest.update(f"{usable} in {corpus.direction}\n".encode())
        return digest.hexdigest()

    def links_fingerprint(self) -> str | None:
        """Checks the word links against the text, and hashes them. None if there are none."""
        if not self.files.alignments:
            return None
        digest = hashlib.sha256()
        for corpus in self.corpora():
            usable = blank = 0
            for links, pair in zip(corpus.links(), corpus.pairs(), strict=True):
                if all(pair):
                    digest.update(f"{links}\n".encode())
                    usable, blank = usable + 1, blank + (not links)
            if blank > MAX_UNLINKED_SHARE * usable:
                problem = (
                    f"{corpus.files.alignments} has no links for {blank:,} of {usable:,} pairs, as "
                    "when an aligner has failed; make it again, or leave it out so that tfaf aligns"
                )
                if blank == usable:
                    raise UserError(problem)
                logger.warning(problem)
        return digest.hexdigest()

    def held_out(self) -> HeldOut:
        rows = list(self.pairs())
        if raw := self.files.raw_reference:
            targets = (str(self.files.target or self), [row[1] for row in rows])
            lines = side_by_side([targets, (str(raw), read_sentences(raw, self.encoding))])
            rows = [(*row, line[1]) for line, row in zip(list(lines), rows, strict=False)]
        if self.files.file:  # A translation need not keep in step with a table's rows.
            rows = [row for row in rows if all(row[:2])]
        if not rows:
            raise UserError(f"{self}: there is no text to score; check the files")
        return HeldOut(*(list(column) for column in zip(*rows, strict=True)))

    def _table(self) -> Table:
        assert self.files.file
        return open_table(self.files.file, self.files.columns, self.encoding)


@dataclass(frozen=True, kw_only=True)
class Reversed(ParallelText):
    original: ParallelText

    def __str__(self) -> str:
        return f"the reverse of {self.original}"

    def pairs(self) -> Pairs:
        return (pair[::-1] for pair in self.original.pairs())

    def links(self) -> Iterator[list[Link]]:
        return (sorted((t, s) for s, t in links) for links in self.original.links())

    def removed(self) -> Removed:
        return self.original.removed()

    def line_of(self, number: int) -> int:
        return self.original.line_of(number)


@dataclass(frozen=True, kw_only=True)
class MixedText(ParallelText):
    """Chains texts. `files` are the first one's."""

    parts: tuple[ParallelText, ...]

    def __str__(self) -> str:
        return ", ".join(map(str, self.parts))

    def corpora(self) -> Sequence[ParallelText]:
        return [corpus for part in self.parts for corpus in part.corpora()]

    def pairs(self) -> Pairs:
        return itertools.chain.from_iterable(part.pairs() for part in self.parts)

    def held_out(self) -> HeldOut:
        parts = [part.held_out() for part in self.parts]
        has_raw = any(part.raw_references for part in parts)
        raw = [line for part in parts for line in part.raw_references or part.targets]
        sides = ([line for part in parts for line in part[side] or ()] for side in (0, 1))
        return HeldOut(next(sides), next(sides), raw if has_raw else None)


def stated_languages(files: Split) -> Languages:
    return Languages(files.source_language, files.target_language)


def with_stated_languages(files: Split, languages: Languages) -> Split:
    source, target = languages
    return files.model_copy(update={"source_language": source, "target_language": target})


def joined(texts: Sequence[ParallelText]) -> ParallelText:
    return texts[0] if len(texts) == 1 else MixedText(texts[0].files, parts=tuple(texts))


def _with_ranges_joined(rows: Iterable[tuple[str, ...]]) -> Pairs:
    """Joins the verses that either side has in one line. Blank pairs keep the lines' numbers."""
    verses: list[tuple[str, ...]] = []
    for row in itertools.chain(rows, [()]):
        if verses and RANGE not in row:
            if len(verses) == 1 and RANGE not in verses[0]:
                yield verses[0]
            else:
                is_whole = all(map(all, verses)) and RANGE not in verses[0]
                sides = (
                    [each for each in side if each != RANGE] for side in zip(*verses, strict=True)
                )
                yield tuple(map(" ".join, sides)) if is_whole else ("", "")
                yield from [("", "")] * (len(verses) - 1)
            verses = []
        verses.append(row)
