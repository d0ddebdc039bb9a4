import collections

import numpy as np

from tfaf.data.batching import Batcher
from tfaf.data.encoded import PairIds, Ragged
from tfaf.data.joining import Examples, with_joined_pairs
from tfaf.text.tokens import END_ID

TAGS = 4, 5


def examples(count=60):
    """Each pair has ids of its own. Its target is its source backwards, and is linked to it."""
    sources, targets, links = [], [], []
    for row in range(count):
        words = list(range(100 * row + 100, 100 * row + 101 + (70 if row == 7 else row % 6)))
        sources.append([TAGS[row % 2], *words, END_ID])
        targets.append([*words[::-1], END_ID])
        own = [(1 + at, len(words) - 1 - at) for at in range(len(words))]
        links.append(np.ravel([*own, (len(words) + 1, len(words))]))
    weights = np.where(np.arange(count) < 10, 2.0, 1.0)
    return Examples(PairIds([Ragged.of(sources), Ragged.of(targets)]), Ragged.of(links), weights)


def test_each_epoch_has_each_pair_as_often_as_its_weight_says_and_joins_others():
    given = examples()
    pairs, _, weights = with_joined_pairs(given, [1] * 60)
    batcher, epochs = Batcher(pairs.lengths, 1, 8, weights=weights), []
    expected = {word: 1 + (word < 1100) for word in given.pairs.sides[1].values if word != END_ID}
    for number in range(3):
        rows = np.concatenate([batch.rows for batch in batcher.epoch(number)])
        words = pairs.sides[1].take(rows)[0]
        assert collections.Counter(words[words != END_ID]) == expected
        assert 35 < len(rows) < 55
        epochs.append(frozenset(rows))
    assert len(set(epochs)) == 3


def test_a_joined_pair_has_one_tag_one_end_and_links_between_the_same_words():
    pairs, links, _ = with_joined_pairs(examples(), [1] * 60)
    assert len(pairs.lengths) > 100 and pairs.lengths[60:].max() <= 60
    for row in range(len(pairs.lengths)):
        source, target = (side[row] for side in pairs.sides)
        assert {TAGS[(word // 100 - 1) % 2] for word in source[1:-1]} == {source[0]}
        assert source[-1] == target[-1] == END_ID and min(source[1:-1]) >= 100
        read, written = links[row].reshape(-1, 2).T
        assert source[read].tolist() == target[written].tolist()
        assert sorted(written) == list(range(len(target)))
