"""The report of `translate`, its flags for documents, and going on after a kill."""

import csv
import json
import shutil

import pytest

from tests.helpers import DEMO, STORED

pytestmark = pytest.mark.integration

MODEL = f"--model={STORED}/subwords"
SOURCES = [source for source, _ in DEMO["dev"][:40]]
WINDOW = 32  # With --batch_size=2.


def saved(path, *lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def test_the_report_lists_the_lines_with_warnings_as_text(tfaf, stored_translator, tmp_path):
    source = saved(tmp_path / "in", SOURCES[0], "=The cat finds 77.")
    flags = ["translate", MODEL, f"--input={source}"]
    translation = tfaf(*flags, f"--report={tmp_path}/a.csv").splitlines()[1]
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["where"], row["source"]) == ("line 2", "'=The cat finds 77.")
    assert row["translation"].removeprefix("'") == translation
    assert row["warnings"]
    tfaf(*flags, f"--report={tmp_path}/a.jsonl")
    record = json.loads((tmp_path / "a.jsonl").read_text(encoding="utf-8"))
    assert record["source"] == "=The cat finds 77."
    assert "{kind}: {message}".format(**record["warnings"][0]) in row["warnings"]


def test_a_document_is_reported_by_key_and_skips_keys(tfaf, stored_translator, tmp_path, caplog):
    content = {"menu": {"odd": "z" * 60_000, "debug": SOURCES[0], "cat": SOURCES[0]}}
    flags = ["translate", MODEL, f"--input={saved(tmp_path / 'a.json', json.dumps(content))}"]
    printed = tfaf(*flags, "--skip_keys=^debug$", f"--report={tmp_path}/report")
    content["menu"]["cat"] = stored_translator.translate(SOURCES[:1])[0]
    assert json.loads(printed) == content
    _, row = (tmp_path / "report").read_text(encoding="utf-8").splitlines()
    assert row.split("\t")[::3] == [
        "key menu.odd",
        "not_translated: it is longer than 50,000 characters",
    ]
    assert "1 not_translated (first: key menu.odd)" in caplog.text
    assert "no regular expression" in tfaf(*flags, "--skip_keys=(", fails=True)


@pytest.mark.parametrize(
    ("name", "first"), [("a.csv", "id,text"), ("a.xml", "<a>"), ("a.txt", "WEBVTT")]
)
def test_a_structured_file_is_lines_only_on_request(name, first, tfaf, stored_translator, tmp_path):
    flags = ["translate", MODEL, f"--input={saved(tmp_path / name, first, SOURCES[0])}"]
    assert "add --input_format=text" in tfaf(*flags, fails=True)
    assert len(tfaf(*flags, "--input_format=text").splitlines()) == 2


def test_a_line_keeps_its_own_spacing_but_no_other_line_end(tfaf, stored_translator, tmp_path):
    source = saved(tmp_path / "in", "1.\t2  3", "4\u20285\r6")
    assert tfaf("translate", MODEL, f"--input={source}") == "1.\t2  3\n4 5 6\n"


class Searches:
    """Notes the lines that are searched, and stops a run once it has had a whole window."""

    def __init__(self, search):
        self.search, self.lines, self.stops = search, [], False

    def __call__(self, lines, **options):
        self.lines = list(lines)
        for count, result in enumerate(self.search(self.lines, **options), 1):
            yield result
            if self.stops and count == WINDOW:
                self.stops = False
                raise KeyboardInterrupt


@pytest.fixture
def searches(stored_translator, monkeypatch):
    noted = Searches(stored_translator.search_in_detail)
    monkeypatch.setattr(stored_translator, "search_in_detail", noted)
    return noted


@pytest.mark.parametrize("name", ["in.txt", "in.json"])
def test_a_stopped_run_goes_on_to_the_output_of_an_unbroken_one(name, tfaf, searches, tmp_path):
    lines = [f"{source} {number}" for number, source in enumerate(SOURCES, 70)]
    source = saved(tmp_path / name, *(lines if name == "in.txt" else [json.dumps(lines)]))
    output, report = tmp_path / "new" / "out", tmp_path / "report"
    flags = ["translate", MODEL, f"--input={source}", f"--output={output}", f"--report={report}"]
    flags += ["--batch_size=2", "--sample", "--temperature=3", "--max_output_length=8"]
    flags += ["--format=jsonl", "--token_scores", "--alignments"] * (name == "in.txt")
    searches.stops = True
    tfaf(*flags, fails=True)
    (journal,) = output.parent.iterdir()
    assert journal.stat().st_mode & 0o077 == 0
    with journal.open("ab") as file:
        file.write(b'["a record that the kill cut", [[[["Le')
    tfaf(*flags)
    assert searches.lines == lines[WINDOW:]
    assert list(output.parent.iterdir()) == [output]
    resumed = output.read_bytes(), report.read_bytes()
    tfaf(*flags)
    assert searches.lines == lines
    assert (output.read_bytes(), report.read_bytes()) == resumed


@pytest.mark.parametrize("change", ["flag", "input", "glossary", "model"])
def test_nothing_is_reused_after_a_change(change, tfaf, searches, tmp_path):
    model = shutil.copytree(STORED / "subwords", tmp_path / "model")
    source, terms = saved(tmp_path / "in", *SOURCES), saved(tmp_path / "a.csv", "zebra,zèbre")
    flags = ["translate", f"--model={model}", f"--input={source}", f"--output={tmp_path}/out"]
    flags += ["--batch_size=2", f"--glossary={terms}", "--norepair"]
    searches.stops = True
    tfaf(*flags, fails=True)
    if change == "flag":
        flags.append("--seed=2")
    elif change == "input":
        saved(source, *SOURCES[::-1])
    elif change == "glossary":
        saved(terms, "zebra,cheval")
    else:
        next(path for path in (model / "checkpoints").rglob("*.*") if path.is_file()).touch()
    tfaf(*flags)
    assert len(searches.lines) == len(SOURCES)
