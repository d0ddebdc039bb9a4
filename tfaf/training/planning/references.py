"""Attention that is prepared before a phase, and then loaded with each of its batches."""

import functools
import hashlib
import itertools
import json
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from tqdm import tqdm

from tfaf.config import Config
from tfaf.data.batching import Batcher, PlannedBatch
from tfaf.data.encoded import EncodedCorpus, RaggedFile
from tfaf.files import write_text, written_aside
from tfaf.machine import usual_lanes
from tfaf.storage.checkpoints import Weights
from tfaf.text.readers.lines import chunks
from tfaf.text.tokens import MASKED_SCORE

if TYPE_CHECKING:
    from tfaf.text.vocabulary.pair import Tokenizers

logger = logging.getLogger(__name__)

_SHARE_OF_FREE_SPACE = 0.25


@dataclass
class Reference:
    """Supplies attention to force. A subclass defines `weights`, or else `load`.

    A run makes one from its `config`, its encoded `corpus`, its `tokenizers` and its `cache`.
    """

    config: Config
    corpus: EncodedCorpus
    tokenizers: "Tokenizers"
    cache: Path  # A folder of the run, which the user may delete between commands.

    description: ClassVar[str] = ""  # For an experiment's report. By default the class's name.

    @property
    def heads(self) -> int:
        """Returns how many heads `load` gives. A single one serves every forced head."""
        return 1

    def prepare(self, teacher: Weights | None) -> None:
        """Prepares on one host, given any `teacher`, each time that the phase begins or resumes."""

    def weights(self, source_ids: np.ndarray, target_ids: np.ndarray) -> np.ndarray:
        """Returns weights `[target, source]` for `source_ids` and `target_ids`, with end tokens."""
        raise NotImplementedError

    def load(self, batch: PlannedBatch) -> np.ndarray:
        """Returns the scores of `batch` before the softmax, `[batch, heads, target, source]`."""
        rows, sources, targets = batch.shape
        weights = np.zeros((rows, targets, sources), np.float32)
        for place, row in enumerate(batch.rows):
            source, target = (side[row] for side in self.corpus.sides)
            weights[place, : len(target), : len(source)] = self.weights(source, target)
        scores: np.ndarray = np.log(weights, np.full_like(weights, MASKED_SCORE), where=weights > 0)
        return scores[:, None]


class CachedAttention(Reference):
    """Supplies a frozen teacher's attention for every training pair, computed once.

    It is stored without padding, as float32 scores. A label beside it says what it was computed
    from.
    """

    @property
    def heads(self) -> int:
        return len(self._forced_heads)

    def has_room(self) -> bool:
        """Tells whether the cache is there already, or leaves most of the disk free."""
        size = 4 * self._block_shapes(prefix=0).prod(axis=1).sum()
        free = shutil.disk_usage(self.cache).free
        return (self.cache / "attention").exists() or bool(size <= _SHARE_OF_FREE_SPACE * free)

    def prepare(self, teacher: Weights | None) -> None:
        """Writes the cache, unless it is whole and of this teacher, corpus and choice of heads."""
        assert teacher
        prefix = len(teacher.architecture["source_prefix_ids"])
        path = self.cache / "attention"
        digest = hashlib.sha256(f"{teacher.architecture}{teacher.fingerprint()}".encode())
        for side in self.corpus.sides:
            digest.update(side.values.data)
        origin = digest.hexdigest()
        label = json.dumps({"heads": self._forced_heads, "prefix": prefix, "origin": origin})
        shapes, label_path = self._block_shapes(prefix), path.with_suffix(".json")
        is_whole = path.is_file() and path.stat().st_size == 4 * shapes.prod(axis=1).sum()
        if not (is_whole and label_path.is_file() and label_path.read_bytes() == label.encode()):
            logger.info("Caching the teacher's attention for %s pairs.", f"{len(shapes):,}")
            label_path.unlink(missing_ok=True)
            self._write(teacher, path, shapes)
            write_text(label_path, label)

    def load(self, batch: PlannedBatch) -> np.ndarray:
        (rows, sources, targets), (prefix, shapes, blocks) = batch.shape, self._stored
        scores = np.full((rows, self.heads, targets, prefix + sources), MASKED_SCORE, np.float32)
        for place, row in enumerate(batch.rows):
            _, target, source = shapes[row]
            scores[place, :, :target, :source] = blocks[row].reshape(shapes[row])
        return scores

    @property
    def _forced_heads(self) -> tuple[int, ...]:
        return self.config.forcing.forced_heads(self.config.model.attention_layout)

    @functools.cached_property
    def _stored(self) -> tuple[int, np.ndarray, RaggedFile]:
        """Returns the length of the source prefix, and each pair's shape and scores."""
        prefix = json.loads((self.cache / "attention.json").read_bytes())["prefix"]
        shapes = self._block_shapes(prefix)
        return prefix, shapes, RaggedFile(self.cache / "attention", np.float32, shapes.prod(axis=1))

    def _block_shapes(self, prefix: int) -> np.ndarray:
        """Returns each pair's heads, target length and source length."""
        source, target = self.corpus.lengths.T.astype(np.int64)
        return np.stack([np.full_like(source, self.heads), target, prefix + source], axis=1)

    def _write(self, weights: Weights, path: Path, shapes: np.ndarray) -> None:
        import tensorflow as tf  # Plans name this class before TensorFlow has loaded.

        from tfaf.models.objectives.attention_forcing import reference_scores
        from tfaf.models.seq2seq import PAIR_SPECS
        from tfaf.storage.loading import build_network

        teacher = build_network(weights)

        def scores(source_ids: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
            forcing, layout = self.config.forcing, self.config.model.attention_layout
            return reference_scores(teacher, source_ids, target_ids, forcing, layout)

        traced = tf.function(scores, autograph=False).get_concrete_function(*PAIR_SPECS)

        def computed(batch: PlannedBatch) -> tuple[PlannedBatch, np.ndarray]:
            return batch, traced(*map(tf.constant, self.corpus.padded(*batch))).numpy()

        offsets = 4 * np.concatenate([[0], np.cumsum(shapes.prod(axis=1))])
        plan = Batcher(self.corpus.lengths, seed=0, batch_size=1, batch_tokens=4096).epoch(0)
        # Plain writes, since a full disk under a memory map would kill the process.
        with (
            written_aside(path) as aside,
            aside.open("wb") as file,
            ThreadPoolExecutor(usual_lanes()) as pool,
        ):
            few_at_a_time = chunks(tqdm(plan, "caching attention", leave=False, disable=None), 8)
            results = (pool.map(computed, batches) for batches in few_at_a_time)
            for batch, blocks in itertools.chain.from_iterable(results):
                for row, block in zip(batch.rows, blocks, strict=False):
                    _, target, source = shapes[row]
                    file.seek(offsets[row])
                    file.write(block[:, :target, :source].tobytes())
