"""Word links in Pharaoh form: reading them, and checking them against their text."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tfaf.errors import UserError
from tfaf.text.readers.lines import read_lines

Link = tuple[int, int]  # A source word and a target word, counted from 0.

LINKS_FILE = "alignments.txt"  # In the folder that `tfaf align` writes.

_LINK = re.compile(r"([0-9]{1,9})([-p?])([0-9]{1,9})")
_LIKELY_CAUSES: dict[str, Callable[[int, int], Link]] = {
    "the file seems to count words from 1; count from 0": lambda s, t: (s - 1, t - 1),
    "the file seems reversed; put the source word first": lambda s, t: (t, s),
    "the file seems reversed and counted from 1; put the source word first, and count from 0": (
        lambda s, t: (t - 1, s - 1)
    ),
}


class WordLinks(NamedTuple):
    """Holds the links of one pair. Every sure link is also a possible one."""

    sure: frozenset[Link]
    possible: frozenset[Link]


def parse_links(line: str, where: str = "word links") -> WordLinks:
    """Parses a line in which `3-4` is a sure link, and `3p4` or `3?4` a possible one."""
    sure, possible = set(), set()
    for word in line.split():
        if not (match := _LINK.fullmatch(word)):
            raise UserError(f"{where}: {word[:40]!r} is not a link; write links as 0-0 1-2")
        possible.add(link := (int(match[1]), int(match[3])))
        if match[2] == "-":
            sure.add(link)
    return WordLinks(frozenset(sure), frozenset(possible))


def pharaoh(links: Iterable[Link]) -> str:
    return " ".join(f"{source}-{target}" for source, target in links)


def pharaoh_lines(rows: Iterable[Iterable[Link]]) -> str:
    return "".join(f"{pharaoh(links)}\n" for links in rows)


def read_links(path: Path, encoding: str = "utf-8") -> Iterator[WordLinks]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        yield parse_links(line.replace("\ufeff", " "), f"{path}, line {number}")


def read_checked_links(
    path: Path, pairs: Iterable[tuple[str, ...]], encoding: str = "utf-8"
) -> Iterator[WordLinks]:
    """Yields each clean pair's links. Faults are refused at the end, when the cause is clear."""
    lines, causes = read_links(path, encoding), dict(_LIKELY_CAUSES)
    pair_count, line_count, problem = 0, 0, ""
    for pair in pairs:
        pair_count += 1
        if (links := next(lines, None)) is None:
            continue
        line_count += 1
        sizes = len(pair[0].split()), len(pair[1].split())
        if all(sizes):  # Any other pair is dropped, whatever its links.
            if not problem and (link := _outside(links.possible, sizes)):
                problem = (
                    f"line {line_count:,}: the link {link[0]}-{link[1]} is outside a pair of "
                    f"{sizes[0]} source and {sizes[1]} target words"
                )
            causes = {
                cause: repair
                for cause, repair in causes.items()
                if not _outside((repair(*link) for link in links.possible), sizes)
            }
        yield links
    for number, links in enumerate(lines, line_count + 1):
        line_count = number if links.possible else line_count
    if line_count != pair_count:
        raise UserError(
            f"{path} has {line_count:,} lines for {pair_count:,} pairs; align the very same text, "
            "and keep a blank line for a pair without links"
        )
    if problem:
        other = "it may be made from other text or tokens; align the words between spaces"
        raise UserError(f"{path}, {problem}; {next(iter(causes), other)}")


def _outside(links: Iterable[Link], sizes: tuple[int, int]) -> Link | None:
    outside = ((s, t) for s, t in links if not (0 <= s < sizes[0] and 0 <= t < sizes[1]))
    return min(outside, default=None)
