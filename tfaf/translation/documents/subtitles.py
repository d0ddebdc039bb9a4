"""Translates the cues of subtitles. A sentence that spans cues is shared between them."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tfaf.text.markup.sentences import sentences_of
from tfaf.text.readers.lines import clean
from tfaf.text.scripts import UNSPACED_WORDS
from tfaf.text.spelling import Spelling
from tfaf.translation.documents.edits import Edit
from tfaf.translation.documents.parts import (
    Part,
    has_letters,
    pair_up,
    spelled,
    tag_part,
    text_of,
    tokens,
    trimmed,
)
from tfaf.translation.documents.request import Request, Segment
from tfaf.translation.documents.strings import WINDOWS_PATH

LINE_CHARACTERS = 42  # The usual width of a subtitle.
MAX_SHARING_CUES = 5  # Captions with no punctuation would otherwise be one sentence.
MAX_PAUSE_SECONDS = 3

_TAG = r"</?[A-Za-z][^<>]*+>|<[\d:.]++>|\{\\[^{}]*+\}"
_MARKUP = re.compile(rf"(?P<tag>{_TAG})|(?P<path>{WINDOWS_PATH})|\\[Nnh]")
# What starts another speaker's words: a dash, a voice, a note of music or a name.
_SPEAKER = re.compile(
    rf"(?:{_TAG}|\s)*?(?:<v[ .][^<>]*+>|(?P<mark>[-\u2010-\u2014](?!\d)|[♪♫]|>>|&gt;&gt;"
    r"|[A-Z][A-Z .]{1,20}+:(?=\s)))"
)
_SEAM = re.compile(r"</([ibu])> <\1>")  # Between two lines of one style.
_TIME = re.compile(r"(?:(\d{1,9}):)?(\d{1,9}):(\d\d?)")
_LINE_START = re.compile(r"[\w«\"“¿¡]")
_PAUSE = tuple(",;:.!?…，。、")


class Cue(NamedTuple):
    name: str  # Its number or its identifier.
    times: str
    start: int  # Where its text is in the file.
    text: str


class Escaping(NamedTuple):
    """Says how a format's text is read and written."""

    unescape: Callable[[str], str]
    escape: Callable[[str], str]


@dataclass
class _Utterance:
    """Holds wrapped lines that were joined. `words` is replaced by their translation."""

    cue: int
    has_speaker: bool
    before: list[Part]
    words: list[Part]
    after: list[Part]


def cue_edits(cues: Sequence[Cue], escaping: Escaping, request: Request) -> Iterator[Edit]:
    spelling = request.spelling
    by_cue = [
        [_utterance(number, line, escaping) for line in _joined_lines(cue.text, spelling)]
        for number, cue in enumerate(cues)
    ]
    groups: list[list[_Utterance]] = []
    for utterance in itertools.chain.from_iterable(by_cue):
        if groups and _is_continued(groups[-1], utterance, cues, spelling):
            groups[-1].append(utterance)
        else:
            groups.append([utterance])
    segments = [_segment(group, cues) for group in groups]
    changed = set()
    for group, segment, outcome in zip(groups, segments, request.translated(segments), strict=True):
        if outcome.parts != segment.parts:
            shares = _shared(outcome.parts, [utterance.words for utterance in group])
            for utterance, share in zip(group, shares, strict=True):
                utterance.words = share
                changed.add(utterance.cue)
    for number in changed:
        cue, own = cues[number], by_cue[number]
        lines = [[*each.before, *each.words, *each.after] for each in own]
        written = (
            "".join(escaping.escape(p.content) if p.kind == "text" else p.content for p in line)
            for line in (_wrapped(lines[0]) if len(lines) == 1 else lines)
        )
        yield Edit(cue.start, cue.start + len(cue.text), "\n".join(written))


def _joined_lines(text: str, spelling: Spelling) -> list[str]:
    """Joins a cue's lines, except where a sentence, a sound or a speaker's words end."""
    joined: list[list[str]] = []
    for line in filter(None, map(str.strip, text.split("\n"))):
        before, after = (_MARKUP.sub("", own) for own in (joined[-1][-1] if joined else "", line))
        is_sound = before.endswith(("]", ")", "♪", "♫")) or after.startswith(("[", "("))
        if not joined or _SPEAKER.match(line) or is_sound or _is_boundary(before, after, spelling):
            joined.append([])
        joined[-1].append(line)
    return [_SEAM.sub(" ", " ".join(lines)) for lines in joined]


def _is_boundary(before: str, after: str, spelling: Spelling) -> bool:
    """Says whether a sentence ends between two texts, as it does not after "Mr."."""
    if before[-1:].isalnum():
        return False
    before, after = clean(before), clean(after)
    apart = len(sentences_of(before, spelling)) + len(sentences_of(after, spelling))
    return len(sentences_of(f"{before} {after}", spelling)) >= apart


def _utterance(cue: int, line: str, escaping: Escaping) -> _Utterance:
    speaker = _SPEAKER.match(line)
    start, parts = 0, []
    if speaker and speaker["mark"]:
        start = speaker.end()
        parts = [*_parts(line[: speaker.start("mark")], escaping), Part("point", speaker["mark"])]
    end = len(line.rstrip("♪♫"))
    parts += _parts(line[start:end], escaping)
    parts += [Part("point", line[end:])] if start <= end < len(line) else []
    return _Utterance(cue, bool(speaker), *trimmed(parts))


def _parts(text: str, escaping: Escaping) -> Iterator[Part]:
    start = 0
    for found in _MARKUP.finditer(text):
        yield Part("text", escaping.unescape(text[start : found.start()]))
        other = Part("word" if found["path"] else "break", found[0])
        yield tag_part(found[0]) if found["tag"] else other
        start = found.end()
    yield Part("text", escaping.unescape(text[start:]))


def _is_continued(
    group: Sequence[_Utterance], following: _Utterance, cues: Sequence[Cue], spelling: Spelling
) -> bool:
    last = group[-1]
    before, after = text_of(last.words).strip(), text_of(following.words).strip()
    if following.cue != last.cue + 1 or following.has_speaker or len(group) == MAX_SHARING_CUES:
        return False
    if not (has_letters(before) and has_letters(after)) or "♪" in spelled(last.after):
        return False
    if _pause(cues[last.cue], cues[following.cue]) > MAX_PAUSE_SECONDS:
        return False
    if before.endswith(("]", ")", "-", "—")) or not after[0].isalnum():
        return False
    # A title, such as "Chapter One", has no full stop either.
    is_open = before.endswith(",") or not before.split()[-1][0].isupper() or after[0].islower()
    return (is_open or before.endswith(".")) and not _is_boundary(before, after, spelling)


def _pause(first: Cue, second: Cue) -> int:
    """Returns the whole seconds between two cues, or 0 if their times cannot be read."""
    times = _TIME.search(first.times.partition(">")[2]), _TIME.search(second.times)
    seconds = [int(own[1] or 0) * 3600 + int(own[2]) * 60 + int(own[3]) for own in times if own]
    return seconds[1] - seconds[0] if len(seconds) == 2 else 0


def _segment(group: Sequence[_Utterance], cues: Sequence[Cue]) -> Segment:
    first, last = cues[group[0].cue].name, cues[group[-1].cue].name
    parts = [
        part._replace(key=(each.cue, part.key)) if part.key else part  # No pair spans two cues.
        for each in group
        for part in [Part("text", " "), *each.words]
    ][1:]
    return Segment(f"cues {first} to {last}" if group[1:] else f"cue {first}", parts)


def _shared(translation: Sequence[Part], sources: Sequence[Sequence[Part]]) -> list[list[Part]]:
    """Cuts a translation in the proportions of its sources, and at a pause where they have one."""
    words = [own for token in tokens(translation) for own in _unspaced_words(token)]
    inside = {n for start, end in pair_up(words).items() for n in range(start, end)}
    cuts = [cut for cut in _cuts(words) if cut.place not in inside]
    if len(cuts) < len(sources) - 1:  # It is too short to share, so it stays on the screen.
        return [list(translation) for _ in sources]
    lengths = [len(text_of(source)) + 1 for source in sources]
    scale, start, shares = (len(text_of(words)) + 1) / sum(lengths), 0, []
    for number, length in enumerate(itertools.accumulate(lengths[:-1])):
        pauses = text_of(sources[number]).endswith(_PAUSE)
        allowed = cuts[: len(cuts) - (len(sources) - 2 - number)]
        costs = [abs(c.length + 1 - length * scale) - 12 * (pauses and c.pauses) for c in allowed]
        best = costs.index(min(costs))
        shares.append(words[start : cuts[best].place])
        start, cuts = cuts[best].place + 1, cuts[best + 1 :]
    return [*shares, words[start:]]


def _unspaced_words(token: Part) -> list[Part]:
    """Puts an empty text between the characters of a script that has no spaces."""
    if token.kind != "text":
        return [token]
    unspaced = UNSPACED_WORDS.pattern
    pieces = re.split(f"(?<={unspaced}|[，。、])()(?={unspaced})", token.content)
    return [Part("text", piece) for piece in pieces]


class _Cut(NamedTuple):
    place: int  # Of the space that the cut removes.
    length: int  # The characters before it.
    pauses: bool


def _cuts(words: Sequence[Part]) -> Iterator[_Cut]:
    """Yields the spaces at which a line may end. No line starts with a mark such as `?`."""
    text, length = text_of(words), 0
    for place, word in enumerate(words):
        if word.kind == "text":
            before, after = text[length - 1 : length], length + len(word.content)
            is_gap = not word.content.strip(" ") and before not in ("", " ", "«", "-")
            if is_gap and _LINE_START.match(text, after):
                yield _Cut(place, length, before in _PAUSE)
            length = after


def _wrapped(line: Sequence[Part]) -> list[Sequence[Part]]:
    """Returns the line, or two lines of like length if it is too long."""
    words, length = tokens(line), len(text_of(line))
    cut = min(_cuts(words), key=lambda cut: abs(cut.length - length / 2), default=None)
    if length <= LINE_CHARACTERS or cut is None:
        return [line]
    return [words[: cut.place], words[cut.place + 1 :]]
