"""Training text as vocabularies, spellings and names are learned from it."""

import itertools
import random
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import Protocol, TypeVar, cast

from tfaf.config import Config
from tfaf.data.directions import directions_of
from tfaf.data.parallel import ParallelText
from tfaf.data.selection import Spool
from tfaf.data.spelling import learn_spelling
from tfaf.text.capitals import in_capitals
from tfaf.text.markup.masking import filled, without_markup
from tfaf.text.markup.names import Names
from tfaf.text.markup.spans import TAGS_AND_PLACEHOLDERS, find_spans, markup_pattern
from tfaf.text.readers.languages import Languages, languages_of
from tfaf.text.spelling import Spelling

T = TypeVar("T")

SPELLING_SAMPLE = 20_000  # Pairs to learn the spellings from.


class Pairs(Protocol):
    def pairs(self) -> Iterable[tuple[str, ...]]:
        """Returns clean sources with their targets."""


class BareText:
    """Holds the pairs that have both sides, as far as they can be prepared without a vocabulary.

    Their spellings are learned first, since those say which signs are no markup.
    """

    def __init__(self, text: Pairs, protects: bool, earlier: Sequence[Spelling]) -> None:
        sample = even_sample(filter(all, text.pairs()), SPELLING_SAMPLE)
        sides = [[_bare(pair[side], TAGS_AND_PLACEHOLDERS) for pair in sample] for side in (0, 1)]
        self.spellings = list(map(learn_spelling, sides, sides[::-1], earlier))
        pairs = filter(all, text.pairs())
        self._spool = Spool(map(self._without_markup, pairs) if protects else pairs)

    def side(self, index: int) -> Iterable[str]:
        """Returns the sources (0) or the targets (1)."""
        return (pair[index] for pair in self._spool)

    def names(self) -> Names:
        return Names.learn(self._spool, *self.spellings)

    def _without_markup(self, pair: tuple[str, ...]) -> tuple[str, ...]:
        pair = tuple(map(_bare, pair, map(markup_pattern, self.spellings)))
        if all(map(in_capitals, pair)):
            sides = zip(pair, self.spellings, strict=True)
            return tuple(line[0] + spelling.lower(line[1:]) for line, spelling in sides)
        return pair


class DirectedText:
    """Holds the bare text of each of a run's directions. Without several, it holds just one.

    `earlier` has the spellings that a model already knows, by side and language.
    """

    def __init__(
        self, config: Config, text: Pairs, earlier: Callable[[int, str | None], Spelling]
    ) -> None:
        texts: Mapping[Languages, Pairs] = {languages_of(config.text): text}
        if directions_of(config):
            texts = cast(ParallelText, text).by_direction()
        self.spellings: dict[str | None, Spelling] = {}  # Each direction adds to those before it.
        self.texts: dict[Languages, BareText] = {}
        for direction, own in texts.items():
            known = [self.spellings.get(e) or earlier(side, e) for side, e in enumerate(direction)]
            self.texts[direction] = BareText(own, config.data.protect, known)
            self.spellings.update(zip(direction, self.texts[direction].spellings, strict=True))

    def lines(self, *sides: int, among: Container[str | None] | None = None) -> Iterator[str]:
        """Yields the sentences of these sides, or only of the languages `among` them."""
        for side, (direction, text) in itertools.product(sides, self.texts.items()):
            if among is None or direction[side] in among:
                yield from text.side(side)

    def letters(self, *sides: int) -> str:
        """Returns the signs that are letters in any language of these sides."""
        return "".join(
            text.spellings[side].letters for side in sides for text in self.texts.values()
        )


def unlearnt_spelling(side: int, code: str | None) -> Spelling:
    return Spelling(Languages(code, None).codes()[0])


def even_sample(sentences: Iterable[T], size: int) -> list[T]:
    """Draws an even sample of the sentences in one pass, the same every time."""
    generator, sample = random.Random(0), []
    for seen, sentence in enumerate(sentences):
        if seen < size:
            sample.append(sentence)
        elif (place := generator.randrange(seen + 1)) < size:
            sample[place] = sentence
    return sample


def _bare(line: str, markup: str) -> str:
    masked = without_markup(line, find_spans(line, markup))
    return filled(masked, (f"[{place + 1}]" for place in range(len(masked.placeholders))))
