"""A frozen teacher's attention for every training pair, computed once.

It is stored without padding as float16 log-probabilities, which keep about three digits of a
weight however small it is.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfaf.files import written_aside
from tfaf.layers.attention import MASKED_SCORE
from tfaf.models.methods import reference_scores
from tfaf.models.seq2seq import PAIR_SPECS, Seq2Seq
from tfaf.text.batching import Batcher, PlannedBatch
from tfaf.text.encoded import EncodedCorpus, RaggedFile

_LOWEST = float(np.finfo(np.float16).min)


def write_attention_cache(teacher: Seq2Seq, corpus: EncodedCorpus, path: Path) -> None:
    compute = tf.function(
        lambda *ids: tf.maximum(tf.nn.log_softmax(reference_scores(teacher, *ids)), _LOWEST),
        PAIR_SPECS,
        autograph=False,
    )
    offsets = 2 * np.concatenate([[0], np.cumsum(corpus.lengths.prod(axis=1), dtype=np.int64)])
    plan = Batcher(corpus.lengths, seed=0, batch_size=1, batch_tokens=4096).epoch(0)
    # Plain writes, since a full disk under a memory map would kill the process.
    with written_aside(path) as aside, aside.open("wb") as file:
        for batch in tqdm(plan, "caching attention", leave=False, disable=None):
            blocks = compute(*corpus.padded(*batch)).numpy().astype(np.float16)
            for row, block in zip(batch.rows, blocks, strict=False):
                source, target = corpus.lengths[row]
                file.seek(offsets[row])
                file.write(block[:target, :source].tobytes())


class AttentionCache:
    def __init__(self, corpus: EncodedCorpus, path: Path) -> None:
        self._lengths = corpus.lengths
        self._blocks = RaggedFile(path, np.float16, corpus.lengths.prod(axis=1))

    def padded(self, batch: PlannedBatch) -> np.ndarray:
        """Scores `[batch, target, source]`."""
        rows, sources, targets = batch.shape
        scores = np.full((rows, targets, sources), MASKED_SCORE, np.float32)
        for place, row in enumerate(batch.rows):
            source, target = self._lengths[row]
            scores[place, :target, :source] = self._blocks[row].reshape(target, source)
        return scores
