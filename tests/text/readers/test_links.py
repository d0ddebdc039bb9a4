import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import STORED, link_attention, write_lines
from tfaf import UserError, load_config
from tfaf.config.data import Split
from tfaf.data.batching import Batcher
from tfaf.data.encoded import EncodedCorpus, encode_corpus
from tfaf.data.parallel import ParallelText
from tfaf.text.preparation import Preparation
from tfaf.text.readers.links import parse_links
from tfaf.text.tokens import END_ID
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.text.vocabulary.spans import spans_of_text, word_numbers
from tfaf.text.vocabulary.tokenizers import SubwordTokenizer, WhitespaceTokenizer
from tfaf.training.planning.splits import find_training_text

WORDS = ["the", "dog", "summer", "zebra", "été", "猫", "x,y", "1999", "a\u200bb", "."]


def linked(folder, rows, name="a"):
    files = {
        "tsv": write_lines(folder / name, [f"{source}\t{target}" for source, target, _ in rows]),
        "alignments": write_lines(folder / f"{name}.links", [links for *_, links in rows]),
    }
    return ParallelText(Split(**files))


@pytest.fixture(scope="module")
def subwords():
    return SubwordTokenizer((STORED / "subwords/vocabulary/source.model").read_bytes())


def test_sure_and_possible_links():
    assert parse_links("0-1 3p4  5?6") == ({(0, 1)}, {(0, 1), (3, 4), (5, 6)})
    with pytest.raises(UserError, match="gold, line 2: '0:1' is not a link"):
        parse_links("0:1", "gold, line 2")


def test_an_unaligned_word_attends_as_the_next_one_and_the_end_to_the_end(tmp_path):
    text = linked(tmp_path, [("a b c", "w x y z", "0-1 2-1 1-2"), ("a", "w", "")])
    encode_corpus(
        text,
        Preparation(Tokenizers(*[WhitespaceTokenizer(["a"])] * 2).vocabularies),
        9,
        tmp_path / "ids",
    )
    first, second, padding = link_attention(EncodedCorpus(tmp_path / "ids"), [0, 1], (3, 4, 5))
    assert first.tolist() == [[0.5, 0, 0.5, 0]] * 2 + [[0, 1, 0, 0]] + [[0, 0, 0, 1]] * 2
    assert second.tolist() == [[0, 1, 0, 0]] * 2 + [[0] * 4] * 3
    assert not padding.any()


@pytest.mark.parametrize(
    ("links", "message"),
    [
        (["0-0"], "has 1 lines for 2 pairs"),
        (["0-0", "0-0", "0-0"], "has 3 lines for 2 pairs"),
        (["1-1", "1-1 2-3"], "line 2: the link 2-3 is outside .* count words from 1"),
        (["0-0", "0-0 2-1"], "line 2: the link 2-1 is outside .* reversed; put"),
        (["1-1", "3-2"], "line 2: .* reversed and counted from 1"),
        (["", ""], "no links for 2 of 2 pairs"),
        (["0-0", "0-9"], "line 2: .* other text or tokens"),
    ],
)
def test_bad_links_are_refused_with_their_line_and_cause(links, message, tmp_path):
    text = linked(tmp_path, [("a b", "x y", ""), ("a b", "x y z", "")])
    write_lines(text.files.alignments, links)
    with pytest.raises(UserError, match=message):
        find_training_text(
            load_config("demo", {"data.train": dict(text.files)})
        ).links_fingerprint()


def test_links_that_stop_early_are_warned_of(tmp_path, caplog):
    assert linked(tmp_path, [("a", "x", "0-0"), ("b", "y", "")]).links_fingerprint()
    assert "a.links has no links for 1 of 2 pairs" in caplog.text


def test_links_are_recognised_by_their_content(tmp_path):
    def fingerprint(links):
        return linked(tmp_path, [("a b", "x y", links)]).links_fingerprint()

    assert fingerprint("0-0 1-1") == fingerprint("\ufeff1-1  0-0\r\n") != fingerprint("0-1 1-0")


def test_a_literal_word_mark_does_not_shift_the_words(subwords):
    sentences = ["the\u2581dog \u2581 summer"]
    ids = subwords.vocabulary.encode(sentences)
    words = word_numbers(sentences[0], spans_of_text(subwords.vocabulary, sentences[0]))
    spelled = [
        subwords.vocabulary.processor.decode(ids.values[words == n].tolist()) for n in (0, 2)
    ]
    assert [word.strip() for word in spelled] == ["the dog", "summer"]


@st.composite
def shuffled_pairs(draw):
    """The target has the source's words in another order, and each is linked to its twin."""
    source = draw(st.lists(st.sampled_from(WORDS), max_size=6, unique=True))
    target = draw(st.permutations(source))
    links = " ".join(f"{source.index(word)}-{place}" for place, word in enumerate(target))
    return "  ".join(source), "\u00a0".join(target), links


@settings(max_examples=20)
@given(st.lists(shuffled_pairs(), max_size=12), st.lists(shuffled_pairs(), max_size=12))
def test_links_stay_with_their_words(tmp_path_factory, subwords, first, second):
    folder = tmp_path_factory.mktemp("links")
    short = [(word, word, "0-0") for word in WORDS[:3]]
    corpora = [
        {**dict(linked(folder, rows + short, str(weight)).files), "weight": weight}
        for rows, weight in ((first + first[:2], 1), (second, 2))
    ]
    data = {"corpus": None, "train": corpora, "holdout": 2, "deduplicate": True}
    text = find_training_text(load_config("demo", {"data": data}))
    encode_corpus(
        text, Preparation(Tokenizers(subwords, subwords).vocabularies), 14, folder / "ids"
    )
    corpus = EncodedCorpus(folder / "ids")
    for rows, shape in Batcher(corpus.lengths, 0, 4, weights=corpus.weights).epoch(0):
        batch = zip(*corpus.padded(rows, shape), link_attention(corpus, rows, shape), strict=True)
        for source, target, attention in batch:
            np.testing.assert_allclose(attention.sum(axis=1), target > 0, atol=1e-6)
            words = []
            for index in target[target > 0].tolist():
                if index == END_ID or subwords.token(index).startswith("\u2581"):
                    words.append([])
                words[-1].append(index)
            own_words = [word for word in words for _ in word]
            attended = [source[weights > 0].tolist() for weights in attention[target > 0]]
            assert attended == own_words
            assert attended[-1:] in ([], [[END_ID]])
