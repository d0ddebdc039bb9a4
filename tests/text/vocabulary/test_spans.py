import numpy as np
import pytest

from tfaf.text.vocabulary.spans import (
    TokenAttention,
    as_spans,
    spans_of_ids,
    spans_of_text,
    word_numbers,
)


@pytest.mark.parametrize("kind", ["words", "subwords"])
@pytest.mark.parametrize("line", ["The zebra 猫在 finds (the) kéy.", "", "Z", "x <s> y"])
def test_each_token_is_given_to_its_word(translators, kind, line):
    vocabulary = translators[kind].tokenizers.source.vocabulary
    ids = vocabulary.encode([line]).values.tolist()
    expected = np.repeat(range(len(line.split())), vocabulary.encode(line.split()).lengths)
    for spans in (spans_of_text(vocabulary, line), spans_of_ids(vocabulary, ids, line)):
        assert word_numbers(line, spans).tolist() == expected.tolist()


def test_a_token_shares_its_weight_among_the_words_that_it_overlaps():
    tokens, words = as_spans([(0, 2), (2, 5)]), as_spans([(0, 4), (4, 5)])
    attention = TokenAttention(np.array([[0.2, 0.8], [0.0, 1.0]]), tokens, tokens)
    np.testing.assert_allclose(attention.between(words, as_spans([(0, 5)])), [[1.1, 0.9]])
