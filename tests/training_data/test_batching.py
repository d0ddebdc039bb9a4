import numpy as np
import pytest

from tests.helpers import write_lines
from tfaf import UserError
from tfaf.config.data import Split
from tfaf.data.batching import Batcher
from tfaf.data.encoded import EncodedCorpus, PairCounts, encode_corpus
from tfaf.data.parallel import ParallelText
from tfaf.text.preparation import Preparation
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.text.vocabulary.tokenizers import WhitespaceTokenizer

GENERATOR = np.random.default_rng(0)
SOURCES = GENERATOR.poisson(14, 6007) + 2
LENGTHS = np.stack([SOURCES, SOURCES + GENERATOR.integers(0, 4, len(SOURCES))], axis=1)


def order(plan):
    return np.concatenate([batch.rows for batch in plan]).tolist()


@pytest.mark.parametrize("shapes", [None, 8])
@pytest.mark.parametrize("tokens", [None, 600])
def test_an_epoch_has_each_pair_once_with_little_padding(tokens, shapes):
    plan = Batcher(LENGTHS, 1, 50, tokens, shapes).epoch(0)
    assert sorted(order(plan)) == list(range(len(LENGTHS)))
    for rows, (count, source, target) in plan:
        assert len(rows) <= count
        assert np.all(LENGTHS[rows] <= [source, target])
        assert count * target <= tokens if tokens else count <= 50
    padded = sum(count * (source + target) for _, (count, source, target) in plan)
    assert padded / LENGTHS.sum() < (1.2 if shapes else 1.05)
    assert shapes is None or len({batch.shape for batch in plan}) <= shapes


def test_the_order_is_a_function_of_seed_and_epoch():
    used = Batcher(LENGTHS, 1, 50)
    first, second = order(used.epoch(0)), order(used.epoch(1))
    assert second == order(Batcher(LENGTHS, 1, 50).epoch(1))
    assert first != second
    assert first != order(Batcher(LENGTHS, 2, 50).epoch(0))


def test_empty_and_long_pairs_are_dropped_as_pairs_and_counted(tmp_path):
    rows = ["a\tb b", "\ta", "a a a a\tb", "b\t ", "b z a\ta"]
    text = ParallelText(Split(tsv=write_lines(tmp_path / "pairs", rows)))
    tokenizers = Tokenizers(*[WhitespaceTokenizer(["a", "b"])] * 2)
    encode_corpus(text, Preparation(tokenizers.vocabularies), 3, tmp_path / "ids")
    corpus = EncodedCorpus(tmp_path / "ids")
    assert corpus.counts == PairCounts(kept=2, empty=2, too_long=1)
    source, target = corpus.padded([1, 0], (3, 4, 3))
    assert source.tolist() == [[5, 1, 4, 3], [4, 3, 0, 0], [0, 0, 0, 0]]
    assert target.tolist() == [[4, 3, 0], [5, 5, 3], [0, 0, 0]]
    assert corpus.id_counts(1, 6).tolist() == [0, 0, 0, 2, 1, 2]
    with pytest.raises(UserError, match=r"raise data\.max_length"):
        encode_corpus(text, Preparation(tokenizers.vocabularies), 1, tmp_path / "none")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ids", "pairs"]


def test_only_the_last_bucket_has_a_batch_that_is_not_full():
    lengths = np.random.default_rng(0).integers(2, 40, (1003, 2))
    plan = Batcher(lengths, 0, 10, max_shapes=8).epoch(0)
    assert sorted(len(batch.rows) for batch in plan)[:2] == [3, 10]
