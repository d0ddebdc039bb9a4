"""Glossaries and translation memories, as people save them."""

import pytest

from tfaf import UserError
from tfaf.text.readers.memories import read_memory
from tfaf.text.readers.terms import read_terms

TICKET = [("ticket", "demande")]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="terms.csv"):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.mark.parametrize("languages", [(None, None), ("en", None), (None, "fr"), ("eng", "fr-CA")])
@pytest.mark.parametrize(
    "content",
    [
        "ticket,demande",
        "ticket;demande;support only",
        "7,ticket,demande",
        "Term,Translation\nticket,demande",
        "Translation,Source term\ndemande,ticket",
        "English (US),French (France)\nticket,demande",
        "en,fr,comment\nticket,demande,support only",
        "ID;Notes (en);English;Français;Checked by\n1;a, b;ticket;demande;Ann",
        "Our terms\n\nsource_en\ttarget_fr\nticket\tdemande\nplugin\t\n",
    ],
)
def test_a_glossary_is_read_with_or_without_its_languages(content, languages, saved):
    assert read_terms(saved(content), "utf-8", *languages) == TICKET


@pytest.mark.parametrize(
    ("content", "languages"),
    [
        ("fr,en\ndemande,ticket", ("en", None)),
        ("fr,en\ndemande,ticket", (None, "fr")),
        ("français,anglais\ndemande,ticket", ("en", "fr")),
        ("Exported,today\n\nfr,en,notes\ndemande,ticket,", ("en", "fr")),
        ("de,en,fr\nAnfrage,ticket,demande", ("en", "fr")),
        ("en,French (France),French (Canada)\nticket,billet,demande", ("en", "fr-CA")),
    ],
)
def test_the_languages_choose_the_columns(content, languages, saved):
    assert read_terms(saved(content), "utf-8", *languages) == TICKET


@pytest.mark.parametrize("first", ["source,source", "English,anglais", "source code,code source"])
def test_a_first_term_is_not_taken_for_a_header(first, saved):
    terms = read_terms(saved(f"{first}\nticket,demande"), "utf-8", "en", "fr")
    assert terms == [tuple(first.split(",")), *TICKET]


@pytest.mark.parametrize(
    ("content", "languages", "message"),
    [
        ("en,fr,de\nticket,demande,Anfrage", ("en", None), "--target_language"),
        ("en,de\nticket,Anfrage", ("en", "fr"), "no column for fr; it has en, de"),
        ("ticket,demande\nyes, please,oui", (None, None), "line 2: more than"),
        ("ticket\nplugin", (None, None), "has no terms"),
    ],
)
def test_an_unclear_glossary_is_refused(content, languages, message, saved):
    with pytest.raises(UserError, match=message):
        read_terms(saved(content), "utf-8", *languages)


MEMORIES = {
    "a.tsv": "Open %s?\tOuvrir %s\xa0?",
    "a.jsonl": '{"translation": {"fr": "Ouvrir %s\xa0?", "en": "Open %s?"}}',
    "a.tmx": '<tmx><header srclang="de"/><body><tu><tuv xml:lang="de"><seg>Nein</seg></tuv>'
    '<tuv xml:lang="fr-FR"><seg>Ouvrir %s\xa0?</seg></tuv>'
    '<tuv xml:lang="EN-US"><seg>Open %s?</seg></tuv></tu></body></tmx>',
    "a.po": 'msgid ""\nmsgstr "Language: fr\\n"\n\nmsgid "Open %s?"\nmsgstr "Ouvrir %s\xa0?"\n\n'
    '#, fuzzy\nmsgid "No"\nmsgstr "Numéro"\n\nmsgid "Yes"\nmsgstr ""\n',
    "a.xlf": '<xliff><file source-language="en" target-language="fr"><trans-unit>'
    "<source>Open %s?</source><target><g>Ouvrir</g> %s\xa0?</target></trans-unit><trans-unit>"
    '<source>No</source><target state="needs-review-translation">Numéro</target>'
    "</trans-unit></file></xliff>",
}


@pytest.mark.parametrize("name", MEMORIES)
def test_a_memory_gives_its_reviewed_translations_as_they_were_typed(name, saved):
    path = saved(MEMORIES[name], name)
    assert read_memory(path, "utf-8", "en", "fr") == [("Open %s?", "Ouvrir %s\xa0?")]


@pytest.mark.parametrize("name", ["a.po", "a.xlf", "a.tmx"])
def test_a_memory_for_another_language_is_refused(name, saved):
    with pytest.raises(UserError, match="for es"):
        read_memory(saved(MEMORIES[name], name), "utf-8", "en", "es")


def test_a_catalogue_gives_its_plurals_and_the_lines_of_its_strings(saved):
    content = 'msgid "a\\nb"\nmsgid_plural "c"\nmsgstr[0] "A\\nB"\nmsgstr[1] "C"\n'
    pairs = read_memory(saved(content, "a.po"), "utf-8", None, None)
    assert pairs == [("a b", "A B"), ("a", "A"), ("b", "B"), ("c", "C")]
