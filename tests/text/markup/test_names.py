import pytest

from tests.translation.scripted import SUBWORDS, Scripted, best
from tfaf.text.markup.names import FREQUENT, Names
from tfaf.text.vocabulary.vocabularies import Vocabularies

PEOPLE = ["Okoro", "Svensson", "Tanaka", "Duval", "Haddad", "Quispe"]
NOUNS = ["bell", "spoon", "cloud", "rope", "lamp", "stone", "brush", "wheel"]
PAIRS = [
    *((f"We see {name} in 19{n}4.", f"On voit {name} en 19{n}4.") for n, name in enumerate(PEOPLE)),
    *((f"We see the {noun}.", "On voit la chose.") for noun in NOUNS),
    *[("We see Paris and 2 cats, for 20 days.", "On voit Paris et 2 chats, 20 jours.")] * FREQUENT,
    ("We see London.", "On voit Londres."),
]
NAMES = Names.learn(PAIRS)
CARRYING = Vocabularies(SUBWORDS.source.carrying(NAMES), SUBWORDS.target)


@pytest.mark.parametrize("word", ["Nakamura", "Okoro", "iPhone", "1904", "20", "7"])
def test_rare_names_and_numbers_are_carried(word):
    assert NAMES.carries(word)


@pytest.mark.parametrize("word", ["London", "Paris", "Cats", "WE", "teapot", "2"])
def test_what_is_translated_or_frequent_is_read(word):
    assert not NAMES.carries(word)


def test_names_are_not_carried_where_the_training_text_transliterates_them():
    names = Names.learn(
        [(f"I see {name} 1{n}.", f"Вижу Имя 1{n}.") for n, name in enumerate(PEOPLE)]
    )
    assert (names.carries("Nakamura"), names.carries("1904")) == (False, True)


def test_a_training_pair_gets_the_same_marks_on_both_sides_and_may_change_a_numbers_format():
    source, target = "Ito paid Abe [1] 31,500.75, not Ng.", "Abe a reçu 31 500,75 [1] d'Ito."
    assert NAMES.model_copy(update={"known": {"paid", "not"}}).mask_pair(source, target, False) == (
        "[2] paid [3] [1] [1004],[1005].[1006], not Ng.",
        "[3] a reçu [1004] [1005],[1006] [1] d'[2].",
    )


def test_training_teaches_several_marks():
    assert {NAMES.mask_pair(*pair)[0].split()[2] for pair in PAIRS[:6]} > {"[1]"}


def test_each_sentence_numbers_its_own_marks():
    answers = {"We see [1] in [1002].": "En [1002], on voit [1]."}
    found = best(Scripted(answers, CARRYING), "We see Ito in 2031. We see Abe in 1066.")
    assert found.text == "En 2031, on voit Ito. En 1066, on voit Abe."


def test_a_name_whose_mark_is_dropped_is_kept():
    assert "Ito" in best(Scripted(lambda _: "On voit.", CARRYING), "We see Ito.").text


def test_a_term_of_the_glossary_is_not_carried():
    translator = Scripted(lambda source: source.replace("We see", "On voit"), CARRYING)
    assert best(translator, "We see Ito.", glossary={"Ito": "Itō"}).text == "On voit Itō."
