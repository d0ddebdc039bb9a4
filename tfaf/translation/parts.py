"""The records that a line becomes on its way through the model."""

import bisect
import re
from dataclasses import dataclass, field

import numpy as np

from tfaf.text.capitals import Cased
from tfaf.text.markup.glossary import Term
from tfaf.text.markup.masking import Masked, Placeholder
from tfaf.text.tokens import END_ID
from tfaf.translation.check import Faults
from tfaf.translation.engines.engine import Candidate, Sentence
from tfaf.translation.repairs import EDGE_QUOTE

NOTHING = Candidate((END_ID,), 0.0, np.zeros((0, 0), np.float32))
_EDGE_QUOTE = re.compile(EDGE_QUOTE)


@dataclass
class Translation:
    text: str  # As the model wrote it.
    candidate: Candidate
    faults: Faults | None = None  # Once it has been checked.

    @property
    def has_letters(self) -> bool:
        return any(map(str.isalpha, self.text))


@dataclass
class Line:
    text: str  # As it was given.
    masked: Masked
    cased: Cased  # The masked text as the model reads it.
    quotes: list[int]  # The places of its quotation marks, unless the search is plain.
    seed: int
    parts: list["Part"] = field(default_factory=list)
    known: str | None = None  # Its whole translation, if no model is needed.
    error: str | None = None


@dataclass
class Part:
    """Holds a sentence or a clause that is searched by itself. Places count in its masked line."""

    line: Line = field(repr=False)
    start: int
    end: int
    placeholders: list[Placeholder]
    read: str  # What the model reads. If that is nothing, the part is not searched.
    terms: list[Term]  # Their places count from `start`.
    continues: bool = False  # It is a later clause of its sentence.
    is_continued: bool = False
    known: str | None = None  # Its translation in the memory.
    source: Sentence = field(default=Sentence((END_ID,)))
    forced: list[Term] = field(default_factory=list)  # Those whose translation is in `read`.
    places: np.ndarray | None = None  # From places in `read` with those terms to those without.
    found: list[Translation] = field(default_factory=lambda: [Translation("", NOTHING)])

    @property
    def text(self) -> str:
        return self.line.cased.text[self.start : self.end]

    @property
    def lone_quote(self) -> int | None:
        """Returns which of its line's quotation marks it has, if it has one end of a quotation."""
        quotes = self.line.quotes
        first, last = (bisect.bisect_left(quotes, at) for at in (self.start, self.end))
        return first if last == first + 1 and len(quotes) % 2 == 0 else None

    def reading_of(self, line: str) -> str:
        """Returns its stretch of a reading of its line, with a lone quote at its edge blanked."""
        text = line[self.start : self.end]
        return text if self.lone_quote is None else _EDGE_QUOTE.sub(" ", text)

    def unmasked(self, text: str) -> str:
        """Returns `text` with this part's placeholders in place of their marks."""
        for each in self.placeholders:
            text = text.replace(each.mark, each.text)
        return text
