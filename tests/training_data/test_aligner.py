import itertools

import numpy as np
import pytest

from tests.helpers import link_attention, write_lines
from tfaf.config.data import Split
from tfaf.data import aligner
from tfaf.data.aligner import MAX_JUMP, Aligner, forward_backward
from tfaf.data.encoded import EncodedCorpus, encode_corpus
from tfaf.data.parallel import ParallelText
from tfaf.data.stored_links import ensure_links
from tfaf.text.preparation import Preparation
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.text.vocabulary.tokenizers import WhitespaceTokenizer

WORDS = 30


def test_forward_backward_equals_a_sum_over_all_walks():
    generator, tokens, places = np.random.default_rng(0), 4, 3
    linked, unlinked = generator.random((tokens, places)), generator.random(tokens)
    weights = generator.random(2 * MAX_JUMP + 1)
    links, jumps, total = np.zeros_like(linked), np.zeros_like(weights), 0
    for walk in itertools.product([None, *range(places)], repeat=tokens):
        here, chance, steps = 0, 1, []
        for token, place in enumerate(walk):
            if place is None:
                chance *= unlinked[token]
                continue
            open_jumps = weights[MAX_JUMP - here :][:places]
            chance *= open_jumps[place] / open_jumps.sum() * linked[token, place]
            steps.append((token, place, place - here))
            here = place
        total += chance
        for token, place, jump in steps:
            links[token, place] += chance
            jumps[MAX_JUMP + jump] += chance

    found = forward_backward(linked[None], unlinked[None], np.ones((1, places), bool), weights)
    np.testing.assert_allclose(found[0][0], links / total)
    np.testing.assert_allclose(found[1], jumps / total)


def planted_pair(generator):
    """The target swaps the first two words, and has a filler before the last."""
    words = generator.integers(WORDS, size=generator.integers(4, 10))
    places = [1, 0, *range(2, len(words))]
    target = [f"t{words[place]}" for place in places]
    if generator.random() < 0.5:
        target.insert(-1, "filler")
        places.insert(-1, places[-1])
    return " ".join(f"s{word}" for word in words), " ".join(target), [*places, len(words)]


@pytest.fixture
def planted(tmp_path):
    folder, generator = tmp_path, np.random.default_rng(0)
    pairs = [planted_pair(generator) for _ in range(600)]
    text = ParallelText(Split(tsv=write_lines(folder / "a", [f"{s}\t{t}" for s, t, _ in pairs])))
    source, target = ([f"{side}{word}" for word in range(WORDS)] for side in "st")
    tokenizers = Tokenizers(WhitespaceTokenizer(source), WhitespaceTokenizer([*target, "filler"]))
    encode_corpus(text, Preparation(tokenizers.vocabularies), 50, folder / "encoded")
    sizes = [tokenizer.size for tokenizer in tokenizers]
    return EncodedCorpus(folder / "encoded"), sizes, [places for *_, places in pairs]


@pytest.mark.parametrize("max_pairs", [600, 300])
def test_it_finds_planted_links_also_in_pairs_it_did_not_learn_from(
    planted, max_pairs, monkeypatch
):
    corpus, sizes, expected = planted
    monkeypatch.setattr(aligner, "MAX_PAIRS", max_pairs)
    monkeypatch.setattr(aligner, "_PAIRS_AT_A_TIME", 250)
    ensure_links(corpus, sizes)
    attention = link_attention(corpus, np.arange(600), (600, 10, 11))
    on_the_planted = [
        rows[token, place]
        for rows, places in zip(attention, expected, strict=True)
        for token, place in enumerate(places)
    ]
    # A diagonal would get about 0.7, and words alone cannot place a word that occurs twice.
    assert np.mean(on_the_planted) > 0.97


def test_the_command_aligns_long_lines_in_pieces(tfaf, tmp_path, monkeypatch):
    generator, lines = np.random.default_rng(0), {"source": [], "target": [], "gold": []}
    for count in [1] * 300 + [40]:
        source, target, gold = [], [], []
        for _ in range(count):
            words, translation, places = planted_pair(generator)
            for number, (word, place) in enumerate(zip(translation.split(), places, strict=False)):
                gold += [f"{len(source) + place}-{len(target) + number}"] * (word != "filler")
            source += f"{words.capitalize()}.".split()
            target += translation.split()
        for name, parts in zip(lines, (source, target, gold), strict=True):
            lines[name].insert(0, " ".join(parts))
    files = [f"--{name}={write_lines(tmp_path / name, lines[name])}" for name in lines]
    widths = []
    monkeypatch.setattr(
        aligner, "forward_backward", lambda *a: widths.append(a[0].shape[2]) or forward_backward(*a)
    )
    printed = tfaf("align", *files[:2])
    assert len(printed.splitlines()) == 301
    assert max(widths) <= 96 < len(lines["source"][0].split()) / 2
    write_lines(tmp_path / "gold", lines["gold"][:1])  # Only the long pair is scored.
    assert float(tfaf("align", *files, f"--output_dir={tmp_path}").split()[-1]) < 10
    assert (tmp_path / "alignments.txt").read_text() == printed
    assert "give the translations, or a --model" in tfaf("align", files[0], fails=True)
    assert "add --model" in tfaf("align", *files, "--posterior", fails=True)


def test_a_pairs_links_do_not_depend_on_its_batch(planted):
    corpus, sizes, _ = planted
    learned, rows = Aligner(corpus, sizes), np.arange(20)
    alone = [learned.links(rows[row : row + 1])[0].tolist() for row in rows]
    assert [links.tolist() for links in learned.links(rows)] == alone


@pytest.mark.parametrize("name", ["links", "link_counts"])
def test_links_are_learned_once_and_again_only_if_a_file_is_cut(planted, name, caplog):
    corpus, sizes, _ = planted
    caplog.set_level("INFO", "tfaf")
    for _ in range(2):
        ensure_links(corpus, sizes)
    assert caplog.text.count("Learning word links") == 1
    path = corpus.folder / "learned" / name
    whole = path.read_bytes()
    path.write_bytes(whole[:-8])
    ensure_links(corpus, sizes)
    assert path.read_bytes() == whole
