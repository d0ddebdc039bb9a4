import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import DEMO
from tests.translation.scripted import SUBWORDS
from tfaf.data.encoded import pad
from tfaf.data.sampling import SubwordSampler
from tfaf.text.tokens import MASKED_SCORE
from tfaf.translation.engines.lines import encode

SIDES = list(zip(*DEMO["train"][:8], strict=True))


def spelt(vocabulary, ids):
    return "".join(vocabulary.tokens[index] for index in ids if index)


def sampled(rate, source, target, links, keeps_shape=False):
    batch = {"source_ids": source, "target_ids": target, "links": links}
    batch = {name: tf.constant(each) for name, each in batch.items()}
    split = SubwordSampler(SUBWORDS, rate).sample(batch, [0, 1], keeps_shape)
    return [split[name].numpy() for name in batch]


@pytest.mark.parametrize("keeps_shape", [False, True])
def test_the_text_stays_and_each_half_gets_the_scores_of_its_subword(keeps_shape):
    rows = [encode(*each) for each in zip(SUBWORDS, SIDES, strict=True)]
    ids = [pad(side, 9, max(map(len, side)) + 1 + 5 * keeps_shape) for side in rows]
    scores = (1000 * ids[1][:, None, :, None] + ids[0][:, None, None]).astype(np.float32)
    *split, moved = sampled(0.5, *ids, scores, keeps_shape)
    for vocabulary, old, new in zip(SUBWORDS, ids, split, strict=True):
        assert [spelt(vocabulary, row) for row in new] == [spelt(vocabulary, row) for row in old]
        assert np.count_nonzero(new) > np.count_nonzero(old)
        assert (new.shape == old.shape) == keeps_shape
    for row, _, target, source in np.argwhere(split[1][:, None, :, None] * split[0][:, None, None]):
        wholes = reversed(divmod(int(moved[row, 0, target, source]), 1000))
        halves = split[0][row, source], split[1][row, target]
        for vocabulary, half, whole in zip(SUBWORDS, halves, wholes, strict=True):
            assert vocabulary.tokens[half] in vocabulary.tokens[whole]


def test_padding_gets_no_share_of_the_first_words_links():
    rows = [encode(*each) for each in zip(SUBWORDS, SIDES, strict=True)]
    source, target = (pad(side, 8, max(map(len, side)) + 3) for side in rows)
    links = np.full((8, 1, target.shape[1], source.shape[1]), MASKED_SCORE, np.float32)
    links[..., 0] = 0
    source, _, links = sampled(0.2, source, target, links)
    assert (source == 0).any()
    assert not (np.exp(links) * (source == 0)[:, None, None]).any()
