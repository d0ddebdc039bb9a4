import json
import re

import pytest


def test_json_changes_only_in_its_string_values(translated, translator):
    text = (
        '{ "a key" :"Hi, {name}!",\n\t"n": [1.50, null, "\\u00e9 \\"x\\": y", "42", "Hi, {name}!"]}'
    )
    expected = text.replace("Hi", "HI").replace('\\u00e9 \\"x\\": y', 'É \\"X\\": Y')
    assert translated("a.json", text) == expected
    assert json.loads(expected)["n"][2] == 'É "X": Y'
    assert len(translator.lines) == 2


@pytest.fixture
def values(translated):
    return lambda content, **options: json.loads(
        translated("a.arb", json.dumps(content), **options)
    )


def test_values_for_machines_stay(values, translator):
    anywhere = "en-US zh_Hant true ltr #ff0000 MM/DD/YYYY /settings img/a.png user_profile onClick"
    content = {
        "@@locale": "en",
        "@greet": {"placeholders": {"who": {"type": "String"}}},
        "list": [
            *anywhere.split(),
            "rgb(0, 0, 0)",
            "image/png",
            f"data:image/png;base64,{'z' * 60_000}",
        ],
        **{"type": "button", "icon": "arrow-left", "textAlign": "center", "lang": "en"},
    }
    assert values(content) == content
    assert not translator.lines


def test_words_for_people_are_not_taken_for_such_values(values):
    words = ["and/or", "sign-in", "No", "no", "center", "e.g.", "iPhone", "Add", "a day", "True"]
    content = {"words": words, "type": "Type", "color": "color", "icon": "An arrow"}
    assert values(content) == {k: json.loads(json.dumps(v).upper()) for k, v in content.items()}


def test_skip_keys_matches_a_key_or_its_path_and_skips_all_under_it(values, translator):
    content = {"a": {"b": ["One"], "c": "Two"}, "d": [{"b": "Six"}, {"e": "Ten", "f": "Room 77"}]}
    assert values(content, skip_keys=re.compile(r"^a\.b$|^e$")) == {
        "a": {"b": ["One"], "c": "TWO"},
        "d": [{"b": "SIX"}, {"e": "Ten", "f": "ROOM 77"}],
    }
    assert [review[:3] for review in translator.reviews] == [("key d.1.f", "Room 77", "ROOM 77")]


@pytest.mark.parametrize(
    ("label", "line", "answer", "expected"),
    [
        ("E&xit", "Exit", "Quitter", "&Quitter"),
        ("Pre&ferences", "Preferences", "Préférences", "Pré&férences"),
        ("Save _As...", "Save As...", "Sauvegarder ailleurs...", "Sauvegarder _ailleurs..."),
        ("&Write %s", "Write %s", "%s : écrire", "%s : é&crire"),
        ("&Open...", "Open...", "開く...", "開く(&O)..."),
        ("R&D at AT&T", "R&D at AT&T", "R&D chez AT&T", "R&D chez AT&T"),
        ("Bad user_name &amp; id", "Bad user_name &amp; id", "user_name", "user_name"),
    ],
)
def test_an_accelerator_is_hidden_and_put_before_a_letter(
    label, line, answer, expected, values, translator
):
    translator.answers = {line: answer}
    assert (values([label]), translator.lines) == ([expected], [line])


def test_a_mark_that_the_user_keeps_is_no_accelerator(values, translator):
    values(["Hello &name"], keep=[re.compile(r"&\w+")])
    assert translator.lines == ["Hello &name"]


def test_a_memory_matches_a_string_with_its_marks(values, translator):
    assert values(["E&xit", "Go"], remembered={"E&xit": "Sor&tir"}.get) == ["Sor&tir", "GO"]
    assert translator.lines == ["Go"]


def test_an_icu_message_keeps_its_line_breaks(values, translator):
    message = "{n, plural,\n  one {One file.\nOpen it.}\n  other {# files}}"
    translator.answers = {message: message.replace("file", "fichier")}
    assert values([message]) == [message.replace("file", "fichier")]


def test_an_odd_string_is_kept_and_reported(values, translator):
    translator.answers = {"Mute": ""}
    assert values(["Half \ud800\nWhole", "Mute", "Go"]) == ["Half \ud800\nWHOLE", "Mute", "GO"]
    assert [review.where for review in translator.reviews] == ["key 0", "key 1"]


def test_an_arb_files_locale_follows_the_translation(values):
    content = {"@@locale": "en", "go": "Go"}
    assert values(content, target_language="pt-BR") == {"@@locale": "pt_BR", "go": "GO"}
