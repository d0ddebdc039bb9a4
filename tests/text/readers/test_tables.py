import csv
import gzip
import io
import json
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import pytest

from tests.helpers import write_lines
from tfaf import UserError
from tfaf.config.data import Split
from tfaf.data.parallel import ParallelText

CASES = Path(__file__).parents[2] / "data/tables"
PAIRS = [
    ('"Go", he said; then left.', "« Va », dit-il ; puis partit."),
    ("R&D < 5", 'Déjà "vu"'),
    ("1.50", "1,50"),
]


def sheet(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def memory(*units):
    body = "".join(
        "<tu>"
        + "".join(f'<tuv xml:lang="{k}"><seg>{v}</seg></tuv>' for k, v in unit.items())
        + "</tu>"
        for unit in units
    )
    return f'<!DOCTYPE tmx SYSTEM "a.dtd"><tmx><header srclang="en-US"/><body>{body}</body></tmx>'


def json_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def text_of(folder, name, content, columns=("en", "fr")):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return ParallelText(Split(file=folder / name, columns=columns))


TABLE = [("en", "fr"), *PAIRS]
TABS = "".join(f"{source}\t{target}\tCC-BY\n" for source, target in PAIRS)
UNITS = [{"FR-ca": escape(target), "en-US": escape(source)} for source, target in PAIRS]
NAMED = {
    "commas.csv": sheet(TABLE),
    "excel.CSV": "\ufeffsep=;\r\n" + sheet(TABLE, delimiter=";"),
    "title.csv": sheet([["My corpus, 2024", "", ""], [], [" FR", "id", "En-GB"]])
    + sheet([(target, 7, source) for source, target in PAIRS] + [["", "", ""]]),
    "joined.csv": sheet(TABLE[:2]) + sheet([TABLE[0], *TABLE[2:]]),
    "line break in a cell.csv": sheet(TABLE).replace("he said", "he\nsaid"),
    "packed.csv.gz": gzip.compress(sheet(TABLE).encode()),
    "quoted.tsv": sheet(TABLE, delimiter="\t"),
    "unquoted.tsv": "en\tfr\tterms\n" + TABS,
    "flat.jsonl": json_lines({"fr": target, "EN": source, "id": 1} for source, target in PAIRS),
    "nested.jsonl": json_lines({"translation": {"en": s, "fr": t}} for s, t in PAIRS) + "\n",
    "array.json": json.dumps([{"en": s, "fr": t} for s, t in PAIRS], indent=1),
    "long unused field.jsonl": json_lines({"en": s, "fr": t, "x": "y" * 10**5} for s, t in PAIRS),
    "long unused cell.csv": sheet([("en", "fr", "page")] + [(*p, "y" * 200_000) for p in PAIRS]),
    "long unused language.tmx": memory(*({**unit, "de": "y" * 10**5} for unit in UNITS)),
    "deep.tmx": memory(*UNITS).replace("1,50", "<hi>" * 5000 + "1,50" + "</hi>" * 5000),
    "utf-16.tmx": memory(*UNITS).encode("utf-16"),
}


@pytest.mark.parametrize("name", NAMED)
def test_each_form_gives_the_pairs_of_the_clean_file(name, tmp_path):
    assert list(text_of(tmp_path, name, NAMED[name]).pairs()) == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.txt", TABS, None),
        ("a.tsv", TABS, None),
        ("a.csv", sheet(PAIRS, delimiter=";"), (1, 2)),
        ("a.csv", sheet(TABLE), (1, 2)),
        ("a.csv", "Title\n" + sheet(TABLE), None),
        ("a.csv", sheet([("target", "id", "source")] + [(t, 1, s) for s, t in PAIRS]), None),
        ("a.jsonl", NAMED["nested.jsonl"], ("translation.en", "translation.fr")),
        ("a.tmx", memory(*UNITS), None),
    ],
    ids=range(8),
)
def test_columns_that_are_evident_or_numbered(name, content, columns, tmp_path):
    assert list(text_of(tmp_path, name, content, columns).pairs()) == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "columns", "message"),
    [
        ("a.csv", "en,de\na,b", ("en", "fr"), "no header with en and fr.*'en', 'de'"),
        ("a.csv", "en,fr,de\na,b,c", None, "which columns.*'en', 'fr', 'de'"),
        ("a.csv", "Anglais,Chinois\na,b", None, "no header that is known.*'Anglais'"),
        ("a.csv", "en-US,en-GB,fr\na,b,c", ("en", "fr"), "more than one column en"),
        ("a.csv", "en,fr\nyes, sir,oui", None, "line 2: more than the first row's 2"),
        ("a.csv", 'en,fr\na,b\n"open,x\nc,d', None, "line 3: a quoted cell does not end"),
        ("a.jsonl", '{"en": "a", "fr": "b"}\n{"en": "c', None, "line 2: not a JSON object"),
        ("a.jsonl", '{"en": ["a"], "fr": "b"}', None, "line 1: en is not valid text"),
        ("a.jsonl", '{"en": "\\ud800", "fr": "b"}', None, "line 1: en is not valid text"),
        ("a.jsonl", '["a", "b"]\n["c", "d"]', None, "neither one JSON array of objects nor"),
        ("a.json", '[["a", "b"]]', None, "item 1: not a JSON object"),
        ("a.tsv", "1\tHello.\n2\tBye.", None, "two columns of sentences.*'1', 'Hello.'"),
        ("a.tsv", "1\tGo on.\tVa !\tGeh !", None, "two columns of sentences.*'Geh !'"),
        ("a.tsv", "a\t" + "b" * 50_001, None, "line 1: longer than 50,000"),
        ("a.tmx", memory({"en": "a" * 50_001, "fr": "b"}), None, "unit 1: longer than 50,000"),
        ("a.tmx", memory({"en": "<hi>" * 10**6}), None, "unit 1: longer than 2,000,000"),
        ("a.tmx", (CASES / "no-seg.tmx").read_text(), ("en", "fr"), "no text in a <seg>"),
        ("a.jsonl", '{"en": "a", "de": "b"}', ("en", "fr"), "no column fr.*'en', 'de'"),
        ("a.tmx", memory(*UNITS), ("en", "de"), "no unit with en and de.*'en-us', 'fr-ca'"),
        ("a.tmx", memory({"en-US": "a", "en-GB": "b", "fr": "c"}), ("en", "fr"), "variants"),
        ("a.tmx", memory(*UNITS)[:-20], ("en", "fr"), "not valid XML"),
    ],
    ids=range(21),
)
def test_an_ambiguous_or_broken_table_is_named(name, content, columns, message, tmp_path):
    with pytest.raises(UserError, match=message):
        list(text_of(tmp_path, name, content, columns).pairs())


DOORS = [("Open the door.", "Ouvrez la porte."), ("I am cold.", "J'ai froid.")]
SIRS = [("Yes, sir.", "Oui, monsieur."), ("No, sir.", "Non, monsieur.")]
SHIPPED = {
    "id-column.tsv": DOORS,
    "score-column.tsv": DOORS,
    "language-columns.csv": [("Yes.", "Oui.")],
    "target-first.csv": [("Yes.", "Oui.")],
    "semicolons-no-header.csv": SIRS,
    "pipes.txt": SIRS,
    "stray-quote.tsv": [("Yes.", '"Oui.'), ('It is 5"', "Il fait 5 pouces"), ("No.", "Non.")],
    "nan.jsonl": [("Yes.", "Oui."), ("None", ""), ("a", "")],
    "srclang-region.tmx": [("Key", "Clé")],
    "control-character.tmx": [DOORS[0], ("Soft break", "Saut doux"), DOORS[0]],
    "shift-jis.tmx": [("Door", "扉を開ける")],
    "placeholders.tmx": [
        ("First line second line", "Première ligne seconde ligne"),
        ("Name Value", "Nom Valeur"),
        ("Hello {0}, you have %d files", "Bonjour {0}, vous avez %d fichiers"),
    ],
}


@pytest.mark.parametrize("name", SHIPPED)
def test_tables_as_they_are_published(name):
    assert list(ParallelText(Split(file=CASES / name)).pairs()) == SHIPPED[name]


@pytest.mark.parametrize(
    ("name", "row", "columns"),
    [
        ("a.txt", "https://a.org/x\thttp://a.fr/y\t{}\t{}\t0.9\t9f3c", None),
        ("a.tsv", "7\teng\t{}\t8\tfra\t{}", None),
        ("a.tsv", "en\tfr\t{}\t{}", (3, 4)),
        ("a.tsv", "news\t{}\t{}", None),
        ("a.csv", "{};{}", (1, 2)),
        ("a.txt", "{} ||| {}", (1, 2)),
    ],
)
def test_labels_are_neither_sentences_nor_a_header(name, row, columns, tmp_path):
    pairs = [(f"Yes, {n} sirs.", f"Oui, {n} messieurs.") for n in range(20)]
    content = "\n".join(row.format(*pair) for pair in pairs)
    assert list(text_of(tmp_path, name, content, columns).pairs()) == pairs
    if "\t" in row:
        assert list(ParallelText(Split(tsv=tmp_path / name, columns=columns)).pairs()) == pairs


def test_a_units_own_source_language_outweighs_the_headers(tmp_path):
    content = memory({"en": "Key", "fr": "Clé"}).replace("<tu>", '<tu srclang="fr-FR">')
    assert list(text_of(tmp_path, "a.tmx", content, None).pairs()) == [("Clé", "Key")]


def test_a_tmx_placeholder_of_markup_leaves_no_hole(tmp_path):
    unit = {"en": 'See <ph x="7">&lt;img src="a"/></ph> or <ph/>.', "fr": 'Voir <ph x="7"/>.'}
    assert list(text_of(tmp_path, "a.tmx", memory(unit)).pairs()) == [
        ("See {7} or {2}.", "Voir {7}.")
    ]


def test_quotes_that_join_two_whole_rows_of_csv_are_warned_of(tmp_path, caplog):
    list(text_of(tmp_path, "a.csv", NAMED["line break in a cell.csv"]).pairs())
    assert not caplog.text
    list(text_of(tmp_path, "a.csv", 'en,fr\nOne,"Un\nTwo,Deux"\n').pairs())
    assert "quotes join lines 2 to 3" in caplog.text


def test_quotes_that_would_join_two_rows_of_tabs_are_text(tmp_path):
    text = text_of(tmp_path, "a.tsv", 'en\tfr\nOne\t"Un\nTwo\tDeux"\n')
    assert list(text.pairs()) == [("One", '"Un'), ("Two", 'Deux"')]


def test_tmx_formatting_is_not_text_and_a_missing_language_is_an_empty_side(tmp_path):
    marked = 'A <bpt i="1">&lt;b></bpt><hi>big</hi><ept i="1">&lt;/b></ept> cat.'
    text = text_of(tmp_path, "a.tmx", memory({"en": marked, "fr": "Un chat."}, {"en": "Alone"}))
    assert list(text.pairs()) == [("A big cat.", "Un chat."), ("Alone", "")]
    assert text.held_out().sources == ["A big cat."]


def test_zip_members(tmp_path):
    path = tmp_path / "fra-eng.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("fra-eng/_about.txt", "__MACOSX/fra-eng/._fra.txt", "README"):
            archive.writestr(name, "not data")
        archive.writestr("fra-eng/fra.txt", TABS)
    assert list(ParallelText(Split(file=path)).pairs()) == PAIRS
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more/b.csv", sheet(TABLE))
    with pytest.raises(UserError, match=r"holds fra-eng/fra\.txt, more/b\.csv"):
        list(ParallelText(Split(file=path)).pairs())
    with pytest.raises(UserError, match=r"holds licences\.tmx, manuals\.tmx"):
        list(ParallelText(Split(file=CASES / "licences.zip")).pairs())
    for member in ("fra-eng/fra.txt", "b.csv"):
        assert list(ParallelText(Split(file=path / member)).pairs()) == PAIRS


def test_a_raw_reference_follows_a_tables_rows(tmp_path):
    files = text_of(tmp_path, "a.csv", "en,fr\na,b\nc,\ne,f").files
    raw = write_lines(tmp_path / "raw", ["B", "D", "F"])
    held_out = ParallelText(files.model_copy(update={"raw_reference": raw})).held_out()
    assert held_out == (["a", "e"], ["b", "f"], ["B", "F"])
