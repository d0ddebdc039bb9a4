"""Glossaries, translation memories, and a project's own placeholders."""

import pytest

from tests.helpers import write_lines
from tests.translation.scripted import CONFIG, Scripted, best, kinds
from tfaf import UserError
from tfaf.config import override


@pytest.mark.parametrize(
    ("first", "second", "expected", "warnings"),
    [
        ("Les/0 demandes/1 attendent/2", None, "Les demandes attendent", []),
        ("Le/0 billet/1 attend/2", "La/0 demande/1 attend/2", "La demande attend", ["forced_term"]),
        ("Le/0 billet/1 attend/2", "La/0 request/1 attend/2", "Le demande attend", ["forced_term"]),
        ("Il/0 attend/2", "Elle/0 attend/2", "Il attend", ["missing_term"]),
    ],
)
def test_a_term_is_kept_or_copied_or_written_over_or_reported(first, second, expected, warnings):
    model = Scripted({"The Ticket waits": first, "The demande waits": second})
    glossary = {"ticket": "demande", "tick": "tique", "THE": "non"}
    found = best(model, "The Ticket waits", glossary=glossary)
    assert (found.text, kinds(found)) == (expected, warnings)


@pytest.mark.parametrize(
    ("term", "written"),
    [
        ("supprimer", "suppriment"),
        ("supprimer", "supprimé"),
        ("canal", "canaux"),
        ("se connecter", "connectez"),
        ("espace de travail", "espaces de travail"),
    ],
)
def test_an_inflection_of_a_term_stays(term, written):
    model = Scripted({"They delete": " ".join(["Ils/0", *(f"{w}/1" for w in written.split())])})
    found = best(model, "They delete", glossary={"delete": term})
    assert (found.text, kinds(found)) == (f"Ils {written}", [])


def test_a_term_counts_as_used_only_at_its_own_place():
    model = Scripted(
        {
            "request makes ticket": "demande/0 fait/1 billet/2",
            "request makes demande": "demande/0 fait/1 demande/2",
        }
    )
    assert (
        best(model, "request makes ticket", glossary={"ticket": "demande"}).text
        == "demande fait demande"
    )


def test_a_term_with_a_capital_does_not_match_small_letters():
    model = Scripted({"An apple": "Une/0 pomme/1", "An Apple": "Un/0 Apple/1"})
    found = model.translate(["An apple", "An Apple"], glossary={"Apple": "Apple"})
    assert (found, len(model.asked)) == (["Une pomme", "Un Apple"], 2)


def test_an_abbreviation_of_the_glossary_keeps_its_capitals_in_a_line_of_capitals():
    model = Scripted({"WHO finds the black cat": "OMS/0 trouve/1 le/2 chat/4 noir/3"})
    found = best(model, "WHO FINDS THE BLACK CAT", glossary={"WHO": "OMS"})
    assert (found.text, kinds(found)) == ("OMS TROUVE LE CHAT NOIR", [])


def test_a_tag_stays_around_a_term_that_was_put_into_the_source():
    model = Scripted(
        {"My ticket waits": "a b c", "My longue demande waits": "Ma/0 longue/1 demande/2 attend/3"}
    )
    found = best(model, "My <b>ticket</b> waits", glossary={"ticket": "longue demande"})
    assert found.text == "Ma <b>longue demande</b> attend"


def test_a_glossary_is_read_in_the_direction_that_the_models_prefix_names(tmp_path):
    model = Scripted({"The ticket": "Le/0 billet/1", "The demande": "La/0 demande/1"})
    model.config = override(CONFIG, {"text.source_prefix": "translate English to French: "})
    table = write_lines(tmp_path / "terms.csv", ["fr,en", "demande,ticket"])
    assert best(model, "The ticket", glossary=table).text == "La demande"


def test_a_memory_gives_whole_lines_and_sentences_and_nothing_else():
    model = Scripted({"No cat.": "Aucun chat.", "Fine.": "Bien."})
    memory = {"No": "Non", "Open %s.": "Ouvrir\u00a0%s.", "R&D": "R&D\u00a0!"}
    lines = ["No", "No cat.", "Fine. Open %s.", "<p>No</p>"]
    expected = ["Non", "Aucun chat.", "Bien. Ouvrir\u00a0%s.", "<p>Non</p>"]
    assert model.translate(lines, memory=memory) == expected
    assert model.translate(["R&amp;D"], memory=memory, escaped=True) == ["R&amp;D\u00a0!"]


def test_keep_protects_a_projects_own_syntax_before_ours():
    model = Scripted({"See [1] and [2]": "Voir [1] et [2]"})
    found = best(model, 'See ~a b~ and <a href="~x~">%d%</a>', keep=[r"~(.*?)~", "%d%", "z*"])
    assert found.text == 'Voir ~a b~ et <a href="~x~">%d%</a>'
    with pytest.raises(UserError, match=r"--keep=\( is no regular expression"):
        model.translate(["a"], keep="(")
