"""What is learned about each side's spelling, and what reads it, in Python and in a graph."""

import itertools

import pytest

from tests.conversion.exporting.scripted import ScriptedGraph
from tests.helpers import learnt_vocabularies
from tests.translation.scripted import Scripted, best
from tfaf import UserError, load_config
from tfaf.data.spelling import learn_spelling
from tfaf.text.spelling import Spelling
from tfaf.text.vocabulary.stored import load_vocabularies, save_vocabularies

WIXARIKA = [
    ("m+k+ 'uka p+t+a ki.", "Esa mujer tiene una casa."),
    ("ne 'aix+ pa'ane.", "Yo estoy bien."),
    ("ts+k+ ha p+'ie.", "El perro bebe agua."),
    ("h+am+k+ 'uka ki.", "Yo quiero agua."),
] * 10
STOPS = [
    ("ዝናቡ፡ቆመ፡፡", "The rain stopped."),
    ("ཆར་པ་ཆད་སོང་།", "The rain stopped."),
    ("Պու կտրվեց:", "The rain stopped."),
    ("Πού είναι;", "Where is it?"),
    ("बारिश रुक गई |", "The rain stopped."),
    ("डा. थापा आउनुहुन्छ।", "Doctor Thapa comes."),
    ("وصل د. سمير أمس.", "Doctor Samir came."),
] * 6


def learnt(pairs):
    return learn_spelling(*zip(*pairs, strict=True), Spelling())


def both_doors(vocabularies, line, answer):
    """Returns the translation and what the model read, which are the same in Python and a graph."""
    model = Scripted(answer, vocabularies, languages=(None, None))
    text = best(model, line, repair=False).text
    in_graph, asked, _ = ScriptedGraph(vocabularies, (None, None)).translate(line, answer)
    assert in_graph == text
    assert set(asked) <= set(model.asked)
    return text, asked


@pytest.mark.parametrize(
    ("pairs", "letters"),
    [
        (WIXARIKA, "'+"),
        ([("Ye' di'wa be' ã.", "Yo bebo.")] * 9, "'"),
        ([("L'eau est-elle là, 2+2 ?", "Is water there, 2+2?")] * 9, ""),
        ([("'It's late,' he said.", "« Il est tard », dit-il.")] * 9, ""),
        ([("猫，狗・鸟。", "Cats, dogs, birds.")] * 9, ""),
    ],
)
def test_a_sign_is_a_letter_only_if_it_is_used_as_one(pairs, letters):
    assert learnt(pairs).letters == letters


def test_a_sign_that_ends_lines_on_both_sides_ends_no_sentence():
    assert learnt([("ya ki,", "la casa,"), ("ha:", "agua:")] * 9).sentence_ends == ()


def test_a_word_that_also_ends_lines_is_no_abbreviation():
    pairs = [("Ing. Ito kam. Er kam. Ing. Abe ging.", "a"), ("Abe kam.", "b"), ("Er ging.", "c")]
    assert learnt(pairs * 9).abbreviations == ("Ing",)


def test_sentences_end_where_the_training_text_ends_them():
    sentences = [source for source, _ in STOPS[:7]]
    _, asked = both_doors(learnt_vocabularies(STOPS), " ".join(sentences), lambda _: "The rain.")
    assert asked == sentences


def test_text_without_capitals_is_split_and_read_in_small_letters():
    line = "Ne 'aix+ pa'ane. m+k+ ʼuka p+t+a ki. 'uka pa’ane."
    text, asked = both_doors(learnt_vocabularies(WIXARIKA), line, lambda _: "Yo estoy bien.")
    assert asked == ["ne 'aix+ pa'ane.", "m+k+ 'uka p+t+a ki.", "'uka pa'ane."]
    assert text == " ".join(["Yo estoy bien."] * 3)


@pytest.mark.parametrize("line", ["Yo quiero agua.", "YO QUIERO AGUA."])
def test_a_target_without_capitals_gets_none(line):
    vocabularies = learnt_vocabularies([pair[::-1] for pair in WIXARIKA])
    assert both_doors(vocabularies, line, lambda _: "ne ha ki.")[0] == "ne ha ki."


def test_a_term_is_a_whole_word_where_signs_are_letters():
    into = Scripted(
        lambda _: "ne/0 h+am+k+/2 ./2", learnt_vocabularies([p[::-1] for p in WIXARIKA])
    )
    assert best(into, "Yo quiero agua.", glossary={"agua": "ha"}).text == "ne ha ."
    out_of = Scripted(lambda _: "Yo/0 quiero./1", learnt_vocabularies(WIXARIKA))
    assert best(out_of, "ne h+am+k+.", glossary={"am": "mar", "m+k+": "esa"}).text == "Yo quiero."


@pytest.mark.parametrize("letter", "ʻ'+")
def test_subwords_reach_across_any_letter(letter):
    pairs = [
        ("The fish.", "Ua kike i ka ika.".replace("ik", f"i{letter}").replace("ki", f"{letter}i"))
    ] * 9
    target = learnt_vocabularies(pairs).target
    assert target.encode([pairs[0][1]]).lengths.tolist() == [6]


def test_capitals_follow_the_targets_own_alphabet():
    pairs = [("The teacher brought the book.", "Öğretmen kitabı getirdi.")] * 9
    text, asked = both_doors(learnt_vocabularies(pairs), pairs[0][0].upper(), lambda _: pairs[0][1])
    assert (text, asked) == ("ÖĞRETMEN KİTABI GETİRDİ.", [pairs[0][0]])
    _, asked = both_doors(
        learnt_vocabularies([p[::-1] for p in pairs]), text, lambda _: "The book."
    )
    assert asked == [pairs[0][1]]


def test_a_split_quotation_gets_the_targets_own_marks():
    pairs = [('He said: "Go now."', "Il dit : « Va vite. »")] * 9
    answers = {'He said: "Go.': 'Il dit : "Va.', "Go now.": "Va vite."}
    text, _ = both_doors(learnt_vocabularies(pairs), 'He said: "Go. Go now."', answers.__getitem__)
    assert text == "Il dit : « Va. Va vite. »"


def test_a_word_of_a_line_in_capitals_is_an_acronym_if_the_model_is_surer_of_that():
    common = ["".join(each) for each in itertools.product("bdfg", "aeiu", "klmnp")]
    pairs = [(" ".join(common), "a")] * 20 + [("Then the WHO met men who sang.", "A a")] * 9
    vocabularies = learnt_vocabularies(pairs)
    for acronym, expected in [("Oms", "OMS"), ("a", "QUI QUI")]:
        model = Scripted({"Then the who met": "Qui qui", "Then the WHO met": acronym}, vocabularies)
        model.score_of = lambda text: -0.1 if text == "Oms" else -1.0
        assert best(model, "THEN THE WHO MET").text == expected
    sentences = ScriptedGraph(vocabularies).read(["THEN THE WHO MET"]).sentences
    readings = sentences.read[0].numpy(), sentences.with_acronyms[0].numpy()
    assert readings == (b"Then the who met", b"Then the WHO met")


def test_the_spelling_is_stored_with_the_vocabulary(tmp_path):
    vocabularies, text = learnt_vocabularies(WIXARIKA), load_config("small").text
    save_vocabularies(vocabularies, tmp_path / "saved")
    loaded = load_vocabularies(tmp_path / "saved", text)
    assert [each.spelling for each in loaded] == [each.spelling for each in vocabularies]
    assert (loaded.source.spelling.letters, loaded.source.names) == (
        "'+",
        vocabularies.source.names,
    )
    (tmp_path / "saved/target.spelling.json").write_text('{"letters": ')
    with pytest.raises(UserError, match=r"target\.spelling\.json is cut or damaged"):
        load_vocabularies(tmp_path / "saved", text)


def test_a_number_in_brackets_is_text_where_the_other_side_never_has_it():
    pairs = [(f"We saw {n} men.", f"A rí mẹ́ta [{n}] ọkùnrin.") for n in range(10, 30)]
    for own in (pairs, [pair[::-1] for pair in pairs]):
        source, target = own[5]
        assert both_doors(learnt_vocabularies(own), source, {source: target}.get) == (
            target,
            [source],
        )


def test_a_word_with_a_rare_accent_is_read():
    pairs = [("ilé ìjà bá " * 30, "a big house")] * 200 + [("ìjàḿbà", "an accident")]
    assert both_doors(learnt_vocabularies(pairs), "ilé ìjàḿbà", lambda _: "a")[1] == ["ilé ìjàḿbà"]
