import bz2
import gzip
import hashlib
import lzma
import tracemalloc
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import write_lines
from tfaf import UserError
from tfaf.config.data import Split
from tfaf.data.parallel import ParallelText
from tfaf.text.readers.lines import clean, read_parallel, read_sentences

LINES = ["Tôi yêu tiếng Việt", 'Déjà "vu" !', "a b c"]
TEXT = "".join(f"{line}\n" for line in LINES)
FORMS = {
    "bom": "\ufeff" + TEXT,
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr alone": TEXT.replace("\n", "\r"),
    "a stray nul": TEXT.replace("a b", "a\0b").replace("!", "!\0"),
    "no last newline": TEXT.rstrip(),
    "trailing and doubled spaces": TEXT.replace(" ", "  ").replace("\n", " \t\n"),
    "no-break spaces": TEXT.replace(" ", "\u00a0", 3).replace(" !", "\u202f!"),
    "decomposed accents": unicodedata.normalize("NFD", TEXT),
    "other line breaks inside lines": TEXT.replace("a b c", "a\rb\u2028c").replace(" !", "\x85!"),
    "joined files with a bom each": TEXT.replace("\n", "\n\ufeff", 2),
}
one_line = st.text(st.characters(codec="utf-8", exclude_characters="\n\0"), max_size=12)


@pytest.mark.parametrize("name", ["my données.txt", "text.gz", "TEXT.GZ", "a.bz2", "a.xz"])
@pytest.mark.parametrize("form", FORMS)
def test_forms_read_like_the_clean_file(form, name, tmp_path):
    content = FORMS[form].encode()
    packer = {"gz": gzip, "bz2": bz2, "xz": lzma}.get(name.lower().split(".")[-1])
    (tmp_path / name).write_bytes(packer.compress(content) if packer else content)
    assert list(read_sentences(tmp_path / name)) == LINES


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_another_encoding_is_named_and_then_read(encoding, line, tmp_path):
    (tmp_path / "a").write_bytes("one\r\ndéjà\r\n".encode(encoding))
    with pytest.raises(UserError, match=rf"a, line {line}: not utf-8.*data\.encoding"):
        list(read_sentences(tmp_path / "a"))
    assert list(read_sentences(tmp_path / "a", encoding)) == ["one", "déjà"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xz", lzma.compress(TEXT.encode())[:-12], "cut or damaged"),
        ("a.bz2", b"plain", "not packed"),
        ("a.zip", b"plain", "not packed"),
        ("a.tar.gz", b"", "unpack it first"),
        ("a.xlsx", b"", "save it as CSV"),
        ("a.gz", gzip.compress(TEXT.encode() * 50)[:-12], "cut or damaged"),
        ("a.gz", b"plain", "not packed"),
        ("a.xml", b"<html></html>", "no <seg>"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"{name} .*{message}"):
        list(read_sentences(tmp_path / name))


def test_a_huge_line_is_refused_without_being_read(tmp_path):
    (tmp_path / "a").write_bytes(b"x" * 50_000 + b"\r\n" + b"word " * 20_000_000)
    tracemalloc.start()
    with pytest.raises(UserError, match="line 2: longer than 50,000 characters"):
        list(read_sentences(tmp_path / "a"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000


def test_unequal_files_are_refused_unless_the_rest_is_blank(tmp_path):
    short = write_lines(tmp_path / "short", ["a", "b"])
    assert len(list(read_parallel([short, write_lines(tmp_path / "x", ["1", "2", "", " "])]))) == 2
    with pytest.raises(UserError, match=r"short has 2 and .*long has 4"):
        list(read_parallel([short, write_lines(tmp_path / "long", ["1", "2", "", "4"])]))


def test_tab_separated_pairs(tmp_path):
    path = write_lines(tmp_path / "pairs.tsv", ['"Go\tVa\u00a0!\tCC-BY 2.0', "", "Hi\tSalut\tCC"])
    pairs = ParallelText(Split(tsv=path, columns=(2, 1))).pairs()
    assert list(pairs) == [("Va !", '"Go'), ("", ""), ("Salut", "Hi")]
    with pytest.raises(UserError, match="line 1: no column 4"):
        list(ParallelText(Split(tsv=path, columns=(1, 4))).pairs())


def test_a_tab_inside_a_sentence_is_refused_and_one_at_the_end_is_not(tmp_path):
    path = write_lines(tmp_path / "pairs.tsv", ["Go\tVa", "Hi\tSalut\t", "I\tam\tJe suis"])
    with pytest.raises(UserError, match="line 3: more than the first row's 2 columns"):
        list(ParallelText(Split(tsv=path)).pairs())


def test_iwslt_xml_and_tags(tmp_path):
    xml = ['<?xml version="1.0"?>', "<title>R&D</title>", '<seg id="1"> R&D &amp; x &lt; y </seg>']
    assert list(read_sentences(write_lines(tmp_path / "TST.EN.XML", xml))) == ["R&D & x < y"]
    tags = ["<url>x</url>", '<translator href="y">Z</translator>', "<3 is a heart", "Hello"]
    assert list(read_sentences(write_lines(tmp_path / "train.tags.en-fr.en", tags))) == tags[2:]
    assert list(read_sentences(write_lines(tmp_path / "train.en", tags))) == tags


@given(st.lists(st.tuples(one_line, one_line), min_size=1, max_size=6))
def test_pairs_stay_paired(tmp_path_factory, pairs):
    folder = tmp_path_factory.mktemp("pairs")
    paths = [write_lines(folder / str(side), [pair[side] for pair in pairs]) for side in (0, 1)]
    assert list(read_parallel(paths)) == [tuple(map(clean, pair)) for pair in pairs]


def test_data_is_recognised_by_its_content(tmp_path):
    def fingerprint(name, lines):
        return ParallelText(Split(tsv=write_lines(tmp_path / name, lines))).fingerprint()

    assert fingerprint("a", ["x\ty"]) == fingerprint("b", ["\ufeffx \ty\r", ""])
    assert fingerprint("a", ["x\ty"]) != fingerprint("a", ["x\tz"])
    with pytest.raises(UserError, match="no pair has text"):
        fingerprint("c", ["x\t", ""])


def test_wmt_sgm(tmp_path):
    lines = ['<srcset setid="x">', '<p><seg id="1">R&D &#233;</seg></p>', '<SEG id="2">b</SEG>']
    assert list(read_sentences(write_lines(tmp_path / "news.en.sgm", lines))) == ["R&D é", "b"]


def test_a_long_file_with_cr_alone(tmp_path):
    (tmp_path / "a").write_bytes(b"word word\r" * 20_000)
    assert list(read_sentences(tmp_path / "a")) == ["word word"] * 20_000


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["Hello world\n", "Привет мир\n", "नमस्ते दुनिया\n"])
def test_utf_16_without_a_bom_is_not_taken_for_stray_nuls(text, encoding, tmp_path):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    with pytest.raises(UserError, match="line 1: not utf-8"):
        list(read_sentences(tmp_path / "a"))


def test_one_file_is_not_both_sides_but_may_be_its_own_raw_reference(tmp_path):
    source, target = (write_lines(tmp_path / name, [name]) for name in "ab")
    (tmp_path / "link").symlink_to(source)
    with pytest.raises(UserError, match="a is given for both sides"):
        list(ParallelText(Split(source=source, target=tmp_path / "link")).pairs())
    text = ParallelText(Split(source=source, target=target, raw_reference=target))
    assert text.held_out().raw_references == ["b"]


def test_the_fingerprint_is_that_of_stored_runs(tmp_path):
    text = ParallelText(Split(tsv=write_lines(tmp_path / "a", ["x\ty", "z\t", "é\tw"])))
    assert text.fingerprint() == hashlib.sha256("x\ty\né\tw\n".encode()).hexdigest()
