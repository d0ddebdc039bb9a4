"""The links of every training pair, kept beside its ids: the user's, or else the aligner's."""

import logging
import shutil
from collections.abc import Sequence

import numpy as np

from tfaf.data.aligner import Aligner
from tfaf.data.encoded import EncodedCorpus, RaggedFile
from tfaf.files import written_aside
from tfaf.text.vocabulary.vocabularies import SIDES

logger = logging.getLogger(__name__)

_LEARNED = "learned"  # Inside the corpus's folder, so it goes when the text is encoded anew.


def ensure_links(corpus: EncodedCorpus, vocab_sizes: Sequence[int]) -> None:
    """Aligns the corpus, unless it came with links or the learned ones are there and whole."""
    if corpus.has_links or _has_learned_links(corpus):
        return
    logger.info("Learning word links from the training text.")
    aligner = Aligner(corpus, vocab_sizes)
    with written_aside(corpus.folder / _LEARNED) as aside:
        aside.mkdir()
        with (aside / "links").open("wb") as links, (aside / "link_counts").open("wb") as counts:
            for own in aligner.all_links():
                links.write(own.astype(np.int32).tobytes())
                counts.write(np.int32(len(own)).tobytes())
        shutil.rmtree(corpus.folder / _LEARNED, ignore_errors=True)


class StoredLinks:
    """Reads a corpus's links: the user's, which join words, or the aligner's, joining tokens."""

    def __init__(self, corpus: EncodedCorpus) -> None:
        folder = corpus.folder if corpus.has_links else corpus.folder / _LEARNED
        counts = np.fromfile(folder / "link_counts", np.int32)
        self._links = RaggedFile(folder / "links", np.int32, 2 * counts)
        self._lengths = corpus.lengths
        self._words = None
        if corpus.has_links:
            self._words = [
                RaggedFile(folder / f"{side}_words", np.int32, corpus.lengths[:, index])
                for index, side in enumerate(SIDES)
            ]

    def padded(self, rows: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
        """Returns the links of the pairs in `rows` as attention, `[rows, target, source]`.

        `shape` is `(rows, source, target)`, as for the ids. Each real target position sums to 1.
        """
        attention = np.zeros((shape[0], shape[2], shape[1]), np.float32)
        for place, row in enumerate(rows):
            source, target = self._word_numbers(row)
            links = self._links[row].reshape(-1, 2)
            attention[place, : len(target), : len(source)] = _as_attention(links, source, target)
        return attention

    def _word_numbers(self, row: int) -> list[np.ndarray]:
        if self._words:
            return [words[row] for words in self._words]
        return [np.arange(length) for length in self._lengths[row]]


def _as_attention(
    links: np.ndarray, source_words: np.ndarray, target_words: np.ndarray
) -> np.ndarray:
    """Builds attention, `[target, source]`, from links, `[links, 2]`, and each token's word.

    The last token of each side is the end token. Its word is one past the last, and `links` joins
    those two. A target token attends evenly to the tokens of its word's source words. Without any,
    it attends as the next token does.
    """
    words = np.zeros((target_words[-1] + 1, source_words[-1] + 1), np.float32)
    words[links[:, 1], links[:, 0]] = 1
    tokens = words[target_words][:, source_words]
    aligned = np.flatnonzero(tokens.any(axis=1))
    tokens = tokens[aligned[np.searchsorted(aligned, np.arange(len(tokens)))]]
    attention: np.ndarray = tokens / tokens.sum(axis=1, keepdims=True)
    return attention


def _has_learned_links(corpus: EncodedCorpus) -> bool:
    try:
        counts = np.fromfile(corpus.folder / _LEARNED / "link_counts", np.int32)
        size = (corpus.folder / _LEARNED / "links").stat().st_size
    except FileNotFoundError:
        return False
    return len(counts) == len(corpus.lengths) and size == 8 * int(counts.sum())
