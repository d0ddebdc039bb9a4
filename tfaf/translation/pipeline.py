"""The way of a window of lines: read, searched, checked, repaired, and put together again."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfaf.config.search_options import REPAIR_BEAM, SearchOptions
from tfaf.errors import UserError
from tfaf.text.markup.glossary import Term, missing_terms, with_target_terms
from tfaf.text.tokens import UNKNOWN_ID
from tfaf.text.vocabulary.vocabularies import Vocabularies, WordVocabulary, fold_case
from tfaf.translation.check import Faults, check
from tfaf.translation.clauses import forced_cut, middle_cut
from tfaf.translation.engines.engine import Candidate, Engine, Pair, Sentence
from tfaf.translation.engines.limits import LONGEST_SENTENCE, BatchLimit, max_source_tokens
from tfaf.translation.engines.lines import (
    checked_text,
    encode,
    for_each_pair,
    in_batches,
    why_too_many_characters,
    why_too_many_tokens,
)
from tfaf.translation.engines.results import DetailedHypothesis, LineResult, LineWarning
from tfaf.translation.line_warnings import copied_words, warnings_of
from tfaf.translation.parts import NOTHING, Line, Part, Translation
from tfaf.translation.plurals import translate_plurals
from tfaf.translation.reading import Reader
from tfaf.translation.writing import Draft, best_choices, draft, joined, words_of

_HALVINGS = 3  # A sentence that fails the check is cut into at most eight clauses.


@dataclass(frozen=True)
class Pipeline:
    """Holds the arguments of one call of `Translator.search_in_detail`."""

    engine: Engine
    vocabularies: Vocabularies
    reader: Reader
    options: SearchOptions
    batch_size: int
    token_scores: bool
    alignments: bool
    flag_long_lines: bool

    def translate(self, first: int, texts: list[str]) -> list[LineResult]:
        """Translates a window of lines. `first` is the number of its first line."""
        results = self._translated(first, texts)
        if self.options.repairs and self.options.protect and self.vocabularies.source.names:
            self._carry_lost_numbers(first, texts, results)
        return results

    def _carry_lost_numbers(self, first: int, texts: list[str], results: list[LineResult]) -> None:
        """Translates a line that has lost a number again, with all its long numbers as marks."""
        if not (
            rows := [row for row, each in enumerate(results) if _warns(each, "changed_number")]
        ):
            return
        preparation = dataclasses.replace(self.reader.preparation, carries_all_numbers=True)
        reader = dataclasses.replace(self.reader, preparation=preparation)
        again = dataclasses.replace(self, reader=reader, flag_long_lines=True)
        for row, result in zip(
            rows, again._translated(first, [texts[row] for row in rows]), strict=True
        ):
            if result.hypotheses and not _warns(result, "changed_number", "empty"):
                results[row] = result

    def _translated(self, first: int, texts: list[str]) -> list[LineResult]:
        lines = [self._read(*each) for each in enumerate(checked_text(texts, first), first)]
        self._encode([part for line in lines for part in line.parts])
        for number, line in enumerate(lines, first):
            self._fit_to_limits(line)
            if line.error and not self.flag_long_lines:
                raise UserError(f"line {number} is {line.error}")
        parts = [part for line in lines for part in line.parts]
        self._search(parts)
        if self.options.repairs:
            self._search_with_acronyms(parts)
            self._repair(lines)
            parts = [part for line in lines for part in line.parts]
        self._search_with_terms(parts)
        translate_plurals(parts, lambda messages: self._best_texts(first, messages))
        drafts = iter(self._drafts(parts))
        return [self._result(line, [next(drafts) for _ in line.parts]) for line in lines]

    def _read(self, number: int, text: str) -> Line:
        error = why_too_many_characters(text)
        line = self.reader.line("" if error else text, seed=number)
        line.error = error
        return line

    def _encode(self, parts: Sequence[Part]) -> None:
        rows = encode(self.vocabularies.source, [part.read for part in parts])
        for part, ids in zip(parts, rows, strict=True):
            part.source = Sentence(ids, seed=part.line.seed + (part.start << 40))

    def _fit_to_limits(self, line: Line) -> None:
        """Cuts a line's long sentences into clauses, or refuses it if it may not be split."""
        beam_size, most = self.options.beam_size, self.engine.max_tokens
        if self.options.split_sentences:
            limit = min(LONGEST_SENTENCE, most, max_source_tokens(beam_size))
            line.parts = [clause for part in line.parts for clause in self._cut_to(limit, part)]
        for part in line.parts:
            line.error = line.error or why_too_many_tokens(part.source.ids, beam_size, most)
        if line.error:
            line.parts = []

    def _cut_to(self, limit: int, part: Part) -> list[Part]:
        if len(part.source.ids) - 1 <= limit:
            return [part]
        halves = self._halves(part, forced_cut(part.text, self.reader.spelling))
        return [clause for half in halves for clause in self._cut_to(limit, half)] or [part]

    def _halves(self, part: Part, cut: int | None) -> list[Part]:
        """Returns the parts before and after a place in the part's text, with their ids."""
        if cut is None:
            return []
        first = self.reader.part(part.line, part.start, part.start + len(part.text[:cut].rstrip()))
        second = self.reader.part(part.line, part.start + cut, part.end)
        first.continues, first.is_continued = part.continues, True
        second.continues, second.is_continued = True, part.is_continued
        self._encode([first, second])
        return [first, second]

    def _search(self, parts: Sequence[Part]) -> None:
        """Gives each part its translations, best first."""
        if not (parts := [part for part in parts if len(part.source.ids) > 1]):
            return
        sources = [part.source for part in parts]
        lengths, beam_size = [len(source.ids) for source in sources], self.options.beam_size
        limit = BatchLimit.for_search(self.batch_size, beam_size)
        limit = limit.spread(self.engine.lanes, sum(lengths), beam_size)
        found = in_batches(self.engine.searcher(self.options), sources, lengths, limit)
        for part, candidates in zip(parts, found, strict=True):
            best = candidates[: self.options.n_best]
            part.found = [Translation(self._text(part, each), each) for each in best]

    def _text(self, part: Part, candidate: Candidate) -> str:
        source, target = self.vocabularies
        ids = candidate.ids[:-1]
        if not (self.options.replace_unknown and isinstance(target, WordVocabulary)):
            return target.decode(ids)
        read = next(iter(fold_case([part.read], source.lowercase))).split()
        attended = (read[place] for place in np.argmax(candidate.attention, axis=1))
        pairs = zip(ids, attended, strict=True)
        return " ".join(
            word if index == UNKNOWN_ID else target.tokens[index] for index, word in pairs
        )

    def _faults(self, part: Part, found: Translation | None = None) -> Faults:
        """Checks one of the part's translations, by default the first."""
        found = found or part.found[0]
        if found.faults is None:
            texts = part.read, part.source, found.text, found.candidate
            found.faults = check(self.vocabularies, *texts, self.options.max_output_length)
        return found.faults

    def _can_be_repaired(self, part: Part) -> bool:
        """Tells whether a part has faults. One ended by the user's limit must not grow past it."""
        faults = self._faults(part)
        return faults.size > 0 and not (faults.cut_off and self.options.max_output_length)

    def _repair(self, lines: Sequence[Line]) -> None:
        """Translates the parts that fail the check again, by beam search and in clauses."""
        parts = [part for line in lines for part in line.parts]
        repairer = self
        if self.options.beam_size == 1:
            wider = self.options.model_copy(update={"beam_size": REPAIR_BEAM})
            repairer = dataclasses.replace(self, options=wider)
            repairer._search_again(parts)
        repaired = iter(repairer._repaired(parts, _HALVINGS))
        for line in lines:
            line.parts = [clause for _ in line.parts for clause in next(repaired)]

    def _search_again(self, parts: Sequence[Part]) -> None:
        """Replaces a translation that fails the check by a new one, if that passes."""
        # A model that wrote no word does not know the source, and a beam would only make one up.
        failed = [e for e in parts if self._can_be_repaired(e) and e.found[0].has_letters]
        again = [dataclasses.replace(part) for part in failed]
        self._search(again)
        for part, second in zip(failed, again, strict=True):
            if not self._faults(second).size and second.found[0].has_letters:
                part.found = second.found

    def _repaired(self, parts: Sequence[Part], halvings: int) -> list[list[Part]]:
        """Returns each part by itself, or else its clauses if the check likes them better."""
        halves = {
            row: self._halves(part, self._cut_between_terms(part))
            for row, part in enumerate(parts)
            if halvings and self._can_be_repaired(part)
            # Rewards have already weighed what is left out and what is made up.
            if not self.options.rewards or self._faults(part).loops
        }
        chosen = [[part] for part in parts]
        if tried := [half for pair in halves.values() for half in pair]:
            self._search(tried)
            repaired = iter(self._repaired(tried, halvings - 1))
            for row, pair in halves.items():
                clauses = [clause for _ in pair for clause in next(repaired)]
                if clauses and self._is_better(clauses, parts[row]):
                    chosen[row] = clauses
        return chosen

    def _cut_between_terms(self, part: Part) -> int | None:
        terms = [range(term.start + 1, term.end) for term in part.terms]
        return middle_cut(part.text, self.reader.spelling, avoided=terms)

    def _is_better(self, clauses: list[Part], whole: Part) -> bool:
        """Tells whether clauses beat the whole. Short ones pass easily, so length must agree."""
        growth = sum(len(each.found[0].text) for each in clauses) / max(len(whole.found[0].text), 1)
        faults = self._faults(whole)
        only_left_out = faults.size == faults.left_out.size
        own = [self._faults(each) for each in clauses]
        if not all(each.found[0].has_letters for each in clauses):
            return False
        if sum(each.left_out.size for each in own) > faults.left_out.size and not faults.loops:
            return False
        return sum(each.size for each in own) < faults.size and (growth > 1 or not only_left_out)

    def _search_with_acronyms(self, parts: Sequence[Part]) -> None:
        """Reads words in capitals as acronyms too, and keeps what the model is more sure of."""
        readings = ((e, e.reading_of(e.line.cased.with_acronyms)) for e in parts if e.read)
        pairs = [(e, dataclasses.replace(e, read=read)) for e, read in readings if read != e.read]
        for first, second in self._searched(pairs):
            if _mean_score(second) > _mean_score(first):
                vars(first).update(vars(second))

    def _search_with_terms(self, parts: Sequence[Part]) -> None:
        """Translates a part that lacks a term again, with the term's translation in its source."""
        pairs = []
        for part in parts:
            if missing := self._missing_terms(part):
                text, places = with_target_terms(part.read, missing)
                forced = dataclasses.replace(part, read=text, places=places, forced=missing)
                pairs.append((part, forced))
        for first, second in self._searched(pairs):
            if len(self._missing_terms(second)) < len(second.forced):
                vars(first).update(vars(second))

    def _searched(self, pairs: list[tuple[Part, Part]]) -> list[tuple[Part, Part]]:
        """Searches each pair's second reading of a part, and returns those within the limits."""
        self._encode([second for _, second in pairs])
        limits = self.options.beam_size, self.engine.max_tokens
        pairs = [pair for pair in pairs if not why_too_many_tokens(pair[1].source.ids, *limits)]
        self._search([second for _, second in pairs])
        return pairs

    def _missing_terms(self, part: Part) -> list[Term]:
        if not (part.terms and part.read):
            return []
        words = words_of(part, part.found[0], self.vocabularies)
        return missing_terms(words, part.terms, part.start, self.vocabularies.target.spelling)

    def _best_texts(self, first: int, texts: list[str]) -> list[str]:
        results = dataclasses.replace(self, flag_long_lines=True).translate(first, texts)
        return [each.hypotheses[0].text if each.hypotheses else "" for each in results]

    def _drafts(self, parts: Sequence[Part]) -> list[list[Draft]]:
        """Returns the drafts of each part's translations."""
        drafts = [self._draft(part, found) for part in parts for found in part.found]
        if self.token_scores:
            pairs = [Pair(e.part.source.ids, e.found.candidate.ids) for e in drafts if e.part.read]
            scored = for_each_pair(self.engine.scorer(), pairs, self.batch_size, self.engine.lanes)
            scores = (each.token_scores for each in scored)
            drafts = [
                e._replace(token_scores=next(scores) if e.part.read else (0.0,)) for e in drafts
            ]
        remaining = iter(drafts)
        return [[next(remaining) for _ in part.found] for part in parts]

    def _draft(self, part: Part, found: Translation) -> Draft:
        own = draft(part, found, self.vocabularies, self.options, self.alignments)
        warnings: list[LineWarning] = []
        if part.read and not any(warning.kind == "empty" for warning in own.warnings):
            warnings += warnings_of(part, found, self._faults(part, found), self.vocabularies)
        if (alphabet := self.reader.preparation.alphabet) and part.known is None:
            warnings += copied_words(part, alphabet)
        return own._replace(warnings=warnings + own.warnings)

    def _result(self, line: Line, drafts: list[list[Draft]]) -> LineResult:
        if line.error:
            return LineResult([], line.error)
        if line.known is not None:
            scores = (0.0,) if self.token_scores else ()
            hypotheses = [DetailedHypothesis(line.known, 0.0, NOTHING.ids, scores)]
        else:
            choices = best_choices([part.found for part in line.parts], self.options)
            chosen = ([own[n] for own, n in zip(drafts, each, strict=True)] for each in choices)
            target = self.vocabularies.target
            hypotheses = [joined(line, each, target, self.alignments) for each in chosen]
        if self.options.sample:  # Each draw of a line that needs no model is the same.
            hypotheses *= self.options.n_best // len(hypotheses)
        return LineResult(hypotheses)


def _mean_score(part: Part) -> float:
    best = part.found[0].candidate
    return best.score / len(best.ids)


def _warns(result: LineResult, *kinds: str) -> bool:
    warnings = result.hypotheses[0].warnings if result.hypotheses else ()
    return any(each.kind in kinds for each in warnings)
