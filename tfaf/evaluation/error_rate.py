"""Precision, recall and the alignment error rate (Och and Ney 2000) of word links."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tfaf.errors import UserError
from tfaf.text.readers.links import Link, WordLinks, read_checked_links, read_links


class LinkScores(NamedTuple):
    """Holds the scores of word links, in percent."""

    precision: float
    recall: float
    error_rate: float


def score_links(found: Iterable[Iterable[Link]], gold: Iterable[WordLinks]) -> LinkScores:
    """Counts over all pairs together. `gold` must have a sure link."""
    total = sure = found_sure = found_possible = 0
    for own, expected in zip(map(set, found), gold, strict=True):
        total += len(own)
        sure += len(expected.sure)
        found_sure += len(own & expected.sure)
        found_possible += len(own & expected.possible)
    return LinkScores(
        precision=100 * found_possible / max(total, 1),
        recall=100 * found_sure / sure,
        error_rate=100 * (1 - (found_sure + found_possible) / (total + sure)),
    )


def score_file(links: Path, gold: Path) -> LinkScores:
    """Scores the Pharaoh file `links` against the file `gold`, ignoring its last blank lines."""
    found, expected = [row.possible for row in read_links(links)], list(read_links(gold))
    if len(expected) < len(found) or any(row.possible for row in expected[len(found) :]):
        raise UserError(
            f"{links} has {len(found):,} lines and {gold} has {len(expected):,}; "
            "line N of each must be about one pair"
        )
    return score_links(found, _with_sure_links(expected[: len(found)], gold))


def read_gold(
    path: Path, pairs: Iterable[tuple[str, ...]], encoding: str = "utf-8"
) -> list[WordLinks]:
    """Reads gold links, and refuses any that do not fit the sentences of `pairs`."""
    return _with_sure_links(list(read_checked_links(path, pairs, encoding)), path)


def _with_sure_links(gold: list[WordLinks], path: Path) -> list[WordLinks]:
    if not any(row.sure for row in gold):
        raise UserError(f"{path} has no sure link to score against; write those as 3-4")
    return gold
