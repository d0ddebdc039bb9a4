"""A SavedModel's work around the search, with a model whose answers are given."""

import tensorflow as tf

from tfaf.config.search_options import SearchOptions
from tfaf.conversion.exporting.reading import GraphReader
from tfaf.conversion.exporting.repairs import repaired
from tfaf.conversion.exporting.writing import as_typed, write
from tfaf.text.readers.languages import Languages
from tfaf.text.vocabulary.pair import Tokenizers

TEXT = tf.TensorSpec([None], tf.string)


class ScriptedGraph:
    def __init__(self, vocabularies, languages=("en", "fr"), **options):
        self._vocabularies = vocabularies.in_languages(Languages(*languages))
        self._options = SearchOptions(beam_size=1, **options)
        self._reader = GraphReader(Tokenizers.of(self._vocabularies), self._options)
        self.read = tf.function(self._reader.read, [TEXT], autograph=False)
        self._write = tf.function(self._written, [TEXT, TEXT], autograph=False)

    def translate(self, line, answer=lambda source: source):
        """Returns a line's translation, what the model read, and whether a mark was amiss.

        `answer` is a function of a sentence, one text for all sentences, or a list of one for each.
        """
        asked = [each.decode() for each in self.read([line]).sentences.read.numpy()]
        if isinstance(answer, list):
            answers = answer
        else:
            answers = [
                each and (answer if isinstance(answer, str) else answer(each)) for each in asked
            ]
        text, flagged = self._write([line], tf.constant(answers, tf.string))
        return text.numpy().decode(), list(filter(None, asked)), flagged.numpy()

    def _written(self, lines, answers):
        read, vocabularies = self._reader.read(lines), self._vocabularies
        typed = as_typed(read).body
        answers, had_strays = repaired(read.sentences, typed, answers, vocabularies, self._options)
        written = write(read, read.sentences, answers, vocabularies.target)
        return tf.strings.reduce_join(written.text), tf.reduce_any(had_strays | written.lost_a_mark)
