"""The links of every training pair, kept beside its ids: the user's, or else the aligner's."""

import logging
import shutil
from collections.abc import Iterator, Sequence

import numpy as np

from tfaf.data.aligner import Aligner
from tfaf.data.encoded import EncodedCorpus, RaggedFile
from tfaf.files import written_aside

logger = logging.getLogger(__name__)

_LEARNED = "learned"  # Inside the corpus's folder, so it goes when the text is encoded anew.


def ensure_links(corpus: EncodedCorpus, vocab_sizes: Sequence[int]) -> None:
    """Aligns the corpus, unless it came with links or the learned ones are there and whole."""
    if corpus.has_links or _has_learned_links(corpus):
        return
    logger.info("Learning word links from the training text.")
    with written_aside(corpus.folder / _LEARNED) as aside:
        aside.mkdir()
        with (aside / "links").open("wb") as links, (aside / "link_counts").open("wb") as counts:
            for own in _learned_links(corpus, vocab_sizes):
                links.write(own.astype(np.int32).tobytes())
                counts.write(np.int32(len(own)).tobytes())
        shutil.rmtree(corpus.folder / _LEARNED, ignore_errors=True)


def stored_links(corpus: EncodedCorpus) -> RaggedFile:
    """Returns each pair's links between tokens, as source and target positions in turn."""
    folder = corpus.folder if corpus.has_links else corpus.folder / _LEARNED
    return RaggedFile(folder / "links", np.int32, 2 * np.fromfile(folder / "link_counts", np.int32))


def _learned_links(corpus: EncodedCorpus, vocab_sizes: Sequence[int]) -> Iterator[np.ndarray]:
    """Yields each pair's links. Each direction is aligned by itself, without its opening ids."""
    if not corpus.directions:
        yield from Aligner(corpus, vocab_sizes).all_links()
    first = 0
    for count, opening in corpus.directions:
        for links in Aligner(corpus.part(first, count, opening), vocab_sizes).all_links():
            yield np.add(links, (opening, 0))
        first += count


def _has_learned_links(corpus: EncodedCorpus) -> bool:
    try:
        counts = np.fromfile(corpus.folder / _LEARNED / "link_counts", np.int32)
        size = (corpus.folder / _LEARNED / "links").stat().st_size
    except FileNotFoundError:
        return False
    return len(counts) == len(corpus.lengths) and size == 8 * int(counts.sum())
