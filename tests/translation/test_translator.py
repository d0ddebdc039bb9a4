import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import DEV_SOURCES, small_model
from tfaf import Translator, UserError, load_config
from tfaf.config.search_options import PLAIN, SearchOptions
from tfaf.text.readers.lines import clean
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.text.vocabulary.tokenizers import WhitespaceTokenizer
from tfaf.translation.engines.limits import BatchLimit
from tfaf.translation.engines.lines import encode_lines, in_batches, pad_ids

LINES = [*DEV_SOURCES[:30], "", "Zebras!", " ".join(DEV_SOURCES[:3]), *DEV_SOURCES[30:66]]
SEARCHES = {
    "greedy": {},
    "beam": {"beam_size": 4, "n_best": 4},
    "sample": {"sample": True, "top_p": 0.95, "temperature": 1.5, "seed": 7, "n_best": 2},
}


@pytest.mark.parametrize("search", SEARCHES)
def test_the_batch_size_changes_nothing_and_scoring_agrees(translators, search):
    translator = translators["subwords"]
    alone, batched = (
        list(translator.search(LINES, size, **SEARCHES[search], **PLAIN)) for size in (1, 64)
    )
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
        assert translation.count("\n") <= line.count("\n")
        assert clean(line) or not translation


def test_it_reads_only_a_window_ahead(translators):
    endless = itertools.cycle(LINES[:2])
    found = itertools.islice(translators["words"].search(endless, window=4), 6)
    assert [row[0].text for row in found] == translators["words"].translate(LINES[:2]) * 3


def test_long_lines_are_whole_up_to_the_limit_and_named_above_it(translators):
    translator = translators["words"]
    # Each pair differs from the first only after its 700th word, on one side.
    sources = ["cat " * 700 + end for end in ("dog", "king", "dog")]
    targets = ["chat " * 700 + end for end in ("chien", "chien", "roi")]
    first, other_source, other_target = translator.score(sources, targets)
    assert abs(first - other_source) > 0.01
    assert abs(first - other_target) > 0.01
    with pytest.raises(UserError, match="line 2 is longer than 4,096 tokens"):
        translator.translate(["fine", "a " * 4097], split_sentences=False)
    with pytest.raises(UserError, match="line 1 is longer than 50,000 characters"):
        translator.translate(["a" * 50_001])
    with pytest.raises(UserError, match=r"line 1 is longer than 65 tokens.*lower beam_size"):
        translator.translate(["a " * 66], beam_size=1000, split_sentences=False)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda t: t.translate("one string"), "list of lines"),
        (lambda t: t.translate(["a", None]), "line 2 is NoneType"),
        (lambda t: t.search([], beams=2), "unknown search option beams"),
        (lambda t: t.score(["a", "b"], ["c"]), "2 sources and 1 targets"),
        (lambda t: list(t.align(["a"], [])), "1 sources and 0 targets"),
        (lambda t: t.translate(["a", "\ud800"]), "line 2 has a lone surrogate"),
        (lambda t: t.score(["a"], ["caf\udce9"]), "line 1 has a lone surrogate"),
        (lambda t: t.search([], beam_size=10**10), "beam_size .* 1000"),
        (lambda t: t.search([], sample=True, n_best=10**9), "n_best .* 1000"),
        (lambda t: t.search([], sample=True, top_k=10**10), "top_k"),
        (lambda t: t.search([], length_penalty=1e9), "length_penalty"),
        (lambda t: t.search([], batch_size=10**9), "from 1 to 10,000"),
        (lambda t: t.score(["a"], ["b"], batch_size=0), "from 1 to 10,000"),
        (lambda t: Translator(small_model(), t.tokenizers), "vocabulary sizes"),
    ],
)
def test_a_mistake_in_a_call_is_a_user_error(translators, mistake, message):
    with pytest.raises(UserError, match=message):
        mistake(translators["words"])


def test_batches_shrink_as_the_beam_grows():
    sizes = {
        beam: in_batches(lambda b: [len(b)] * len(b), range(64), [30] * 64, limit)[0]
        for beam in (1, 5, 100, 1000)
        for limit in [BatchLimit.for_search(64, beam)]
    }
    assert sizes == {1: 64, 5: 64, 100: 13, 1000: 1}


def test_details_describe_each_hypothesis(translators):
    translator, options = translators["subwords"], SEARCHES["beam"]
    lines = [*LINES[28:33], "a" * 50_001]
    asked = {"token_scores": True, "alignments": True, "flag_long_lines": True}
    *results, too_long = translator.search_in_detail(lines, **asked, **options)
    assert too_long == ([], "longer than 50,000 characters; split it into sentences")
    for line, result, plain in zip(
        lines, results, translator.search(lines[:-1], **options), strict=False
    ):
        assert [each.ids for each in result.hypotheses] == [each.ids for each in plain]
        for each in result.hypotheses:
            assert len(each.token_scores) == len(each.ids)
            assert sum(each.token_scores) == pytest.approx(each.score, abs=1e-3)
            assert [target for _, target in each.links] == list(range(len(each.text.split())))
            assert all(source < len(line.split()) for source, _ in each.links)


def test_a_protected_line_is_scored_and_aligned_as_it_was_searched(translators):
    translator, line = translators["subwords"], "The <b>cat</b> finds the key."
    ((best,),) = translator.search([line])
    assert translator.score([line], [best.text]) == pytest.approx([best.score], abs=1e-3)
    assert translator.score([line], [best.text], protect=False)[0] < best.score - 1
    (links,) = translator.align([line], [best])
    assert [target for _, target in links] == list(range(len(best.text.split())))


def test_a_limit_on_the_output_ends_the_translation(translators):
    (whole,), (cut,), (same,) = (
        next(translators["words"].search(LINES[:1], max_output_length=limit))
        for limit in (None, 2, 2**31 - 2)
    )
    assert cut.ids == (*whole.ids[:2], 3) != whole.ids
    assert same == whole


def test_split_sentences_are_translated_as_if_each_were_a_line(translators):
    translator = translators["subwords"]
    first, second, third = translator.search_in_detail(LINES[:3], alignments=True)
    lines = [f"{LINES[0]}  {LINES[1]}", "", LINES[2]]
    both, blank, alone = translator.search_in_detail(lines, alignments=True, split_sentences=True)
    (one,), (two,), (joined,) = first.hypotheses, second.hypotheses, both.hypotheses
    assert joined.text == f"{one.text}  {two.text}"
    assert joined.score == pytest.approx(one.score + two.score, abs=1e-4)
    shift = len(LINES[0].split()), len(one.text.split())
    assert joined.links == (*one.links, *((s + shift[0], t + shift[1]) for s, t in two.links))
    assert (blank.hypotheses[0].text, alone.hypotheses[0].text) == ("", third.hypotheses[0].text)


def test_quoted_sentences_and_the_lines_of_a_string_are_each_translated(translators):
    translator = translators["subwords"]
    one, two, three = translator.translate(LINES[:3])
    quoted = translator.translate([f'"{" ".join(LINES[:3])}"'], split_sentences=True)
    assert quoted == [f'"{one} {two} {three}"']
    for protect in (True, False):
        string = f"{LINES[0]}\r\n\n  {LINES[1]}\n"
        assert translator.translate([string], protect=protect) == [f"{one}\r\n\n  {two}"]


def test_a_network_and_its_tokenizers_become_a_stored_run(tmp_path):
    tokenizer = WhitespaceTokenizer(list("abcdefgh"), lowercase=True)
    network = small_model(cell="gru")
    translator = Translator(network, (tokenizer, tokenizer))
    assert translator.network is network
    loaded = Translator.load(translator.save(tmp_path / "run"))
    assert loaded.config == translator.config
    assert (loaded.config.model.cell, loaded.config.text.lowercase) == ("gru", True)
    assert loaded.score(["A b"], ["c D"]) == translator.score(["a b"], ["c d"])

    network.set_weights([np.nan * each for each in network.get_weights()])
    with pytest.raises(UserError, match=r"train\.learning_rate"):
        Translator.load(translator.save(tmp_path / "diverged"))


def test_replace_unknown_copies_the_most_attended_real_word():
    network = small_model(input_feeding=False)
    network.decoder.output_bias.assign(100 * np.eye(12)[1])
    tokenizer = WhitespaceTokenizer(list("abcdefgh"))
    translator = Translator(network, Tokenizers(tokenizer, tokenizer), load_config("paper"))
    lines = ["Zürich", "a §x b c", "", "h g"]
    assert translator.translate(lines, **PLAIN)[0] == " ".join(["<unk>"] * 12)  # The length limit.
    found = [best for (best,) in translator.search(lines, replace_unknown=True, **PLAIN)]
    ids = encode_lines(tokenizer, lines), [best.ids for best in found]
    attention = tf.function(translator.graph.attention, autograph=False)(*map(pad_ids, ids)).numpy()
    ends_win = False
    for line, best, weights in zip(lines, found, attention, strict=True):
        words = line.split()
        rows = weights[: len(best.ids) - 1, : len(words) + 1]
        ends_win |= any(np.argmax(rows, axis=1) == len(words))
        assert best.text.split() == [words[np.argmax(row[:-1])] for row in rows]
    assert ends_win, "the test should include a step that attends most to the end token"


def test_what_is_given_wins_over_the_stored_settings():
    stored = load_config("demo", ["search.beam_size=5", "search.replace_unknown=true"]).search
    assert SearchOptions.resolve(stored, beam_size=None).beam_size == 5
    given = SearchOptions.resolve(stored, beam_size=1, length_penalty=0, replace_unknown=False)
    assert (given.beam_size, given.length_penalty, given.replace_unknown) == (1, 0, False)
    assert SearchOptions.resolve(stored, sample=True).beam_size == 1


@pytest.mark.parametrize(
    ("lengths", "lanes", "beam_size", "sizes"),
    [
        ([60] * 10 + [20] * 30, 2, 1, [10, 30]),  # Each has half of the tokens.
        ([60] * 10 + [20] * 30, 1, 1, [40]),
        ([20] * 10, 2, 1, [10]),  # It is too little work for two lanes.
        ([20] * 10, 2, 4, [5, 5]),
        ([20] * 200, 2, 1, [8, 64, 64, 64]),
    ],
)
def test_a_short_input_is_spread_over_the_lanes(lengths, lanes, beam_size, sizes):
    batches, limit = [], BatchLimit.for_search(64, beam_size).spread(lanes, sum(lengths), beam_size)
    assert in_batches(lambda b: batches.append(b) or b, lengths, lengths, limit) == lengths
    assert sorted(map(len, batches)) == sizes
