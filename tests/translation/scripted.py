"""A translator whose every word and weight is known."""

import re

import numpy as np

from tests.helpers import STORED
from tfaf import Translator, load_config
from tfaf.config import override
from tfaf.text.tokens import END_ID
from tfaf.text.vocabulary.spans import spans_of_ids, spans_of_text, word_numbers
from tfaf.text.vocabulary.stored import load_vocabularies
from tfaf.text.vocabulary.vocabularies import SubwordVocabulary, Vocabularies, parse_model
from tfaf.translation.engines.engine import Candidate, Scored

CONFIG = load_config("demo")


def _with_letters(vocabulary, letters):
    model = parse_model(vocabulary.model)
    for letter in sorted(set(letters) - set(vocabulary.tokens)):
        model.pieces.add(piece=letter, score=-20)
    return SubwordVocabulary(model.SerializeToString())


_LETTERS = [*map(chr, range(33, 127)), *"éèêàç猫好。£«»"]
SUBWORDS = Vocabularies(
    *(
        _with_letters(each, _LETTERS)
        for each in load_vocabularies(STORED / "subwords" / "vocabulary", CONFIG.text)
    )
)


class Scripted(Translator):
    """`answer` gives a source's translation, or a list of its beams.

    In a translation, `word/2` attends to source word 2, and `word/-` to nothing. Without such
    numbers the attention is diagonal.
    """

    max_tokens, batch_size, lanes = 500, 64, 1

    def __init__(self, answer, vocabularies=SUBWORDS, languages=(None, "fr")):
        keys = "text.source_language", "text.target_language"
        super().__init__(
            self, vocabularies, override(CONFIG, dict(zip(keys, languages, strict=True)))
        )
        self._answer = answer if callable(answer) else answer.__getitem__
        self.asked = []

    def score_of(self, answer):
        return -1.0

    def searcher(self, options):
        return lambda batch: [
            self._candidates(each.ids)[: max(options.beam_size, options.n_best)] for each in batch
        ]

    def scorer(self):
        return lambda pairs: [Scored((-1 / len(ids),) * len(ids), 0.0) for _, ids in pairs]

    def _candidates(self, source_ids):
        source = self.vocabularies.source.decode(source_ids[:-1])
        self.asked.append(source)
        answers = self._answer(source)
        beams = [answers] if isinstance(answers, str) else answers
        return [
            self._candidate(source, source_ids, each, self.score_of(each) - n)
            for n, each in enumerate(beams)
        ]

    def _candidate(self, source, source_ids, answer, score):
        text = re.sub(r"/(\d+|-)", "", answer)
        ids = self.vocabularies.target.encode([text]).values.tolist()
        weights = self._attention(source, len(source_ids) - 1, answer, text, ids)
        return Candidate((*ids, END_ID), score, weights)

    def _attention(self, source, width, answer, text, ids):
        read, written = self.vocabularies
        links = [-1 if each == "-" else int(each) for each in re.findall(r"/(\d+|-)", answer)]
        columns = word_numbers(source, spans_of_text(read, source))
        if not links or len(columns) != width:
            places = np.linspace(0, 1, len(ids))[:, None] - np.linspace(0, 1, width)
            weights = np.exp(-np.square(places * min(width, len(ids))))
            return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
        rows = np.array(links)[word_numbers(text, spans_of_ids(written, ids, text))]
        weights = (rows[:, None] == columns) + 0.001
        return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)


def best(translator, line, **options):
    return next(translator.search_in_detail([line], **options)).hypotheses[0]


def kinds(hypothesis):
    return [warning.kind for warning in hypothesis.warnings]
