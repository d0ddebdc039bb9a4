"""Tags, placeholders, terms and warnings, with models whose every word and weight is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import STORED, small_transformer
from tests.lines import LINES, STRAY_MARKS, assert_nothing_is_lost
from tests.translation.scripted import CONFIG, Scripted, best, kinds
from tfaf import Seq2Seq, Translator
from tfaf.config.search_options import PLAIN
from tfaf.text.vocabulary.stored import load_vocabularies
from tfaf.text.vocabulary.vocabularies import Vocabularies, WordVocabulary

CAT = {"The black cat likes fish": "Le/0 chat/2 noir/1 aime/3 le/4 poisson/4"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("The <b>black</b> cat likes fish", "Le chat <b>noir</b> aime le poisson"),
        (
            "The black cat likes <a href='x'>fish</a>",
            "Le chat noir aime le <a href='x'>poisson</a>",
        ),
        ("The <i>black</i> <b>cat</b> likes fish", "Le <b>chat</b> <i>noir</i> aime le poisson"),
        ("The <i>black <b>cat</b></i> likes fish", "Le <i><b>chat</b> noir</i> aime le poisson"),
        ("The black cat<br/>likes fish 🐟", "Le chat noir<br/>aime le poisson 🐟"),
        ("<bx/> The black cat <ex/>likes fish", "<bx/> Le chat noir <ex/>aime le poisson"),
        ("THE <b>BLACK</b> CAT LIKES FISH", "LE CHAT <b>NOIR</b> AIME LE POISSON"),
    ],
)
def test_tags_go_to_the_words_that_translate_their_content(line, expected):
    assert best(Scripted(CAT), line).text == expected


def test_links_count_the_words_of_the_lines_with_their_tags():
    found = best(Scripted(CAT), 'The <g id="1">black</g> cat likes fish', alignments=True)
    assert found.text.split() == ["Le", "chat", "<g", 'id="1">noir</g>', "aime", "le", "poisson"]
    assert found.links == ((0, 0), (3, 1), (2, 3), (4, 4), (5, 5), (5, 6))


def test_links_count_words_between_the_spaces_of_the_joined_line():
    model = Scripted({"A cat.": "猫。/1", "Fine.": "好/0 OK。/0"})
    found = best(model, "A cat. Fine.", alignments=True, split_sentences=True)
    assert (found.text, found.links) == ("猫。好 OK。", ((1, 0), (2, 0), (2, 1)))


def test_a_line_break_stays_between_translations_that_have_no_space_between_them():
    assert best(Scripted({"Good.": "好。", "Fine.": "OK。"}), "Good.\nFine.").text == "好。\nOK。"


def test_the_model_reads_only_what_has_words():
    model = Scripted({"Hello [1].": "Salut [1].", "Fine.": "Bien."})
    lines = ["<p>Hello {name}.</p><p>Fine.</p>", "www.a.org", "#", "€  45", "(3)", "?!", ""]
    assert model.translate(lines) == ["<p>Salut {name}.</p><p>Bien.</p>", *lines[1:]]
    assert sorted(model.asked) == ["Fine.", "Hello [1]."]


@pytest.mark.parametrize(
    ("line", "answer", "expected", "doubtful"),
    [
        ("{a} sees {b}", "[2]/2 voit/1 [1]/0", "{b} voit {a}", False),
        ("{a} sees {b}", "(1)/0 voit/1 [/2 2/2 ]/2 [2]/2", "{a} voit {b}", False),
        ("{a} sees {b}", "[1]/0 voit/1 l'[2]/2", "{a} voit l’{b}", False),
        ("{a} sees {b}", "voit/1", "{a} voit {b}", True),
        ("{a} sees {b}", "", "{a} {b}", True),
        ("%s sees %d", "[2]/2 voit/1 [1]/0", "%s voit %d", True),  # A program fills them in order.
        ("%1$s sees %2$d", "[2]/2 voit/1 [1]/0", "%2$d voit %1$s", False),
    ],
)
def test_placeholders_come_back_once(line, answer, expected, doubtful):
    found = best(Scripted({"[1] sees [2]": answer}), line, repair=False)
    assert (found.text, "moved_placeholder" in kinds(found)) == (expected, doubtful)


@pytest.mark.parametrize("repair", [True, False])
@pytest.mark.parametrize(("line", "answer", "expected", "doubtful"), STRAY_MARKS)
def test_no_mark_reaches_the_reader(line, answer, expected, doubtful, repair):
    found = best(Scripted(lambda source: answer), line, repair=repair)
    is_doubted = bool({"moved_placeholder", "invented"} & set(kinds(found)))
    assert (found.text, is_doubted) == (expected, doubtful)


def test_without_protection_a_model_may_write_any_number_in_brackets():
    model = Scripted({"the second of a": "a[1]"})
    assert best(model, "the second of a", protect=False).text == "a[1]"


def test_a_word_models_unknown_token_gives_way_to_the_placeholder():
    words = WordVocabulary(["sees", "voit", "me"])
    model = Scripted({"me sees <unk>": "<unk>/2 me/0 voit/1"}, Vocabularies(words, words))
    found = best(model, "me sees {b}")
    assert (found.text, kinds(found)) == ("{b} me voit", ["moved_placeholder"])


def test_the_messages_of_an_icu_plural_are_translated_with_a_number_for_the_count():
    answers = {"See [1].": "Voir [1].", "no file": "aucun fichier", "23 files": "23 fichiers"}
    model = Scripted(answers | {"1 file": "1 fichier"})
    found = best(model, "See {n, plural, =0 {no file} one {# file} other { # files }}.")
    assert (
        found.text == "Voir {n, plural, =0 {aucun fichier} one {# fichier} other { # fichiers }}."
    )


def test_a_count_that_the_model_spells_out_is_read_as_a_placeholder():
    model = Scripted({"1 day": "un jour", "23 day": "vingt-trois jours", "[1] day": "[1] jour"})
    assert best(model, "{n, plural, one {# day}}").text == "{n, plural, one {# jour}}"


@pytest.mark.parametrize(
    ("line", "options", "expected"),
    [
        ("a & b", {}, "<i> & b"),
        ("a &amp; b", {"escaped": True}, "&lt;i&gt; &amp; b"),
        ("<i>a &amp; b</i>", {}, "<i>&lt;i&gt; &amp; b</i>"),
        ("<i>a & b</i>", {}, "<i>&lt;i&gt; & b</i>"),
    ],
)
def test_what_the_model_writes_is_escaped_as_the_source_is(line, options, expected):
    assert best(Scripted({"a & b": "<i> & b"}), line, **options).text == expected


def test_without_protection_the_model_reads_the_line_as_it_is():
    line = "<b>SAVE</b> %s"
    assert best(Scripted({line: "ok"}), line, protect=False).text == "ok"


def test_a_model_that_knows_only_capitals_reads_them():
    words = WordVocabulary(["SAVE", "GARDER"])
    assert best(Scripted({"SAVE": "GARDER"}, Vocabularies(words, words)), "SAVE").text == "GARDER"


def test_a_line_beyond_an_exports_positions_is_flagged_by_itself_unless_it_may_be_cut():
    model, lines = Scripted(lambda source: source), ["a " * 501, "a"]
    rows = model.search_in_detail(lines, flag_long_lines=True, split_sentences=False)
    assert [row.error for row in rows] == ["longer than 500 tokens; split it into sentences", None]
    assert model.translate(lines) == [lines[0].strip(), "a"]
    assert max(len(source.split()) for source in model.asked) <= 150


@pytest.mark.parametrize(
    ("line", "answer", "expected"),
    [
        ("The cat finds me.", "Le chat me trouve.", []),
        ("Pay $1,299.50 at 09:30.", "Payez 1 299,50 $ à 9 h 30.", []),
        ("no no no no no", "non non non non non", []),
        ("At 5 pm.", "A 18 heures.", ["changed_number"]),
        ("New York", "New York", []),
        ("The cat finds me.", "", ["empty"]),
        ("The", "Le chat " * 7, ["cut_off", "repeating"]),
        ("The cat finds me.", "The cat finds me.", ["copied"]),
        ("It is 1.5 m.", "Il fait 15 m.", ["changed_number"]),
    ],
)
def test_warnings(line, answer, expected):
    found = best(Scripted({line: answer.strip()}), line, **PLAIN)
    assert kinds(found) == expected
    assert found.confidence == pytest.approx(np.exp(-1 / len(found.ids)))


def test_characters_that_a_model_lacks_are_named_and_logged_once(caplog):
    marian = load_vocabularies(STORED.with_name("format-3") / "marian/vocabulary", CONFIG.text)
    model = Scripted(lambda source: "a", marian)
    rows = list(model.search_in_detail(["a", "a < 猫", "a ≠ a"], **PLAIN))
    assert [kinds(row.hypotheses[0]) for row in rows] == [[], *[["unknown_characters"]] * 2]
    for _ in range(2):
        model.translate(["a", "a < 猫", "a ≠ a"], **PLAIN)
    (message,) = caplog.messages
    assert message.startswith('line 2: the model cannot read "<", "猫"')


class Arbitrary(Scripted):
    def _attention(self, source, width, answer, text, ids):
        return np.random.default_rng(width).dirichlet([0.1] * (width + 1), len(ids))[:, :-1]


@settings(max_examples=100)
@given(
    LINES,
    st.lists(st.sampled_from([*"[]()<>&132 .猫", "[1]", "[3]", "</b>", " chat"])),
    st.booleans(),
)
def test_nothing_is_lost_whatever_the_model_writes(line, written, split):
    answer = " ".join("".join(written).split())
    model = Arbitrary(lambda source: answer if source else "")
    options = {"split_sentences": split, "glossary": {"cat": "a<b"}, "alignments": True}
    found = best(model, line, escaped=True, **options)
    assert_nothing_is_lost(line, found.text)
    assert all(s < len(line.split()) and t < len(found.text.split()) for s, t in found.links)


@pytest.fixture(scope="module")
def untrained(translators):
    tokenizers = translators["subwords"].tokenizers
    sizes = {f"{side}_vocab_size": getattr(tokenizers, side).size for side in tokenizers._fields}
    return Translator(Seq2Seq(**{**small_transformer().architecture, **sizes}), tokenizers)


@given(st.lists(LINES, max_size=4))
def test_nothing_is_lost_by_a_model_with_random_weights(untrained, lines):
    translations = untrained.translate(lines, escaped=True, max_output_length=12)
    for line, translation in zip(lines, translations, strict=True):
        assert_nothing_is_lost(line, translation)


def test_tags_may_be_nested_to_any_depth():
    line = "{}The {}black{} cat likes fish{}".format(
        *(tag * 1500 for tag in ("<a>", "<b>", "</b>", "</a>"))
    )
    assert "<b>noir</b>" in best(Scripted(CAT), line).text


def test_a_line_of_thousands_of_placeholders_comes_back_as_it_is():
    line = " ".join(f"{{name{number}}}, {number}" for number in range(3000))
    assert best(Scripted({}), line).text == line
