import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import DEV_SOURCES, small_model
from tfaf import Translator, UserError, load_config
from tfaf.inference.options import SearchOptions
from tfaf.text.reading import clean
from tfaf.text.tokenizers import WhitespaceTokenizer
from tfaf.text.vocabulary import Tokenizers

LINES = [*DEV_SOURCES[:30], "", "Zebras!", " ".join(DEV_SOURCES[:3]), *DEV_SOURCES[30:66]]
SEARCHES = {
    "greedy": {},
    "beam": {"beam_size": 4, "n_best": 4},
    "sample": {"sample": True, "top_p": 0.95, "temperature": 1.5, "seed": 7, "n_best": 2},
}


@pytest.mark.parametrize("search", SEARCHES)
def test_the_batch_size_changes_nothing_and_scoring_agrees(translators, search):
    translator = translators["subwords"]
    alone, batched = (list(translator.search(LINES, size, **SEARCHES[search])) for size in (1, 64))
    assert [[h.ids for h in row] for row in alone] == [[h.ids for h in row] for row in batched]
    pairs = [(line, h) for line, row in zip(LINES, batched, strict=True) for h in row]
    scored = [each.log_probability for each in translator.likelihoods(pairs)]
    np.testing.assert_allclose(scored, [h.score for _, h in pairs], rtol=1e-5, atol=1e-4)
    assert all(h.ids[-1] == 3 and min(h.ids[:-1], default=4) > 3 for _, h in pairs)


def test_n_best_never_changes_the_search(translators):
    best = translators["subwords"].translate(LINES, beam_size=4)
    assert best == translators["subwords"].translate(LINES, beam_size=4, n_best=4)


def test_samples_vary_with_the_seed_the_line_and_the_draw(translators):
    options = {**SEARCHES["sample"], "n_best": 5}
    first, second = translators["subwords"].search([LINES[0]] * 2, **options)
    (reseeded,) = translators["subwords"].search(LINES[:1], **{**options, "seed": 8})
    assert len({tuple(h.text for h in row) for row in (first, second, reseeded)}) == 3
    assert len({h.text for h in first}) > 1


@pytest.mark.parametrize("kind", ["words", "subwords"])
@given(lines=st.lists(st.text(st.characters(codec="utf-8"), max_size=20), max_size=5))
def test_any_text_gives_one_line_for_each_line(translators, kind, lines):
    translator = translators[kind]
    translations = translator.translate([*lines, LINES[0]])
    assert translations[-1:] == translator.translate(LINES[:1])
    for line, translation in zip(lines, translations[:-1], strict=True):
        assert len(translation.splitlines()) <= 1
        assert clean(line) or not translation


def test_it_reads_only_a_window_ahead(translators):
    endless = itertools.cycle(LINES[:2])
    found = itertools.islice(translators["words"].search(endless, window=4), 6)
    assert [row[0].text for row in found] == translators["words"].translate(LINES[:2]) * 3


def test_long_lines_are_whole_up_to_the_limit_and_named_above_it(translators):
    translator = translators["words"]
    scores = translator.score(["cat " * 700 + end for end in ("dog", "king")], ["chat " * 700] * 2)
    assert scores[0] < -700 * 0.5
    with pytest.raises(UserError, match="line 2 is longer than 4,096 tokens"):
        translator.translate(["fine", "a " * 4097])
    with pytest.raises(UserError, match="line 1 is longer than 50,000 characters"):
        translator.translate(["a" * 50_001])
    with pytest.raises(TypeError, match="list of lines"):
        translator.translate("one string")


def test_replace_unknown_copies_the_most_attended_real_word():
    network = small_model(input_feeding=False)
    network.decoder.output_bias.assign(100 * np.eye(12)[1])
    tokenizer = WhitespaceTokenizer(list("abcdefgh"))
    translator = Translator(network, Tokenizers(tokenizer, tokenizer), load_config("paper"))
    lines = ["Zürich", "a $x b c", "", "h g"]
    assert translator.translate(lines)[0] == " ".join(["<unk>"] * 12)  # The length limit.
    ends_win = False
    for line, (best,) in zip(lines, translator.search(lines, replace_unknown=True), strict=True):
        source = tf.constant([[*tokenizer.encode(tf.constant([line]))[0].numpy(), 3]], tf.int32)
        weights = translator.graph.attention(source, tf.constant([best.ids]))[0]
        ends_win |= bool(line) and any(np.argmax(weights[:-1], axis=1) == len(line.split()))
        assert best.text.split() == [line.split()[np.argmax(row[:-1])] for row in weights[:-1]]
    assert ends_win, "the test should include a step that attends most to the end token"


def test_what_is_given_wins_over_the_stored_settings():
    stored = load_config("demo", ["search.beam_size=5", "search.replace_unknown=true"]).search
    assert SearchOptions.resolve(stored, beam_size=None).beam_size == 5
    given = SearchOptions.resolve(stored, beam_size=1, length_penalty=0, replace_unknown=False)
    assert (given.beam_size, given.length_penalty, given.replace_unknown) == (1, 0, False)
    assert SearchOptions.resolve(stored, sample=True).beam_size == 1
