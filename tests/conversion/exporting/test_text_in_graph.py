"""What a SavedModel does around the search, against what Python does."""

from unittest.mock import Mock

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.conversion.exporting.scripted import ScriptedGraph
from tests.helpers import small_model
from tests.lines import LINES, NUMBERS, REPAIRS, STRAY_MARKS, assert_nothing_is_lost
from tests.text.markup.test_masking import KEPT
from tests.text.markup.test_names import CARRYING
from tests.translation.scripted import CONFIG, SUBWORDS
from tfaf import Seq2Seq
from tfaf.config.search_options import SearchOptions
from tfaf.conversion.exporting import searching
from tfaf.conversion.exporting.carrying import Masked, without_unspellable
from tfaf.conversion.exporting.check import has_bad_text, has_gaps
from tfaf.conversion.exporting.signatures import DETAILED, Signatures
from tfaf.models.search import Found
from tfaf.text.markup.alphabet import Alphabet
from tfaf.text.markup.sentences import sentences_of
from tfaf.text.preparation import Preparation
from tfaf.text.spelling import Spelling
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.translation.engines.coverage import find_gaps
from tfaf.translation.engines.engine import Candidate, Sentence
from tfaf.translation.engines.graph import TextGraph
from tfaf.translation.engines.lines import pad_ids


@pytest.fixture(scope="module")
def tokenizers():
    return Tokenizers.of(SUBWORDS)


@pytest.fixture(scope="module")
def through():
    return ScriptedGraph(SUBWORDS).translate


@pytest.mark.parametrize("kept", [*KEPT, "¥", "¥1,200.50", "3×4.5", "10⁻³", "Łódź", "東京"])
def test_a_placeholder_is_read_as_one_mark(kept, through):
    line = f"Use {kept} now, or {kept} later."
    text, asked, _ = through(line)
    assert asked == ["Use [1] now, or [2] later."]
    assert text == line or kept == "<name>"  # A lone tag is taken for one that opens.


@pytest.mark.parametrize(
    "line",
    [
        "Dr. Gray met J. R. Smith at 5 p.m. in St. Albans. It is late. Go.",
        "Why? See Fig. 3 in the U.S. We left! 5 cats stay.",
        "It is 50% sure, 100%of the time, and/or at 5 km/h -- now.",
        "Values <10 are low and >50 high. If x<y holds for all and z>0. A 5 %discount.",
        "it&apos;s late . go .",
    ],
)
def test_sentences_are_those_of_python(line, through):
    assert through(line)[:2] == (line, [each.strip() for each in sentences_of(line, Spelling())])


@pytest.mark.parametrize(
    ("line", "asked"),
    [
        ("€ 45 (3) ?!", []),
        ("<p>One.  Two.</p>\n<p><b>Three</b> | four</p>", ["One.", "Two.", "Three", "four"]),
        ('"It rains. We stay."', ["It rains.", "We stay."]),
        ("Read <a href='x'>the cat</a> now.", ["Read [1] the cat[2] now."]),
        ("THE BLACK CAT FINDS ME.", ["The black cat finds me."]),
        ("a " * 150 + "a", ["a " * 100 + "a", "a " * 49 + "a"]),
    ],
)
def test_all_that_is_not_read_is_copied(line, asked, through):
    assert through(line)[:2] == (line, asked)


@pytest.mark.parametrize(
    ("line", "answer", "expected", "lost"),
    [
        ("{a} sees {b}.", "[2] voit [1] [ 2 ].", "{b} voit {a}.", False),
        ("{a} sees {b}.", "Il voit [2].", "Il voit {b} {a}.", True),
        ("%s sees %d", "[2] voit [1]", "%s voit %d", False),
        ("A <b>cat</b> sits", "Un [2] chat [1] <", "Un <b>chat</b> &lt;", False),
        ("One. Two.", "猫。", "猫。猫。", False),
        ("好。好。", "Bien.", "Bien. Bien.", False),
        ("hello", "b) Bonjour", "Bonjour", False),
        ("Unpin %s", "- - -", "Unpin %s", False),
    ],
)
def test_items_come_back_once(line, answer, expected, lost, through):
    assert through(line, answer)[::2] == (expected, lost)


@pytest.mark.parametrize(("line", "answer", "expected", "doubtful"), STRAY_MARKS)
def test_no_mark_reaches_the_reader(line, answer, expected, doubtful, through):
    assert through(line, answer)[::2] == (expected, doubtful)


@settings(max_examples=100)
@given(LINES, st.lists(st.sampled_from([*"[]()<>&132 .猫", "[1]", "[3]", "</b>", " chat"])))
def test_nothing_is_lost_whatever_the_model_writes(through, line, written):
    assert_nothing_is_lost(line, through(f"<p>{line}</p>", "".join(written))[0][3:-4])


@pytest.fixture(scope="module")
def untrained(tokenizers):
    sizes = {f"{side}_vocab_size": getattr(tokenizers, side).size for side in tokenizers._fields}
    graph = TextGraph(
        Seq2Seq(**{**small_model().architecture, **sizes}), tokenizers, CONFIG.forcing
    )
    return Signatures(graph, SearchOptions(beam_size=2, n_best=2)).functions[DETAILED]


@settings(max_examples=15)
@given(st.lists(LINES, max_size=4))
def test_nothing_is_lost_by_a_model_with_random_weights(untrained, lines):
    lines = [f"<p>{line}</p>" for line in lines]
    found = untrained(tf.constant(lines, tf.string), tf.constant([12]))
    for line, texts, count in zip(
        lines, found["translations"].numpy(), found["count"], strict=True
    ):
        for text in texts[: int(count)]:
            assert_nothing_is_lost(line, text.decode())


def test_the_check_finds_the_gaps_that_python_finds():
    generator, size = np.random.default_rng(0), min(len(each.tokens) for each in SUBWORDS)
    sources, targets = (
        [[*generator.integers(260, size, n).tolist(), 3] for n in generator.integers(1, 16, 200)]
        for _ in SUBWORDS
    )
    attention, expected = np.zeros([200, 1, 16, 16], np.float32), []
    for row, (source, target) in enumerate(zip(sources, targets, strict=True)):
        weights = generator.dirichlet([0.1] * len(source), len(target))
        attention[row, 0, : len(target), : len(source)] = weights
        gaps = find_gaps(SUBWORDS, Sentence(source), Candidate(target, 0.0, weights[:-1, :-1]))
        expected.append(any(gap.size for gap in gaps))
    found = Found(pad_ids(targets)[:, None], None, None, tf.constant(attention))
    assert has_gaps(SUBWORDS, pad_ids(sources), found)[:, 0].numpy().tolist() == expected
    assert 20 < sum(expected) < 160


def test_a_loop_and_a_translation_without_words_are_flagged():
    read = ["a b c", "a b a b a b a b", "a b c", "a b c", ""]
    written = ["x y x y x y x y", "x y x y x y x y", "x y z", "- -", ""]
    flags = has_bad_text(tf.constant(read), tf.constant(written), SUBWORDS)
    assert flags.numpy().tolist() == [True, False, False, True, False]


def test_the_graph_flags_the_numbers_that_python_does():
    sources, translations, expected = zip(*NUMBERS, strict=True)
    flags = has_bad_text(tf.constant(sources), tf.constant(translations), SUBWORDS)
    assert tuple(flags.numpy()) == expected


@pytest.mark.parametrize(("line", "answers", "expected"), REPAIRS)
def test_the_graph_makes_the_repairs_that_python_does(line, answers, expected, through):
    assert through(line, answers)[0] == expected


def test_the_graph_carries_the_names_that_python_does():
    expected = {
        "We see Ito, London and Élise-Marie in 2031.": "We see [1], London and [2]-[3] in [1004].",
        "We see 2 cats at 31,500.75 or {Ito}.": "We see 2 cats at [1001] or [2].",
        "Certainly we see Dr. Ito: Gladly, {a} Abe": "Certainly we see Dr. [1]: Gladly, [2] [3]",
        "Okoro and NASA see Ito.[6]": "[1] and [2] see [3].[4]",
    }
    graph = ScriptedGraph(CARRYING)
    for line, read in expected.items():
        assert graph.translate(line)[:2] == (line, [read])
        assert Preparation(CARRYING).source(line) == read


def test_a_number_with_an_unknown_digit_is_one_item():
    alphabet, line = Alphabet(lambda each: set(each) - {"4"}, Spelling()), "I am 147, 3:14:2 or 12."
    nothing = tf.zeros([0], tf.string), tf.zeros([0], tf.bool)
    masked = without_unspellable(Masked(tf.constant([line]), *nothing), alphabet, Spelling())
    assert masked.placeholders.numpy().tolist() == [b"147", b"3:14:2"]
    assert alphabet.find(line) == [(5, 8), (10, 16)]


def test_the_likelier_of_two_readings_is_kept(tokenizers, monkeypatch):
    scores = {"a who": -4.0, "a WHO": -2.0, "a us": -1.0, "a US": -3.0, "a cat": -9.0}

    def scripted(graph, options, text, tokens, limits):
        own = tf.constant([[scores[each.decode()]] for each in text.numpy()])
        return searching.Searched(text[:, None], own, own, tf.ones_like(own)[..., None], own, own)

    monkeypatch.setattr(searching, "_search_sentences", scripted)
    read, second = tf.constant(["a cat", "a us", "a who"]), tf.constant(["a cat", "a US", "a WHO"])
    graph, sentences = Mock(tokenizers=tokenizers), Mock(read=read, with_acronyms=second)
    ids, limits = tokenizers.source.encode(read), tf.zeros([3], tf.int32)
    found = searching.search_readings(graph, SearchOptions(beam_size=1), sentences, ids, limits)
    assert found.text.numpy().ravel().tolist() == [b"a cat", b"a us", b"a WHO"]
