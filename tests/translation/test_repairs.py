"""Nothing is left out or made up: splitting, the check, repairing, and what is carried."""

import copy

import pytest

from tests.lines import NUMBERS, REPAIRS
from tests.translation.scripted import SUBWORDS, Scripted, best, kinds
from tfaf.config.search_options import PLAIN
from tfaf.text.markup.names import Names
from tfaf.translation.check import without_marks
from tfaf.translation.numbers import lost_numbers

LONG = "The cat sleeps, and the dog finds the key."
CLAUSES = {
    "The cat sleeps,": "Le/0 chat/1 dort./2",
    "and the dog finds the key.": "Et/0 le/1 chien/2 trouve/3 la/4 clé./5",
}
WHOLE = "Le chat dort, et le chien trouve la clé."
GOOD = "Le/0 chat/1 dort,/2 et/3 le/4 chien/5 trouve/6 la/7 clé./8"
FAULTY = {
    "left_out": "Le/0 chat/1 dort./2",
    "invented": GOOD + " Il/- fait/- beau/- ici./-",
    "repeating": GOOD + " le/4 chien/5 trouve/6 la/7 clé./8",
}


def test_sentences_are_translated_apart_and_their_spacing_is_put_back():
    model = Scripted(
        {"It is late.": "Il est tard.", "Go.": "Va.", "It is late. Go.": "Il est tard."}
    )
    found = best(model, "It is late.  Go.\tGo. (3)", token_scores=True)
    assert found.text == "Il est tard.  Va.\tVa. (3)"
    assert found.score == pytest.approx(-3) == sum(found.token_scores)
    assert len(found.token_scores) == len(found.ids)
    assert best(model, "It is late. Go.", **PLAIN).text == "Il est tard."


def test_a_split_line_has_as_many_hypotheses_as_were_asked_for():
    model = Scripted({"One.": ["Un.", "Une."], "Two.": ["Deux.", "Une paire de deux."]})
    beams, samples, signs = (
        [each.text for each in next(model.search([line], n_best=2, **options))]
        for line, options in [
            ("One. Two.", {"beam_size": 2}),
            ("One. Two. (3)", {"sample": True}),
            ("#", {"sample": True}),
        ]
    )
    assert beams == ["Un. Deux.", "Un. Une paire de deux."]  # The length penalty favours it.
    assert (samples, signs) == (["Un. Deux. (3)", "Une. Une paire de deux. (3)"], ["#", "#"])


def test_a_good_translation_is_searched_once_and_has_no_warning():
    model = Scripted({LONG: GOOD})
    found = best(model, LONG)
    assert (found.text, kinds(found), model.asked) == (WHOLE, [], [LONG])


@pytest.mark.parametrize("kind", FAULTY)
def test_a_fault_is_repaired_by_translating_the_clauses_apart(kind):
    model = Scripted({LONG: FAULTY[kind], **CLAUSES})
    assert kinds(best(model, LONG, repair=False)) == [kind]
    found = best(model, LONG)
    assert (found.text, kinds(found)) == (WHOLE, [])


def test_a_greedy_translation_with_a_fault_is_searched_again_with_a_beam():
    answers = iter([FAULTY["left_out"], GOOD])
    model = Scripted(lambda source: next(answers))
    assert (best(model, LONG).text, model.asked) == (WHOLE, [LONG, LONG])


def test_clauses_that_are_no_better_are_dropped_and_the_warning_names_what_is_missing():
    model = Scripted(lambda source: FAULTY["left_out"] if source == LONG else "a/- b/- c/- d/-")
    found = best(model, LONG)
    assert found.text == "Le chat dort."
    assert found.warnings == (
        ("left_out", 'nothing seems to translate "and the dog finds the key."'),
    )


def test_tags_and_placeholders_survive_repairing():
    clauses = {
        "The cat sleeps,": "Le/0 chat/1 dort,/2",
        "and the dog finds [1].": "et/0 le/1 chien/2 trouve/3 [1]./4",
    }
    model = Scripted({"The cat sleeps, and the dog finds [1].": FAULTY["left_out"], **clauses})
    found = best(model, "The cat sleeps, and the <b>dog</b> finds {what}.")
    assert found.text == "Le chat dort, et le <b>chien</b> trouve {what}."


@pytest.mark.parametrize(
    ("line", "read"),
    [
        ("It costs ¥1,200.50, $ 5 or £3 million.", "It costs [1], $ 5 or £3 million."),
        ("Use 10⁶ or 10⁻³ m².", "Use [1] or [2] m[3]."),
        ("Meet Paweł in Łódź.", "Meet [1] in [2]."),
        ("Write 東京 now.", "Write [1] now."),
        ("Use 3×4 ±2 Acme™.", "Use [1] [2] Acme[3]."),
        ("Ask @me about #rain :wave:", "Ask [1] about [2] [3]"),
        ("Copy $1 to $dir, :name and __to__.", "Copy [1] to [2], [3] and [4]."),
        ("See :ref:`the guide` or ``a b``.", "See [1] or [2]."),
        ("Values <10 are low and >50 high.", "Values <10 are low and >50 high."),
        ("If x<y holds for all and z>0.", "If x<y holds for all and z>0."),
        ("A 5 %discount.", "A 5 %discount."),
        ("It&apos;s a&nbsp;b.", "It&apos;s a[1]b."),
    ],
)
def test_what_the_model_cannot_know_is_carried_past_it(line, read):
    model = Scripted(lambda source: source)
    assert (best(model, line).text, model.asked) == (line, [read])


def test_a_quotation_mark_that_the_model_lacks_is_read_in_its_plain_form():
    model = Scripted({"Don't go.": "Reste."})
    assert best(model, "Don’t go.").text == "Reste."


def test_a_carried_word_has_a_warning_since_it_is_not_translated():
    assert kinds(best(Scripted({"In [1].": "A [1]."}), "In Łódź.")) == ["unknown_characters"]


def test_a_run_of_capitals_is_read_in_small_letters_and_written_in_capitals():
    model = Scripted({"Now the black cat sleeps.": "Là/0 le/1 chat/3 noir/2 dort./4"})
    assert best(model, "Now THE BLACK CAT sleeps.").text == "Là LE CHAT NOIR dort."


def test_a_run_of_acronyms_is_read_as_it_is():
    model = Scripted({"The SNOMED CT sleeps.": "Le/0 CT/2 de/1 SNOMED/1 dort./3"})
    assert best(model, "The SNOMED CT sleeps.").text == "Le CT de SNOMED dort."


def test_a_number_that_the_model_reads_and_loses_is_then_carried():
    source = copy.copy(SUBWORDS.source)
    source.names = Names(kinds=("number",), known=frozenset({"1970"}))
    answers = {
        "Since 1970.": "Depuis 70.",
        "Since [1001].": "Depuis [1001].",
        "In 1970.": "En 1970.",
    }
    model = Scripted(answers, SUBWORDS._replace(source=source))
    assert model.translate(["In 1970.", "Since 1970."]) == ["En 1970.", "Depuis 1970."]
    assert model.translate(["Since 1970."], repair=False) == ["Depuis 70."]


@pytest.mark.parametrize(
    ("line", "answer", "expected", "warnings"),
    [
        ("hello", "b) Bonjour", "Bonjour", []),
        ("hello", "12 Bonjour", "Bonjour", []),
        ("Side bar", "2.2 Barre", "Barre", []),
        ("Twenty cats", "20 chats", "20 chats", []),
        ("hello", "Annexe 2", "Annexe 2", ["invented"]),
        ("Unpin", "- - - -", "Unpin", ["empty"]),
        ("Unpin", ["-" + " -" * 30, "Non"], "Unpin", ["empty"]),
        ("Unpin", "", "Unpin", ["empty"]),
    ],
)
def test_a_label_gains_no_list_mark_and_loses_no_words(line, answer, expected, warnings):
    found = best(Scripted({line: answer}), line)
    assert (found.text, kinds(found)) == (expected, warnings)


@pytest.mark.parametrize(("line", "answers", "expected"), REPAIRS)
def test_a_translation_is_changed_only_where_it_is_wrong(line, answers, expected):
    listener = Scripted(lambda source: source)
    listener.translate([line], repair=False)
    sentences = sorted(listener.asked, key=line.find)
    model = Scripted(lambda source: dict(zip(sentences, answers, strict=True)).get(source, ""))
    assert best(model, line).text == expected


@pytest.mark.parametrize(("source", "translation", "has_changed"), NUMBERS)
def test_a_number_may_change_its_form_but_not_its_value(source, translation, has_changed):
    assert bool(lost_numbers(without_marks(source), without_marks(translation))) == has_changed


def test_clauses_without_words_never_replace_a_sentence():
    model = Scripted(lambda source: FAULTY["invented"] if source == LONG else "")
    assert best(model, LONG).text == f"{WHOLE} Il fait beau ici."
