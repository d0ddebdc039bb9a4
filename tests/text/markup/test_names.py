import pytest

from tests.translation.scripted import SUBWORDS, Scripted, best
from tfaf.text.markup.names import FREQUENT, Names
from tfaf.text.preparation import Preparation
from tfaf.text.spelling import Spelling
from tfaf.text.vocabulary.vocabularies import Vocabularies

PEOPLE = ["Okoro", "Svensson", "Tanaka", "Duval", "Haddad", "Quispe"]
NOUNS = ["bell", "spoon", "cloud", "rope", "lamp", "stone", "brush", "wheel"]
PAIRS = [
    *((f"We see {name} in 19{n}4.", f"On voit {name} en 19{n}4.") for n, name in enumerate(PEOPLE)),
    *((f"{word}, we see.", "On voit.") for word in ["Surely", "Sadly", "Often", "Now", "Here"]),
    *((f"We see the {noun}.", "On voit la chose.") for noun in NOUNS),
    *[("We see Paris and 2 cats, for 20 days.", "On voit Paris et 2 chats, 20 jours.")] * FREQUENT,
    ("We see London.", "On voit Londres."),
]
LATIN = Spelling()
NAMES = Names.learn(PAIRS, LATIN, LATIN)
CARRYING = Vocabularies(SUBWORDS.source.knowing(LATIN, NAMES), SUBWORDS.target)


def carried(text, names=NAMES, spelling=LATIN):
    return [text[start:end] for start, end in names.find(text, spelling)]


@pytest.mark.parametrize("word", ["Nakamura", "Okoro", "iPhone", "1904", "20", "7", "3:16"])
def test_rare_names_and_numbers_are_carried(word):
    assert carried(f"We see {word}.") == [word]


@pytest.mark.parametrize("word", ["London", "Paris", "Cats", "WE", "teapot", "2", "Dr."])
def test_what_is_translated_or_frequent_is_read(word):
    assert carried(f"We see {word} in Paris.") == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Necessarily, we see Ito.", ["Ito"]),
        ("We see. Necessarily. ¿Certainly? We see: Gladly", []),
        ('We see, "Necessarily."', []),
        ("We see Dr. Ito.", ["Ito"]),
        ("Okoro and NASA. NASA and Okoro.", ["Okoro", "NASA", "NASA", "Okoro"]),
    ],
)
def test_being_first_in_a_sentence_makes_no_word_a_name(line, expected):
    assert carried(line) == expected


def test_first_words_are_carried_where_the_training_text_copies_them():
    pairs = [
        (f"{name} sees the {noun}.", f"{name} voit la chose.")
        for name, noun in zip(PEOPLE, NOUNS, strict=False)
    ]
    assert carried("Ito sees the teapot.", Names.learn(pairs, LATIN, LATIN)) == ["Ito"]


@pytest.mark.parametrize("adapted", [["Имя"] * 6, ["Okoro", *(f"{name}s" for name in PEOPLE[1:])]])
def test_names_are_not_carried_where_the_training_text_adapts_them(adapted):
    pairs = [(f"I see {name} 1{n}.", f"Redzu {adapted[n]} 1{n}.") for n, name in enumerate(PEOPLE)]
    assert carried("I see Nakamura 1904.", Names.learn(pairs, LATIN, LATIN)) == ["1904"]


def test_a_training_pair_gets_the_same_marks_on_both_sides_and_may_change_a_numbers_format():
    source, target = "So Ito paid Abe [1] 31,500.75, not Ng.", "Abe a reçu 31 500,75 [1] d'Ito."
    names = Names.learn([*PAIRS, ("So paid 1,000.5, not", "1 000,5")], LATIN, LATIN)
    vocabularies = Vocabularies(SUBWORDS.source.knowing(LATIN, names), SUBWORDS.target)
    assert Preparation(vocabularies).pair(source, target) == (
        "So [1] paid [2] [3] [1004],[1005].[1006], not Ng.",
        "[2] a reçu [1004] [1005],[1006] [3] d'[1].",
    )


def test_training_teaches_several_marks():
    assert {Preparation(CARRYING).training_pair(*pair)[0].split()[2] for pair in PAIRS[:6]} > {
        "[1]"
    }


def test_each_sentence_numbers_its_own_marks():
    answers = {"We see [1] in [1002].": "En [1002], on voit [1]."}
    found = best(Scripted(answers, CARRYING), "We see Ito in 2031. We see Abe in 1066.")
    assert found.text == "En 2031, on voit Ito. En 1066, on voit Abe."


def test_a_name_whose_mark_is_dropped_is_kept():
    assert "Ito" in best(Scripted(lambda _: "On voit.", CARRYING), "We see Ito.").text


def test_a_term_of_the_glossary_is_not_carried():
    translator = Scripted(lambda source: source.replace("We see", "On voit"), CARRYING)
    assert best(translator, "We see Ito.", glossary={"Ito": "Itō"}).text == "On voit Itō."
