"""The application, with a translator that writes capitals."""

import pytest

from tfaf.serving.api import Settings, create_app
from tfaf.serving.batching import Batcher
from tfaf.text.readers.languages import is_same_language
from tfaf.translation.engines.results import DetailedHypothesis, LineResult, LineWarning

LANGUAGES = {"source": "en", "target": "fr"}


def search(texts, escaped, alignments, turn=None):
    for text in texts:
        if text == "crash":
            raise KeyError("a secret")
        best = DetailedHypothesis(text.replace("cat", "CAT"), 0.0, (3,), (), ((0, 0),) * alignments)
        hypotheses = [
            best._replace(warnings=(LineWarning("a", "b"),)),
            best._replace(text=text.replace("cat", "Cat")),
        ]
        yield LineResult([], "longer than 9 tokens") if text == "long" else LineResult(hypotheses)


def client_of(source="en", target="fr"):
    return create_app(Batcher(search, 64), Settings(source, target, 5000, 4)).test_client()


@pytest.fixture(scope="module")
def client():
    return client_of()


def translate(client, **fields):
    return client.post("/translate", json={**LANGUAGES, **fields}).json


def test_json_forms_and_addresses_carry_a_request_and_white_space_stays(client):
    fields = {**LANGUAGES, "q": " a cat\t\r\n\ncat 😀 <b> &amp;\n", "api_key": "any"}
    multipart = {"data": fields, "content_type": "multipart/form-data"}
    for how in ({"json": fields}, {"data": fields}, multipart, {"query_string": fields}):
        answer = client.post("/translate", **how)
        assert answer.json == {"translatedText": " a CAT\t\r\n\nCAT 😀 <b> &amp;\n"}


def test_a_form_with_several_texts_gets_them_all(client):
    answer = client.post("/translate", data={**LANGUAGES, "q": ["cat", "", "a cat"]})
    assert answer.json == {"translatedText": ["CAT", "", "a CAT"]}


def test_the_settings_are_in_libretranslates_form(client):
    settings = client.get("/frontend/settings").json
    assert (settings["charLimit"], settings["keyRequired"]) == (5000, False)
    assert settings["language"]["target"] == {"code": "fr", "name": "fr"}


@pytest.mark.parametrize(
    ("known", "same", "others"),
    [
        ("fr", ["fr-CA", "fra_Latn", "fre", "FR"], ["fry", "french", "und", "fr-", "x-fr"]),
        ("fra_Latn", ["fr", "fr-CA"], ["frr"]),
        ("en_XX", ["en", "en-GB"], ["es"]),
        ("zho_Hans", ["zh", "zh-Hans", "zh-CN"], ["zh-Hant", "zh-TW", "yue"]),
        ("arb_Arab", ["ar"], ["ary"]),
        ("nob_Latn", ["no", "nb"], ["da", "nn"]),
        ("sr-Latn", ["sr"], ["sr-Cyrl", "hr"]),
        ("my own", ["My Own"], ["my"]),
    ],
)
def test_a_language_is_known_by_any_of_its_codes(known, same, others):
    assert [code for code in same + others if is_same_language(code, known)] == same


def test_a_list_gets_a_list_for_each_key(client):
    answer = translate(client, q=["cat\ndog", " ", "cat"], source="auto", alternatives=3)
    assert answer == {
        "translatedText": ["CAT\ndog", " ", "CAT"],
        "alternatives": [["Cat\ndog"], [], ["Cat"]],
        "detectedLanguage": [{"language": "en", "confidence": 0}] * 3,
    }


def test_html_changes_only_in_its_text(client):
    html = '<p class="cat">A <b>cat</b> &amp; cat</p><script>cat</script><p translate="no">cat</p>'
    expected = html.replace("<b>cat</b> &amp; cat", "<b>CAT</b> &amp; CAT")
    assert translate(client, q=[html, "cat"], format="html") == {
        "translatedText": [expected, "CAT"]
    }


@pytest.mark.parametrize("html", ["a &#{};", "<a title='a &#{};'>a</a>", "<a href='&#{}'>a</a>"])
def test_a_huge_character_reference_is_kept(client, html):
    html = html.format("9" * 4500)  # More digits than Python reads as a number.
    answer = translate(client, q=f"<p>cat</p>{html}", format="html")
    assert answer == {"translatedText": f"<p>CAT</p>{html}"}


def test_details_give_each_lines_words_links_and_warnings(client):
    assert translate(client, q="a cat\n", details=True)["details"] == [
        {
            "source": ["a", "cat"],
            "target": ["a", "CAT"],
            "links": [[0, 0]],
            "confidence": 1,
            "warnings": [{"kind": "a", "message": "b"}],
        }
    ]


def test_languages_are_listed_and_checked_where_they_are_known(client):
    assert client.get("/languages").json == [
        {"code": "en", "name": "en", "targets": ["fr"]},
        {"code": "fr", "name": "fr", "targets": []},
    ]
    assert "error" not in translate(client, q="cat", source="EN-us")
    assert "error" not in translate(client_of(None, None), q="cat", target="de")
    assert "is zh-Hans" in translate(client_of("en", "zh-Hans"), q="cat", target="zh-Hant")["error"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"q": ""}, "q is missing"),
        ({"target": None}, "target is missing"),
        ({"q": ["a", 1]}, "a list of strings"),
        ({"q": "\ud800"}, "lone surrogate"),
        ({"q": ["a" * 3000] * 2}, "6,000 characters, and the limit is 5,000"),
        ({"q": "a\n" * 2001}, "2,001 lines"),
        ({"q": [""] * 2001}, "2,001 texts"),
        ({"q": "fine\nlong"}, '"long" is longer than 9 tokens'),
        ({"source": "de"}, "de is not supported"),
        ({"target": ["fr"]}, "is not supported"),
        ({"format": {}, "alternatives": "many"}, "alternatives cannot be many"),
        ({"format": "pdf"}, "format cannot be pdf"),
    ],
)
def test_a_bad_request_is_told_why(client, fields, message):
    answer = client.post("/translate", json={**LANGUAGES, "q": "cat", **fields})
    assert (answer.status_code, message in answer.json["error"]) == (400, True), answer.json


def test_every_other_failure_is_json_too_and_frees_its_place(client):
    for body in ("{", "[]", "[" * 50_000):
        answer = client.post("/translate", data=body, content_type="application/json")
        assert "not a JSON object" in answer.json["error"]
    answers = [client.post("/translate", json={**LANGUAGES, "q": "crash"}) for _ in range(5)]
    answers += [client.get("/translate"), client.get("/nothing")]
    assert [answer.status_code for answer in answers] == [500] * 5 + [405, 404]
    assert not any("secret" in answer.json["error"] for answer in answers)
