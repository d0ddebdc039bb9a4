import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfaf.text.markup.sentences import sentences_of, space_after
from tfaf.text.readers.languages import Languages
from tfaf.text.readers.lines import clean
from tfaf.text.spelling import Spelling


@pytest.mark.parametrize(
    ("line", "language", "expected"),
    [
        ("Dr. Smith reads. He sits.", "en", ["Dr. Smith reads. ", "He sits."]),
        ("Er kam am 3. Mai. Gut.", "de", ["Er kam am 3. Mai. ", "Gut."]),
        ("猫在市场。好吗？", "en", ["猫在市场。", "好吗？"]),
        ("Wait. ?!", "en", ["Wait. ?!"]),
        (
            "J. R. Gray met us at 5 p.m. in St. Albans.",
            "en",
            ["J. R. Gray met us at 5 p.m. in St. Albans."],
        ),
        ("See Fig. 3 in the U.S. We left.", "en", ["See Fig. 3 in the U.S. ", "We left."]),
        ("&quot; Go . &quot; We left .", "en", ["&quot; Go . &quot; ", "We left ."]),
        ("it is late . go .", "en", ["it is late . ", "go ."]),
        (" ", "en", [""]),
        ('"It rains. We stay. Sit."', "en", ['"It rains. ', "We stay. ", 'Sit."']),
        (
            'He said, "Go. Now." "Why?" he asks.',
            "en",
            ['He said, "Go. ', 'Now." ', '"Why?" he asks.'],
        ),
        ("« Il pleut. Viens. » « Non. »", "fr", ["« Il pleut. ", "Viens. » ", "« Non. »"]),
        ("„Es regnet. Komm.“ Er kam.", "de", ["„Es regnet. ", "Komm.“ ", "Er kam."]),
        ("(It rains. We stay.) Fine.", "en", ["(It rains. ", "We stay.) ", "Fine."]),
        ("「猫です。犬です。」はい。", "ja", ["「猫です。", "犬です。」", "はい。"]),
        ("Done. [1] left.", "en", ["Done. ", "[1] left."]),
        ("Lee et al. (2019) and Ng et al. [4] agree.", "en", None),
        ("It is 5 ft. (1.5 m) long, says Acme Inc. Chief Doe.", "en", None),
        ("La Sra. López vive aquí.", "es", None),
        ("წვიმა შეწყდა. ბავშვები გავიდნენ.", "ka", ["წვიმა შეწყდა. ", "ბავშვები გავიდნენ."]),
        ("ភ្លៀងឈប់ហើយ។ក្មេងៗចេញ។", "km", ["ភ្លៀងឈប់ហើយ។", "ក្មេងៗចេញ។"]),
        ("မိုးတိတ်ပြီ။ ကလေးတွေ။", "my", ["မိုးတိတ်ပြီ။ ", "ကလေးတွေ။"]),
        ("Πού είναι; Δεν τον βλέπω.", "el", ["Πού είναι; ", "Δεν τον βλέπω."]),
        ("We sat; Ann stood.", "en", None),
        ("“जल्दी आओ!” माँ ने कहा। बच्चे दौड़े।", "hi", ["“जल्दी आओ!” माँ ने कहा। ", "बच्चे दौड़े।"]),
        ("Ua pau. ʻO Keola ke kumu.", "haw", ["Ua pau. ", "ʻO Keola ke kumu."]),
    ],
)
def test_sentences(line, language, expected):
    assert sentences_of(clean(line), Spelling(language)) == (expected or [line])


@given(st.text(st.sampled_from("aB.?。猫\"'() \n\u00a01é"), max_size=40))
def test_splitting_loses_no_text(line):
    assert "".join(sentences_of(clean(line), Spelling())) == clean(line)


@pytest.mark.parametrize("given", ["de", "DE", "de-DE", "de_AT", "deu", "deu_Latn"])
def test_a_language_is_known_by_any_of_its_codes(given):
    assert Languages(given, "hch").codes() == ["de", "hch"]


def test_a_language_name_gets_no_rules_and_a_warning(caplog):
    assert Languages("German", None).codes() == [None, None]
    assert "German is not a code" in caplog.text


@pytest.mark.parametrize(
    ("text", "tokenised", "space"),
    [
        ("Un.", False, " "),
        ("他说“好。”", False, ""),
        ("猫来了!", False, ""),
        ("ねこです。", False, ""),
        ("猫 来 。", True, " "),
        ("แมวกินปลา", False, " "),  # Thai ends a sentence with a space.
        ("고양이.", False, " "),
    ],
)
def test_translations_are_joined_as_their_script_is_written(text, tokenised, space):
    assert space_after(text, tokenised) == space
