"""Corpora as they are published: headers in any language, archives, Parquet and verses."""

import gzip
import zipfile

import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.helpers import write_lines
from tfaf import UserError, load_config
from tfaf.config.data import Split
from tfaf.data.parallel import ParallelText
from tfaf.files import REVIEW_COLUMNS, spreadsheet_cell
from tfaf.text.readers.archives import zstd
from tfaf.text.readers.languages import Languages
from tfaf.text.readers.memories import read_memory
from tfaf.text.readers.terms import read_terms
from tfaf.training.planning.languages import with_languages
from tfaf.training.planning.splits import find_split

PAIRS = [("The cat sleeps.", "Kyanwa tana barci."), ("I am here.", "Ina nan.")]
TABS = ["\t".join(pair) for pair in PAIRS]


def pairs_of(path, **more):
    return list(ParallelText(Split(file=path, **more)).pairs())


@pytest.mark.parametrize(
    ("header", "codes"),
    [
        (("en", "hau"), ("en", "ha")),
        (("Swedish", "Finnish"), ("sv", "fi")),
        (("ES", "BZD"), ("es", "bzd")),
        (("hch", "shp"), ("hch", "shp")),
        (("Spanish", "Bribri"), ("es", "bzd")),
        (("Deutsch", "Français"), ("de", "fr")),
        (("eng_Latn", "yor_Latn"), ("en", "yo")),
        (("en", "id"), ("en", "id")),
    ],
)
@pytest.mark.parametrize(("ending", "separator"), [("tsv", "\t"), ("csv", ",")])
def test_a_header_names_the_languages_and_the_direction(header, codes, ending, separator, tmp_path):
    def table(name, step):
        rows = (separator.join(row[::step]) for row in [header, *PAIRS])
        return write_lines(tmp_path / f"{name}.{ending}", rows)

    files = {"data.train.file": table("train", 1), "data.dev.file": table("dev", -1)}
    config = with_languages(load_config("small", files))
    assert (config.text.source_language, config.text.target_language) == codes
    assert pairs_of(files["data.train.file"]) == list(find_split(config, "dev").pairs()) == PAIRS
    for path in files.values():
        assert read_terms(path, "utf-8", *codes) == PAIRS


@pytest.mark.parametrize("first", ["No.\tNon.", "Hi\tSalut", "Yes\tJa", "Go.\tVa !"])
def test_a_short_first_pair_is_no_header(first, tmp_path):
    path = write_lines(tmp_path / "a.txt", [first, *TABS])
    assert pairs_of(path) == [tuple(first.split("\t")), *PAIRS]


def test_words_that_are_codes_stay_a_term_and_a_rare_code_heads_a_glossary(tmp_path):
    path = write_lines(tmp_path / "a.csv", ["no,non", "yes,oui"])
    assert read_terms(path, "utf-8", "en", "fr") == [("no", "non"), ("yes", "oui")]
    write_lines(path, ["es,bzd", "agua,di'"])
    assert read_terms(path, "utf-8", None, None) == [("agua", "di'")]


def test_a_line_break_in_a_cell_does_not_make_ids_look_like_text(tmp_path):
    path = write_lines(tmp_path / "a.csv", ["id,en,fr", '1,"One', 'more",Un', "2,Two,Deux"])
    assert pairs_of(path) == [("One more", "Un"), ("Two", "Deux")]


def test_an_opus_archive_zstandard_and_parquet(tmp_path):
    with zipfile.ZipFile(tmp_path / "en-ha.txt.zip", "w") as archive:
        for name in ("README", "Books.en-ha.xml", "Books.en-ha.ids"):
            archive.writestr(name, "not text")
        for code, side in zip(("en", "ha"), zip(*PAIRS, strict=True), strict=True):
            archive.writestr(f"Books.en-ha.{code}", "\n".join(side))
    (tmp_path / "a.tsv.zst").write_bytes(zstd.compress("\n".join(TABS).encode()))
    rows = [{"id": n, "translation": {"en": s, "ha": t}} for n, (s, t) in enumerate(PAIRS)]
    parquet.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    assert [pairs_of(path) for path in tmp_path.iterdir()] == [PAIRS] * 3
    assert pairs_of(tmp_path / "en-ha.txt.zip", columns=("ha", "en"))[0] == PAIRS[0][::-1]
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-9])
        with pytest.raises(UserError, match="cut"):
            pairs_of(path)


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zst", "zip"])
def test_a_file_that_is_not_packed_is_told_from_a_cut_one(ending, tmp_path):
    with pytest.raises(UserError, match=f"not packed.* take .{ending} off"):
        pairs_of(write_lines(tmp_path / f"a.tsv.{ending}", TABS))
    (tmp_path / "b.tsv.gz").write_bytes(gzip.compress(TABS[0].encode())[:-9])
    with pytest.raises(UserError, match="cut or damaged"):
        pairs_of(tmp_path / "b.tsv.gz")


def test_a_range_of_verses_is_one_pair_unless_a_verse_is_missing(tmp_path):
    source = write_lines(tmp_path / "a", ["a b", "<range>", "c", "d", "e f", "<range>", "g"])
    target = write_lines(tmp_path / "b", ["A", "B", "C D", "<range>", "E", "", "G"])
    pairs = list(ParallelText(Split(source=source, target=target)).pairs())
    blank = ("", "")
    assert pairs == [("a b", "A B"), blank, ("c d", "C D"), blank, blank, blank, ("g", "G")]


def test_a_review_file_is_a_memory_whatever_its_lines_start_with(tmp_path):
    pairs = [("+ka", "-5 grados"), ("'+ki", "'hola"), ("=x", "@y")]
    rows = [REVIEW_COLUMNS, *(("line 1", *pair, "copied") for pair in pairs)]
    path = write_lines(tmp_path / "a.csv", (",".join(map(spreadsheet_cell, row)) for row in rows))
    assert read_memory(path, "utf-8", "hch", "es") == pairs


@pytest.mark.parametrize(
    ("own", "standard"),
    [
        ("fra_Latn", "fr"),
        ("fr_XX", "fr"),
        ("ar_AR", "ar"),
        ("zho_Hant", "zh-Hant"),
        ("pt_BR", "pt-BR"),
    ],
)
def test_a_models_own_code_becomes_a_standard_one(own, standard):
    assert Languages(None, own).standard() == (None, standard)
