import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import DATA, DEMO, STORED
from tfaf.storage.names import find_model
from tfaf.text.tokens import UNKNOWN_ID
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.text.vocabulary.stored import load_vocabularies
from tfaf.text.vocabulary.trimming import count_ids, ids_to_keep, spelling_ids, trimmed
from tfaf.text.vocabulary.vocabularies import Vocabularies

LINES = [source for source, _ in DEMO["dev"][:40]]


def source_vocabulary(run):
    model = find_model(run)
    return load_vocabularies(model.vocabulary, model.config.text).source


@pytest.mark.parametrize("run", [STORED / "subwords", *(DATA / "format-3").glob("m*")], ids=str)
def test_counted_text_keeps_its_pieces_and_other_text_is_still_spelled(run, tmp_path):
    whole = source_vocabulary(run)
    counts = count_ids(whole, LINES[:1])
    size = len({0, 1, 2, 3, *spelling_ids(whole), *whole.opening, *np.flatnonzero(counts)})
    kept = ids_to_keep(whole, counts, size)
    assert len(kept) == size < len(whole.tokens)
    tokenizers = Tokenizers.of(Vocabularies(*[trimmed(whole, kept)] * 2))
    tokenizers.save(tmp_path / "vocabulary")
    small = load_vocabularies(tmp_path / "vocabulary", find_model(run).config.text).source
    assert kept[small.encode(LINES[:1]).values].tolist() == whole.encode(LINES[:1]).values.tolist()
    assert kept[list(small.opening)].tolist() == list(whole.opening)
    assert len(small.encode(LINES).values) > len(whole.encode(LINES).values)
    for line, in_graph in zip(LINES, tokenizers.source.encode(tf.constant(LINES)), strict=True):
        ids, before = small.encode([line]).values, whole.encode([line]).values
        assert ids.tolist() == in_graph.numpy().tolist()
        assert UNKNOWN_ID in before or small.decode(ids) == whole.decode(before)


def test_a_list_of_words_stays_whole():
    words = source_vocabulary(STORED / "words")
    assert trimmed(words, ids_to_keep(words, count_ids(words, LINES), 5)) is words
