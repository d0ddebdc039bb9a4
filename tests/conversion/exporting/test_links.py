import numpy as np
import pytest
import tensorflow as tf

from tfaf.conversion.exporting.links import (
    most_attended_words,
    word_numbers_of_ids,
    word_numbers_of_text,
)
from tfaf.text.vocabulary.tokenizers import close_and_pad

LINES = ["The zebra  猫在 finds\u00a0(the) key.", "", "Z", "x <s> y"]


@pytest.mark.parametrize("kind", ["words", "subwords"])
def test_each_token_is_given_to_its_word(translators, kind):
    tokenizer, text = translators[kind].tokenizers.source, tf.constant(LINES)
    ids = close_and_pad(tokenizer.encode(text))
    numbers = word_numbers_of_text(tokenizer, text, ids).numpy()
    np.testing.assert_array_equal(word_numbers_of_ids(tokenizer, ids), numbers)
    for line, own_ids, own_numbers in zip(LINES, ids.numpy(), numbers, strict=True):
        words = [own_ids[own_numbers == n].tolist() for n in range(own_numbers.max() + 1)]
        assert words == tokenizer.encode(tf.constant(line.split(), tf.string)).to_list()


def test_the_mark_for_a_space_inside_a_typed_word_starts_no_word(translators):
    tokenizer, text = translators["subwords"].tokenizers.source, tf.constant(["cat\u2581key dog"])
    numbers = word_numbers_of_text(tokenizer, text, close_and_pad(tokenizer.encode(text)))
    assert numbers.numpy().max() == 1


def test_a_word_is_linked_by_the_weight_of_all_its_tokens_and_never_to_the_end():
    weights = [[0.3, 0.3, 0.4, 0], [0, 0, 0.2, 0.8], [0.1, 0, 0.0, 0.9], [0, 0, 0, 1]]
    source = tf.constant([[0, 0, 1, -1], [-1] * 4, [0, 1, 2, -1]])
    target = tf.constant([[0, 1, 1, -1], [0, -1, -1, -1], [0, -1, -1, -1]])
    links = most_attended_words(tf.constant([weights] * 3), source, target)
    assert links.numpy().tolist() == [[0, 1], [-1, -1], [2, -1]]
