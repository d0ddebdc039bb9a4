"""Counts the training pairs that come back exactly from a model that has learnt them perfectly.

python -m benchmarks.round_trip DATA

That model answers a source only if it is prepared as in training, and then with the target as
training prepared it. So whatever differs from the reference is the fault of the text's handling.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

import tfaf
from benchmarks.tasks import LITTLE_DATA
from tfaf.config.search_options import SearchOptions
from tfaf.conversion.exporting.reading import GraphReader
from tfaf.conversion.exporting.repairs import repaired
from tfaf.conversion.exporting.writing import as_typed, write
from tfaf.data.vocabularies import make_vocabularies
from tfaf.text.preparation import Preparation
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.text.vocabulary.vocabularies import Vocabularies
from tfaf.training.planning.languages import with_languages
from tfaf.training.planning.splits import find_training_text
from tfaf.translation.engines.engine import Candidate, Search, Sentence
from tfaf.translation.engines.limits import MAX_TOKENS
from tfaf.translation.engines.lines import encode
from tfaf.translation.parts import NOTHING
from tfaf.translation.pipeline import Pipeline
from tfaf.translation.reading import Reader

Pairs = Sequence[tuple[str, ...]]

_OPTIONS = SearchOptions(beam_size=1, split_sentences=False)  # Training reads each pair whole.


class _PerfectEngine:
    """Answers each line by its number, which is the seed of its first sentence."""

    max_tokens, lanes = MAX_TOKENS, 1

    def __init__(self, vocabularies: Vocabularies, prepared: Pairs) -> None:
        sides = map(encode, vocabularies, zip(*prepared, strict=True))
        self._ids = dict(enumerate(zip(*sides, strict=True)))

    def searcher(self, options: SearchOptions) -> Search:
        return lambda batch: [[self._answer(sentence)] for sentence in batch]

    def _answer(self, sentence: Sentence) -> Candidate:
        source, target = self._ids.get(sentence.seed, ((), ()))
        rows, columns = len(target) - 1, len(sentence.ids) - 1
        if sentence.ids != source:
            return NOTHING._replace(attention=np.zeros((0, columns)))
        distances = np.linspace(0, 1, rows)[:, None] - np.linspace(0, 1, columns)
        diagonal = np.exp(-np.square(distances * min(rows, columns)))
        return Candidate(tuple(target), 0.0, diagonal / diagonal.sum(axis=1, keepdims=True))


def through_python(vocabularies: Vocabularies, pairs: Pairs) -> list[str]:
    """Returns the translation of each source by the pipeline of `tfaf translate`."""
    preparation = Preparation(vocabularies)
    engine = _PerfectEngine(vocabularies, [preparation.pair(pair[0], pair[1]) for pair in pairs])
    reader = Reader(preparation, _OPTIONS, None, None, escaped=False)
    pipeline = Pipeline(engine, vocabularies, reader, _OPTIONS, 64, False, False, False)  # type: ignore[arg-type]
    return [each.hypotheses[0].text for each in pipeline.translate(0, [s for s, _ in pairs])]


class Graph:
    """Reads and writes text with the operations of a SavedModel."""

    def __init__(self, vocabularies: Vocabularies) -> None:
        self._vocabularies = vocabularies
        self._reader = GraphReader(Tokenizers.of(vocabularies), _OPTIONS)
        strings = [tf.TensorSpec([None], tf.string)] * 3
        self._traced = tf.function(self._translate, strings, autograph=False)

    def translate(self, pairs: Pairs) -> list[str]:
        preparation = Preparation(self._vocabularies)
        prepared = zip(*(preparation.pair(pair[0], pair[1]) for pair in pairs), strict=True)
        found = self._traced([source for source, _ in pairs], *map(list, prepared))
        return [each.decode() for each in found.numpy()]

    def _translate(self, lines: tf.Tensor, sources: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        read = self._reader.read(lines)
        sentences, rows = read.sentences, read.sentences.lines
        answers = tf.where(sentences.read == tf.gather(sources, rows), tf.gather(targets, rows), "")
        answers, _ = repaired(sentences, as_typed(read).body, answers, self._vocabularies, _OPTIONS)
        written = write(read, sentences, answers, self._vocabularies.target)
        return tf.strings.unsorted_segment_join(written.text, rows, tf.size(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    for task in (own for each in LITTLE_DATA for own in (each, each.reversed())):
        changes = {f"data.{name}": task.split(data, name) for name in ("train", "dev")}
        config = with_languages(tfaf.load_config("small", changes))
        text = find_training_text(config)
        vocabularies, pairs = make_vocabularies(config, text), list(filter(all, text.pairs()))
        found = through_python(vocabularies, pairs), Graph(vocabularies).translate(pairs)
        references = np.array([target for _, target in pairs], object)
        python, graph = (np.mean(references == np.array(each, object)) for each in found)
        print(f"{task}: {python:.2%} of {len(pairs):,} pairs, and {graph:.2%} in a SavedModel")


if __name__ == "__main__":
    main()
