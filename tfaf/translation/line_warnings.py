"""Signs that a sentence's translation is wrong, and the log of them."""

import collections
import logging
import re
from collections.abc import Iterable, Iterator, Sequence

from tfaf.text.markup.alphabet import Alphabet
from tfaf.text.markup.glossary import Term
from tfaf.text.markup.masking import Placeholder
from tfaf.text.tokens import UNKNOWN_ID
from tfaf.text.vocabulary.spans import Spans, spans_of_ids, spans_of_text
from tfaf.text.vocabulary.vocabularies import SubwordVocabulary, Vocabularies, Vocabulary
from tfaf.translation.check import Faults, without_marks
from tfaf.translation.engines.results import LineResult, LineWarning
from tfaf.translation.numbers import lost_numbers
from tfaf.translation.parts import Part, Translation

logger = logging.getLogger(__name__)

_MISSING_TERM, _UNKNOWN_CHARACTERS = "missing_term", "unknown_characters"

_PART_OF_MARK = re.compile(r"\[\d+\]|^[\[\]]$")
_QUOTED_CHARACTERS = 100


def warnings_of(
    part: Part, found: Translation, faults: Faults, vocabularies: Vocabularies
) -> Iterator[LineWarning]:
    """Yields what is wrong with one of a part's translations, as the model wrote it."""
    read, written = (without_marks(text).casefold() for text in (part.read, found.text))
    if not found.text and any(map(str.isalnum, read)):
        yield LineWarning("empty", "the model wrote nothing")
        return
    if faults.cut_off:
        yield LineWarning("cut_off", "the translation was ended at the limit on its length")
    if faults.left_out.size:
        spans = spans_of_text(vocabularies.source, part.read)
        text = _quoted(part, part.read, spans[faults.left_out.start : faults.left_out.end])
        yield LineWarning("left_out", f"nothing seems to translate {text}")
    if faults.repeats:
        yield LineWarning("repeating", f'"{faults.phrase}" is written again and again')
    elif faults.invented.size:
        spans = spans_of_ids(vocabularies.target, found.candidate.ids[:-1], found.text)
        text = _quoted(part, found.text, spans[faults.invented.start : faults.invented.end])
        yield LineWarning("invented", f"{text} seems to translate nothing")
    if (
        read == written
        and sum(map(str.isalpha, vocabularies.source.spelling.words.findall(read))) > 2
    ):
        yield LineWarning("copied", "the translation is the same as the source")
    if UNKNOWN_ID in part.source.ids:
        tokens = zip(spans_of_text(vocabularies.source, part.read), part.source.ids, strict=False)
        unknown = [part.read[a:b].strip() for (a, b), index in tokens if index == UNKNOWN_ID]
        if unknown := [text for text in unknown if not _PART_OF_MARK.search(text)]:
            yield LineWarning(_UNKNOWN_CHARACTERS, f"the model cannot read {_listed(unknown)}")
    if lost := lost_numbers(read, written):
        yield LineWarning("changed_number", f"the translation lacks {_listed(lost)}")


def copied_words(part: Part, alphabet: Alphabet) -> Iterator[LineWarning]:
    """Yields a warning if words were carried past the model because it lacks their letters."""
    texts = (each.text for each in part.placeholders if each.is_carried)
    if words := [t for t in texts if any(map(str.isalpha, alphabet.unspellable(t)))]:
        yield LineWarning(
            _UNKNOWN_CHARACTERS, f"the model cannot read {_listed(words)}, so it is copied"
        )


def gave_way(written: str) -> LineWarning:
    return LineWarning(
        "empty", f'the model wrote no word, only "{written[:20]}", so the source is kept'
    )


def added_number(word: str) -> LineWarning:
    return LineWarning("invented", f'the translation of "{word}" has a number')


def stray_mark(mark: str) -> LineWarning:
    return LineWarning(
        "invented", f'"{mark}" stood for nothing and was taken out; a word may be missing'
    )


def missing_term(term: Term) -> LineWarning:
    return LineWarning(_MISSING_TERM, f'"{term.source}" was not translated as "{term.target}"')


def forced_term(term: Term) -> LineWarning:
    return LineWarning(
        "forced_term", f'"{term.target}" was forced in, so check the words around it'
    )


def moved_placeholder(placeholder: Placeholder) -> LineWarning:
    return LineWarning("moved_placeholder", f"{placeholder.text} may be in the wrong place")


class WarningLog:
    """Logs missing terms, untranslated segments, and the first characters that the model lacks."""

    def __init__(self, source: Vocabulary, unit: str = "line") -> None:
        self._unit = unit
        # To a model of whole words, an unknown word is nothing unusual.
        self._names_characters = isinstance(source, SubwordVocabulary)
        self._counts: collections.Counter[str] = collections.Counter()
        self._firsts: dict[str, str] = {}

    def passing(self, results: Iterable[LineResult]) -> Iterator[LineResult]:
        """Adds each result as it passes."""
        for number, result in enumerate(results, 1):
            where = f"{self._unit} {number}"
            if result.error:
                logger.warning(f"{where} was not translated: it is {result.error}")
            self.add(where, result.hypotheses[0].warnings if result.hypotheses else ())
            yield result

    def add(self, where: str, warnings: Sequence[LineWarning]) -> None:
        """Counts the warnings of one line or segment, which `where` names."""
        self._counts.update({kind for kind, _ in warnings})
        for kind, message in warnings:
            if kind in (_MISSING_TERM, "not_translated"):
                logger.warning(f"{where}: {message}")
            if kind == _UNKNOWN_CHARACTERS and self._names_characters:
                self._names_characters = False
                logger.warning(f"{where}: {message}; a fine-tune can add characters")
            self._firsts.setdefault(kind, where)

    def log_counts(self) -> None:
        firsts = self._firsts.items()
        if kinds := [f"{self._counts[kind]:,} {kind} (first: {where})" for kind, where in firsts]:
            logger.warning(f"{self._unit}s to check: {', '.join(kinds)}")


def _quoted(part: Part, text: str, tokens: Spans) -> str:
    """Quotes the text of these tokens, with the part's placeholders in place of their marks."""
    own = part.unmasked(text[tokens[0, 0] : tokens[-1, 1]].strip() if len(tokens) else text)
    return f'"{own[:_QUOTED_CHARACTERS]}{"…" * (len(own) > _QUOTED_CHARACTERS)}"'


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(f'"{text}"' for text in list(dict.fromkeys(texts))[:10])
