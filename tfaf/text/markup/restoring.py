"""Puts a line's placeholders and tags into its translation, each once, whatever the model wrote."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tfaf.text.markup.masking import Masked, Placeholder, escape
from tfaf.text.markup.patterns import UNNUMBERED
from tfaf.text.markup.spans import Role
from tfaf.text.markup.words import UNKNOWN, Alignment, Word
from tfaf.text.scripts import UNSPACED_WORDS
from tfaf.text.spelling import BRACKETED_NUMBER, Spelling

_MARK = re.compile(r"\[[0-9]{1,6}\]")


class StrayMarks(NamedTuple):
    """Says what became of the marks that a model wrote although its source lacks them."""

    stood_for: list[Placeholder]
    removed: list[str]


def correct_marks(
    words: list[Word], placeholders: Sequence[Placeholder], source: str, spelling: Spelling
) -> StrayMarks:
    """Gives each stray mark in `words` the number of a dropped mark, or else takes it out."""
    due = {each.mark for each in placeholders}
    written = _marks_by_number(words, source)
    dropped = [each for each in placeholders if each.number not in written]
    strays, place = StrayMarks([], []), 0
    while place < len(words):
        mark = "".join(word.text for word in words[place : place + 3])
        is_text = spelling.bracketed_numbers and re.fullmatch(BRACKETED_NUMBER, mark)
        if not _MARK.fullmatch(mark) or mark in due or is_text:
            place += 1
        elif dropped:
            strays.stood_for.append(dropped.pop(0))
            words[place + 1].text = strays.stood_for[-1].number
            place += 3
        else:
            strays.removed.append(mark)
            gap = words[place].gap
            del words[place : place + 3]
            if place < len(words) and words[place].text.isalnum():
                words[place].gap = words[place].gap or gap
    return strays


def restore_placeholders(
    words: list[Word], placeholders: Sequence[Placeholder], source: str, offset: int
) -> list[Placeholder]:
    """Writes the placeholders into `words`, and returns those whose place is a guess.

    `words` translate the sentence `source`, which starts at `offset` in its line.
    """
    sentence = offset, offset + len(source)
    dropped = _replace_marks(words, placeholders, source, sentence)
    for each in dropped:
        _insert(words, each, source, sentence)
    by_place = {each.at: each for each in placeholders if re.fullmatch(UNNUMBERED, each.text)}
    slots = [i for i, word in enumerate(words) if word.is_placeholder and word.link in by_place]
    moved = []
    for place, each in zip(slots, by_place.values(), strict=True):
        if words[place].link != each.at:
            words[place] = _word(each, words[place].gap, sentence)
            moved.append(each)
    return list(dict.fromkeys(dropped + moved))


def write(masked: Masked, words: Sequence[Word]) -> tuple[str, list[int]]:
    """Returns the translated line with its tags, and where each of `words` starts in it."""
    tags_at: dict[int, list[int]] = {}
    if masked.tags:
        for place, number in _placed_tags(masked, words):
            tags_at.setdefault(place, []).append(number)
    text, starts = "", []
    for place, word in enumerate([*words, None]):
        gap = word.gap if word and place else ""
        text += _joint(masked, tags_at[place], gap) if place in tags_at else gap
        if word is None:
            break
        if not word.is_placeholder:
            written = escape(word.text, masked.escapes)
        else:
            written = word.text
            if written[0] == "{" and text[-1:] == "'" and text[-2:-1].isalpha():
                text = f"{text[:-1]}’"  # In ICU's messages, l'{name} would quote the brace.
        starts.append(len(text))
        text += written
    lead = len(text) - len(text.lstrip())
    return text.strip(), [start - lead for start in starts]


def _marks_by_number(words: Sequence[Word], source: str) -> dict[str, list[tuple[int, int]]]:
    """Finds the runs of words that are a mark, or a bare number that the source lacks."""
    in_source = set(re.findall("[0-9]+", _MARK.sub(" ", source)))
    marks: dict[str, list[tuple[int, int]]] = {}
    texts = [*(word.text for word in words), " "]  # The space is also `texts[-1]`.
    for place in (place for place, text in enumerate(texts) if text.isdecimal()):
        before, number, after = texts[place - 1], texts[place], texts[place + 1]
        in_round_brackets = before + after == "()"
        left = place - (before == "[" or in_round_brackets)
        right = place + 1 + (after == "]" or in_round_brackets)
        alone = (words[place].gap or not place) and not (
            after.isalnum() and not words[place + 1].gap
        )
        if before + after == "[]" or (number not in in_source and (right - left > 1 or alone)):
            marks.setdefault(number, []).append((left, right))
    return marks


def _replace_marks(
    words: list[Word], placeholders: Sequence[Placeholder], source: str, sentence: tuple[int, int]
) -> list[Placeholder]:
    """Puts each placeholder over its mark, and returns those that have none."""
    written, dropped = _marks_by_number(words, source), []
    edits: dict[tuple[int, int], list[Word]] = {}
    for each in placeholders:
        if not (marks := written.pop(each.number, None)):
            dropped.append(each)
            continue
        best = max(marks, key=lambda mark: (words[mark[0]].text == "[", mark[1] - mark[0]))
        edits |= {mark: [] for mark in marks if words[mark[0]].text == "["}  # Copies go.
        edits[best] = [_word(each, words[best[0]].gap, sentence)]
    for left, right in sorted(edits, reverse=True):
        words[left:right] = edits[left, right]
    return dropped


def _insert(
    words: list[Word], placeholder: Placeholder, source: str, sentence: tuple[int, int]
) -> None:
    """Puts a placeholder whose mark was dropped where attention says that it belongs."""
    start, end = placeholder.at, placeholder.at + len(placeholder.mark)
    for place, word in enumerate(words):
        if word.text == UNKNOWN and start <= word.attended < end:  # A word model's copy of it.
            words[place] = _word(placeholder, word.gap, sentence)
            return
    allowed = _openings(words)
    at = end if end == sentence[1] else start
    if end < sentence[1] and words and not any(map(str.isalnum, words[-1].text)):
        allowed[-1] = False  # The translation's last mark of punctuation stays last.
    place = Alignment(words).point(at, allowed)
    spaced = not UNSPACED_WORDS.search("".join(word.text for word in words))
    space_follows = source[end - sentence[0] :].startswith(" ")
    if spaced and place < len(words) and (space_follows or words[place].text.isalnum()):
        words[place].gap = " "
    words.insert(place, _word(placeholder, " " if spaced and place else "", sentence))


def _openings(words: Sequence[Word]) -> np.ndarray:
    """Flags the places before each word and after the last where no typed word is cut."""
    apart = [
        bool(word.gap or word.text in ".,;:!?" or UNSPACED_WORDS.match(word.text))
        or word.sentence != before.sentence
        for before, word in itertools.pairwise(words)
    ]
    return np.array([True, *apart, True][: len(words) + 1])


def _word(placeholder: Placeholder, gap: str, sentence: tuple[int, int]) -> Word:
    word = Word.standing_for(placeholder.at, placeholder.text, gap, sentence)
    word.is_placeholder = True
    return word


@dataclass
class _Element:
    """Holds a pair of tags with their content, or one tag. Tags are known by their number."""

    first: int
    last: int
    start: int  # In the masked text.
    end: int
    children: list["_Element"] = field(default_factory=list)
    left: int = 0  # Among the translation's words.
    right: int = 0


def _placed_tags(masked: Masked, words: Sequence[Word]) -> Iterator[tuple[int, int]]:
    """Yields the tags in their new order: how many words stand before each, and its number."""
    alignment, openings, root = Alignment(words), _openings(words), _tree(masked)
    root.right = len(words)
    _place_children(root, alignment, openings)
    waiting: list[_Element | tuple[int, int]] = [*reversed(root.children)]
    while waiting:  # Not by recursion, since tags may be nested to any depth.
        element = waiting.pop()
        if isinstance(element, tuple):
            yield element
            continue
        yield element.left, element.first
        if element.last != element.first:
            _place_children(element, alignment, openings)
            waiting += [(element.right, element.last), *reversed(element.children)]


def _tree(masked: Masked) -> _Element:
    path = [_Element(-1, -1, 0, len(masked.text))]
    for number, tag in enumerate(masked.tags):
        if tag.role is Role.CLOSE:
            closed = path.pop()
            closed.last, closed.end = number, tag.at
        else:
            path[-1].children.append(_Element(number, number, tag.at, tag.at))
            if tag.role is Role.OPEN:
                path.append(path[-1].children[-1])
    return path[0]


def _place_children(parent: _Element, alignment: Alignment, openings: np.ndarray) -> None:
    """Gives an element's children runs of its words that do not overlap, and sorts them."""
    free, allowed = np.zeros(len(openings) - 1, bool), np.zeros_like(openings)
    free[parent.left : parent.right] = True
    allowed[parent.left : parent.right] = openings[parent.left : parent.right]
    allowed[[parent.left, parent.right]] = True
    points = []
    for child in parent.children:
        if child.start == child.end:
            run = None
        elif (child.start, child.end) == (parent.start, parent.end):
            run = parent.left, parent.right
        else:
            run = alignment.stretch(child.start, child.end, free)
        if run:
            child.left, child.right = run
            free[child.left : child.right] = allowed[child.left : child.right] = False
            allowed[[child.left, child.right]] = True
        else:
            points.append(child)
    for child in points:
        if child.start == parent.start and allowed[parent.left]:
            child.left = parent.left
        elif child.start == parent.end:
            child.left = parent.right
        else:
            child.left = alignment.point(child.start, allowed)
        child.right = child.left
        allowed[: child.left] = False  # They keep their order, as <bx/> and <ex/> must.
    parent.children.sort(key=lambda child: (child.left, child.right, child.first))


def _joint(masked: Masked, numbers: list[int], gap: str) -> str:
    """Returns the tags that stand between two words, with the space there."""
    tags = [masked.tags[number] for number in numbers]
    at = tags[0].at
    together = tags[-1].at == at and numbers == list(range(numbers[0], numbers[-1] + 1))
    at_edge = at in (0, len(masked.text))
    if together and (at_edge or any(tag.breaks or tag.role is Role.POINT for tag in tags)):
        typed = tags[0].space_before + "".join(tag.text + tag.space_after for tag in tags)
        if not gap or masked.text[at : at + 1].isspace():
            return typed
    gap = "" if any(tag.breaks for tag in tags) else gap
    closing = list(itertools.takewhile(lambda tag: tag.role is Role.CLOSE, tags))
    return "".join([*(t.text for t in closing), gap, *(t.text for t in tags[len(closing) :])])
