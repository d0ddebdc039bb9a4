"""What a SavedModel serves. docs/serving.md describes the inputs and outputs."""

import tensorflow as tf

from tfaf.config.search_options import SearchOptions
from tfaf.conversion.exporting import repairs
from tfaf.conversion.exporting.carrying import BREAK_SIGN
from tfaf.conversion.exporting.check import has_bad_text
from tfaf.conversion.exporting.reading import GraphReader, Read, Sentences
from tfaf.conversion.exporting.searching import Searched, search_readings, widened
from tfaf.conversion.exporting.strings import contains, count
from tfaf.conversion.exporting.writing import Written, as_typed, write
from tfaf.text.markup.patterns import ICU_CHOICE
from tfaf.text.readers.lines import MAX_LINE_CHARACTERS
from tfaf.text.tokens import PAD_ID
from tfaf.translation.engines.graph import TextGraph
from tfaf.translation.engines.limits import max_source_tokens

DEFAULT, DETAILED = "serving_default", "detailed"
_TEXT = tf.TensorSpec([None], tf.string, name="text")
_LIMITS = tf.TensorSpec([None], tf.int32, name="max_output_length")
_SPACES = r"[\s\pZ]+"


class Signatures:
    """Builds both signatures on one function, so that the search is traced and stored once."""

    def __init__(self, graph: TextGraph, options: SearchOptions) -> None:
        self._graph, self._options = graph, options
        self._reader = GraphReader(graph.tokenizers, options)
        self.names = self._reader.names
        self._shared = tf.function(self._translate, [_TEXT, _LIMITS], autograph=False)
        self.functions = {
            DEFAULT: tf.function(self._best, [_TEXT], autograph=False),
            DETAILED: tf.function(self._detailed, [_TEXT, _LIMITS], autograph=False),
        }

    def _best(self, text: tf.Tensor) -> dict[str, tf.Tensor]:
        found = self._shared(text, tf.zeros(tf.shape(text), tf.int32))
        first = tf.where(found["error"] != "")[:1, 0]
        message = tf.strings.reduce_join(tf.gather(found["error"], first)) + ": text at index"
        names = {"translation": "translations", "score": "scores", "flagged": "flagged"}
        with tf.control_dependencies([tf.debugging.Assert(tf.size(first) == 0, [message, first])]):
            return {name: found[detailed][:, 0] for name, detailed in names.items()}

    def _detailed(self, text: tf.Tensor, max_output_length: tf.Tensor) -> dict[str, tf.Tensor]:
        found = dict(self._shared(text, tf.broadcast_to(max_output_length, tf.shape(text))))
        if most := self._options.max_output_length:
            # Serving joins the outputs of a batch that it has split, so their shapes must agree.
            for name in ("tokens", "token_scores"):
                found[name] = widened(found[name], most + 1)[..., : most + 1]
        target = self._graph.tokenizers.target
        names = ["" if index == PAD_ID else target.token(index) for index in range(target.size)]
        return found | {"tokens": tf.gather(names, found["tokens"])}

    def _translate(self, text: tf.Tensor, limits: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns the outputs of the detailed signature, with ids in place of tokens."""
        is_huge = tf.strings.length(text, "UTF8_CHAR") > MAX_LINE_CHARACTERS
        read = self._reader.read(tf.where(is_huge, "", text))
        lines, rows = tf.size(text), read.sentences.lines
        tokens = self._graph.tokenizers.source.encode(read.sentences.read)
        most_tokens = max_source_tokens(self._options.beam_size)
        is_long = _any_by_row(tokens.row_lengths() > most_tokens, rows, lines)
        message = "longer than {} {}, so split it into sentences".format
        errors = tf.where(is_long, message(most_tokens, "tokens"), "")
        errors = tf.where(is_huge, message(MAX_LINE_CHARACTERS, "characters"), errors)

        tokens = tf.ragged.boolean_mask(
            tokens, tf.ones_like(tokens, tf.bool) & ~tf.gather(is_long, rows)[:, None]
        )
        if most := self._options.max_output_length:
            limits = tf.where(limits > 0, tf.minimum(limits, most), most)
        limits = tf.gather(limits, rows)
        found = search_readings(self._graph, self._options, read.sentences, tokens, limits)
        found_counts = tf.math.count_nonzero(tf.math.is_finite(found.scores), 1, dtype=tf.int32)
        counts = tf.math.unsorted_segment_max(tf.maximum(found_counts, 1), rows, lines)
        counts = tf.where(errors == "", counts, 0)
        exists = tf.sequence_mask(counts, self._options.n_best)
        # JSON, in which Serving's REST API answers, has no infinity.
        blanks = {"translations": "", "scores": tf.float32.min, "flagged": False, "alignments": ""}
        outputs = {"error": errors, "count": counts}
        for name, values in self._hypotheses(read, found, lines).items():
            if name in blanks:
                outputs[name] = tf.where(exists, values, blanks[name])
            else:
                outputs[name] = tf.where(exists[..., None], values, tf.zeros_like(values))
        return outputs

    def _hypotheses(self, read: Read, found: Searched, lines: tf.Tensor) -> dict[str, tf.Tensor]:
        """Joins each line's sentences. Its hypothesis `k` has hypothesis `k` of every sentence."""
        n = self._options.n_best
        ranks = tf.where(tf.math.is_finite(found.scores), tf.range(n), 0)
        found = Searched(*(_rank_by_rank(tf.gather(part, ranks, batch_dims=1)) for part in found))
        sentences = Sentences(*(tf.tile(part, [n]) for part in read.sentences))
        rows = sentences.lines + tf.repeat(tf.range(n) * lines, tf.size(read.sentences.lines))
        sentences = sentences._replace(lines=rows)

        vocabularies = self._graph.tokenizers.vocabularies
        typed = Written(*(tf.tile(part, [n]) for part in as_typed(read)))
        text, fails = repairs.repaired(
            sentences, typed.body, found.text, vocabularies, self._options
        )
        written = write(read, sentences, text, vocabularies.target)
        fails |= found.fails | written.lost_a_mark
        fails |= has_bad_text(sentences.read, found.text, vocabularies)
        links = _pharaoh(found.links, rows, (typed, sentences.read), (written, found.text))
        fails |= contains(typed.text, ICU_CHOICE)  # The messages inside are not translated.
        tokens = tf.where((found.ids != PAD_ID) & (sentences.head != BREAK_SIGN)[:, None])
        token_rows, size = tf.gather(rows, tokens[:, 0]), n * lines
        joined = {
            "translations": tf.strings.unsorted_segment_join(written.text, rows, size),
            "scores": tf.math.unsorted_segment_sum(found.scores, rows, size),
            "flagged": _any_by_row(fails, rows, size),
            "alignments": tf.strings.strip(tf.strings.unsorted_segment_join(links, rows, size)),
            "tokens": _padded(tf.gather_nd(found.ids, tokens), token_rows, size),
            "token_scores": _padded(tf.gather_nd(found.token_scores, tokens), token_rows, size),
        }
        by_line = tf.range(lines)[:, None] + tf.range(n) * lines
        return {name: tf.gather(values, by_line) for name, values in joined.items()}


def _rank_by_rank(values: tf.Tensor) -> tf.Tensor:
    """Turns `[sentences, count, ...]` into `[count * sentences, ...]`."""
    sentences, ranks, *rest = tf.unstack(tf.shape(values))
    swapped = tf.transpose(values, [1, 0, *range(2, values.shape.rank)])
    return tf.reshape(swapped, [ranks * sentences, *rest])


def _any_by_row(flags: tf.Tensor, rows: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(tf.cast(flags, tf.int32), rows, size) > 0


def _padded(values: tf.Tensor, rows: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.RaggedTensor.from_value_rowids(values, rows, size, validate=False).to_tensor()


def _pharaoh(links: tf.Tensor, rows: tf.Tensor, *sides: tuple[Written, tf.Tensor]) -> tf.Tensor:
    """Writes each sentence's links with its words' numbers in the whole line.

    Each side is the sentence as it is typed or written, and as the model has it. A sentence has no
    links if its placeholders change the number of its words.
    """
    is_exact, first_words = True, []
    first_pieces = tf.searchsorted(rows, rows)
    for whole, modelled in sides:
        before = tf.cumsum(count(whole.text, _SPACES), exclusive=True)
        first_words.append(before - tf.gather(before, first_pieces) + count(whole.head, _SPACES))
        is_exact &= count(whole.body, _SPACES) == count(modelled, _SPACES)
    sources = tf.strings.as_string(first_words[0][:, None] + links - 1)
    targets = tf.strings.as_string(first_words[1][:, None] + tf.range(tf.shape(links)[1]))
    each = tf.where((links > 0) & is_exact[:, None], sources + "-" + targets + " ", "")  # type: ignore[index]
    return tf.strings.reduce_join(each, axis=1)
