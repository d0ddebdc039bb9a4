"""Puts the translations of a line's parts together again."""

import bisect
import dataclasses
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex

from tfaf.config.search_options import SearchOptions
from tfaf.text.markup.glossary import missing_terms, write_over
from tfaf.text.markup.restoring import correct_marks, restore_placeholders, write
from tfaf.text.markup.sentences import GAP, space_after
from tfaf.text.markup.words import NO_LINK, Word, linked_words, rewritten
from tfaf.text.readers.links import Link
from tfaf.text.spelling import Spelling
from tfaf.text.vocabulary import spans
from tfaf.text.vocabulary.vocabularies import Vocabularies, Vocabulary, WordVocabulary
from tfaf.translation import line_warnings, repairs
from tfaf.translation.check import without_marks
from tfaf.translation.engines.results import DetailedHypothesis, LineWarning
from tfaf.translation.parts import Line, Part, Translation

_FULL_STOP = regex.compile(r"(?![!?！？؟])\p{Sentence_Terminal}")
_PUNCTUATION = regex.compile(r"\p{Terminal_Punctuation}")
_ONE_WORD, _NUMBER = regex.compile(r"\pL[^ 0-9]*"), regex.compile(r"\b\d+\b")
_OPENS_WITH_A_NAME = regex.compile(r"\W*\p{Lu}\w")
_TYPED_GAP = regex.compile(f"(?r){GAP}+")  # It is matched backwards.


class Draft(NamedTuple):
    """Holds one translation of one part, with its placeholders and terms but without its tags."""

    part: Part
    found: Translation
    words: list[Word]
    warnings: list[LineWarning]
    token_scores: tuple[float, ...] = ()


def words_of(
    part: Part, found: Translation, vocabularies: Vocabularies, linked: bool = True
) -> list[Word]:
    """Returns the words of a part's translation. With `linked`, each knows what it attended to."""
    attention = None
    if found.text and linked:
        source = spans.spans_of_text(vocabularies.source, part.read)
        source = source if part.places is None else part.places[source]
        target = spans.spans_of_ids(vocabularies.target, found.candidate.ids[:-1], found.text)
        attention = spans.TokenAttention(found.candidate.attention, source, target).between
    text, spellings = found.text if part.read else part.text, [e.spelling for e in vocabularies]
    return linked_words(part.text, part.start, text, spellings, attention, _cuts(part))


def draft(
    part: Part, found: Translation, vocabularies: Vocabularies, options: SearchOptions, linked: bool
) -> Draft:
    """Turns what the model wrote into the part's words.

    With `linked`, the words are linked to the source even if nothing else needs that.
    """
    place, warnings, spelling = (part.start, part.end), [], vocabularies.target.spelling
    if part.known is not None:
        return Draft(part, found, [Word(part.known, "", place, is_placeholder=True)], [])
    if options.repairs and not found.has_letters and any(map(str.isalpha, part.read)):
        words = linked_words(part.text, part.start, part.text, [spelling, spelling])
        warnings.append(line_warnings.gave_way(found.text))
    else:
        words = words_of(part, found, vocabularies, linked or _needs_links(part))
    if found.has_letters:
        text = _repaired(part, found.text, vocabularies, options)
        words = words if text == found.text else rewritten(words, text, spelling)
        if (
            options.repairs
            and _ONE_WORD.fullmatch(part.text)
            and _NUMBER.search(without_marks(text))
        ):
            warnings.append(line_warnings.added_number(part.text))
    if options.protect:
        strays = correct_marks(words, part.placeholders, part.text, spelling)
        warnings += map(line_warnings.moved_placeholder, strays.stood_for)
        warnings += map(line_warnings.stray_mark, strays.removed)
    if found.has_letters:
        _as_a_clause(words, part, vocabularies.target)
    placeholders = [each.adapted_to(spelling) if part.read else each for each in part.placeholders]
    moved = restore_placeholders(words, placeholders, part.text, part.start)
    warnings += map(line_warnings.moved_placeholder, moved)
    missing = missing_terms(words, part.terms, part.start, spelling)
    for term in part.terms:
        if term in missing and not write_over(words, term, part.start):
            warnings.append(line_warnings.missing_term(term))
        elif term in missing or term in part.forced:
            warnings.append(line_warnings.forced_term(term))
    if spelling.capitals:
        _restore_capitals(words, part, spelling)
    return Draft(part, found, words, warnings)


def best_choices(
    found: Sequence[Sequence[Translation]], options: SearchOptions
) -> list[tuple[int, ...]]:
    """Returns a line's hypotheses, each as the number of one translation for each of its parts."""
    if options.sample:  # A part that was not searched has only one.
        return [tuple(min(n, len(own) - 1) for own in found) for n in range(max(map(len, found)))]
    best: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    for own in found:
        # The search may have ranked by rewards too, and its order stays.
        ranks = sorted(
            (options.rank(e.candidate.score, len(e.candidate.ids)) for e in own), reverse=True
        )
        longer = [
            (so_far + rank, (*numbers, number))
            for (so_far, numbers), (number, rank) in itertools.product(best, enumerate(ranks))
        ]
        best = sorted(longer, key=lambda choice: -choice[0])[: options.n_best]
    return [numbers for _, numbers in best]


def joined(
    line: Line, drafts: Sequence[Draft], target: Vocabulary, alignments: bool
) -> DetailedHypothesis:
    """Joins one draft of each part with the line's own spacing, and puts its tags back."""
    words: list[Word] = []
    before = ""
    for each in drafts:
        if each.words:
            typed = _typed_gap(line, each.part.start)
            gap = space_after(before, isinstance(target, WordVocabulary), typed)
            words += [dataclasses.replace(each.words[0], gap=gap), *each.words[1:]]
            before = "".join(word.text for word in each.words)
    text, starts = write(line.masked, words)
    return DetailedHypothesis(
        text,
        sum(each.found.candidate.score for each in drafts),
        tuple(index for each in drafts for index in each.found.candidate.ids),
        tuple(score for each in drafts for score in each.token_scores),
        _links(line, words, text, starts) if alignments else (),
        tuple(dict.fromkeys(warning for each in drafts for warning in each.warnings)),
    )


def _cuts(part: Part) -> list[int]:
    """Returns the places of the tags inside a part."""
    tags = part.line.masked.tags
    first, last = (
        bisect.bisect_left(tags, at, key=lambda tag: tag.at) for at in (part.start + 1, part.end)
    )
    return [tag.at for tag in tags[first:last]]


def _needs_links(part: Part) -> bool:
    return bool(part.placeholders or part.terms or part.line.cased.capitals or _cuts(part))


def _repaired(part: Part, text: str, vocabularies: Vocabularies, options: SearchOptions) -> str:
    """Puts right a translation's list mark, its currencies and a quotation that was split."""
    source, target = (each.spelling for each in vocabularies)
    if options.repairs:
        text = repairs.with_own_list_mark(part.text, text)
    if options.steps_in:  # A model also makes up a currency for an amount that is carried.
        for shown in (part.text, part.unmasked(part.text)):
            text = repairs.with_own_currencies(shown, text, source.language, target.language)
    if (number := part.lone_quote) is not None:
        typed = part.line.masked.text[part.line.quotes[number]]
        mark = target.quotes[number % 2] if target.quotes else typed
        text = repairs.with_lone_quote(text, mark, opens=number % 2 == 0)
    return text


def _as_a_clause(words: list[Word], part: Part, target: Vocabulary) -> None:
    """Undoes the capital and the full stop that a model gives to a clause that it reads alone."""
    last, spelling = words[-1].text, target.spelling
    if part.is_continued and _FULL_STOP.fullmatch(last) and not _FULL_STOP.fullmatch(part.text[-1]):
        if not _PUNCTUATION.fullmatch(part.text[-1]):
            del words[-1]
        else:
            words[-1].text = "，" if last == "。" else ","
    first, before = words[0].text, part.line.cased.text[: part.start].rstrip()
    if part.continues and first.istitle() and first != "I" and before[-1] not in ".!?":
        is_in_source = re.search(rf"\b{re.escape(first)}\b", part.text)
        is_name = _OPENS_WITH_A_NAME.match(part.text) or is_in_source
        typed, small = target.encode([first, spelling.lower(first)]).lengths
        if not is_name and small <= typed + 1:  # A German noun would need more tokens.
            words[0].text = spelling.lower(first)


def _restore_capitals(words: list[Word], part: Part, spelling: Spelling) -> None:
    """Writes in capitals from the first to the last word that translates a stretch in capitals."""
    for start, end in part.line.cased.capitals:
        if end <= part.start or part.end <= start:
            continue
        own = np.flatnonzero([_translates(word, start, end) for word in words])
        first = 0 if start <= part.start else own.min(initial=len(words))
        last = len(words) if part.end <= end + 1 else own.max(initial=-1)
        for word in words[first : last + 1]:
            if word.text.isalpha() or not word.is_placeholder:
                word.text = spelling.upper(word.text)


def _translates(word: Word, start: int, end: int) -> bool:
    inside = sum(weight for at, weight in word.weights.items() if start <= at < end)
    return start <= word.link < end or 2 * inside > sum(word.weights.values())


def _typed_gap(line: Line, start: int) -> str:
    """Returns the spaces that the line has before the sentence at this place of its masked text."""
    if line.cased.text[start - 1 : start] != " " or start >= len(line.cased.text):
        return ""
    found = _TYPED_GAP.match(line.text, 0, line.masked.origins[start])
    return found[0] if found else ""


def _links(line: Line, words: list[Word], text: str, starts: list[int]) -> tuple[Link, ...]:
    """Links the words of the line as it was given to those of its translation with the tags."""
    origins, placed = line.masked.origins, zip(words, starts, strict=True)
    linked = [(origins[word.attended], start) for word, start in placed if word.attended != NO_LINK]
    places = spans.as_spans(linked)
    sources = spans.word_numbers(line.text, places)
    targets = spans.word_numbers(text, places[:, ::-1])
    return tuple(dict.fromkeys(zip(sources.tolist(), targets.tolist(), strict=True)))
