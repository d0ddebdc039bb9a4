"""Each way of saving a file, through the commands that read it."""

import gzip
import json
import shutil
import unicodedata

import pytest

from tests.helpers import DEMO, STORED
from tfaf import train

pytestmark = pytest.mark.integration

MODEL = f"--model={STORED}/subwords"
PAIRS = [("Café, tiếng Việt", "Déjà vu & ça"), *DEMO["train"][:7]]
SOURCE, TARGET = ("".join(f"{pair[side]}\n" for pair in PAIRS) for side in (0, 1))
WORDS = "<unk>\n<s>\n</s>\nDéjà\nvu\nça\nle\n"
SETTINGS = """\
# Données d'essai
data:
  train: {source: train.en, target: train.fr}
  dev: {source: dev.en, target: dev.fr}
  exclude_scored: false
text: {tokenizer: whitespace, target_vocab: words.txt}
model: {embedding_size: 4, encoder_size: 4, decoder_size: 4, bidirectional: false}
train: {method: tf, pretrain_epochs: 1, epochs: 0}
"""
FILES = {
    "train.en": SOURCE,
    "train.fr": TARGET,
    "dev.en": SOURCE,
    "dev.fr": TARGET,
    "words.txt": WORDS,
    "my.yaml": SETTINGS,
}
HARMLESS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr alone": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "blank lines at the end": lambda text: text + "\n \n",
    "trailing and doubled spaces": lambda text: text.replace(" ", "  ").replace("\n", " \n"),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0"),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
}
REFUSED = {
    "cp1252": (lambda text: text.encode("cp1252", "replace"), "not utf-8 text"),
    "utf-16": (lambda text: text.encode("utf-16"), "line 1: not utf-8 text"),
    "a huge line": (lambda text: b"a\n" + b"word " * 20_000, "line 2: longer than 50,000"),
}


def save(folder, change=str, names=FILES):
    folder.mkdir(exist_ok=True)
    for name, text in FILES.items():
        (folder / name).write_bytes((change(text) if name in names else text).encode())
    return folder


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = save(tmp_path_factory.mktemp("clean"))
    return train(folder / "my.yaml", folder / "run").run_dir


@pytest.fixture
def folder(tmp_path, finished):
    shutil.copytree(finished, save(tmp_path / "mes données") / "run")
    return tmp_path / "mes données"


@pytest.fixture
def resume(tfaf, folder):
    """A resume refuses any change of text, vocabulary or setting, so it compares them for us."""

    def command(*settings, **options):
        flags = [f"--config={folder}/my.yaml", *(f"--set={setting}" for setting in settings)]
        return tfaf("train", f"--run_dir={folder}/run", *flags, **options)

    return command


@pytest.fixture
def results(tfaf, stored_translator):
    def of(source, target, *flags):
        translated = tfaf("translate", MODEL, f"--input={source}", "--format=jsonl", *flags)
        rows = map(json.loads, translated.splitlines()[: len(PAIRS)])
        texts = [(row["source"], row["hypotheses"][0]["text"]) for row in rows]
        scores = tfaf("score", MODEL, f"--source={source}", f"--target={target}", *flags)
        files = [f"--source={source}", f"--reference={target}"]
        figures = json.loads(tfaf("evaluate", MODEL, *files, "--json", *flags))
        return texts, [round(float(score), 2) for score in scores.split()[: len(PAIRS)]], figures

    return of


@pytest.fixture(scope="module")
def known_results():
    return []


@pytest.fixture
def clean_results(results, finished, known_results):
    """They are computed once, since `results` cannot outlive a test."""
    if not known_results:
        known_results.append(results(finished.parent / "dev.en", finished.parent / "dev.fr"))
    return known_results[0]


def test_other_text_is_noticed(folder, resume, results, clean_results):
    save(folder, lambda text: text.replace("Déjà", "Deja"), ["dev.fr"])
    assert "data.dev is not what it started with" in resume(fails=True)
    assert results(folder / "dev.en", folder / "dev.fr") != clean_results


@pytest.mark.parametrize("names", [FILES, ["train.fr", "dev.fr"]], ids=["all", "one side"])
@pytest.mark.parametrize("form", HARMLESS)
def test_harmless_forms(tfaf, form, names, folder, resume, results, clean_results):
    statistics = tfaf("prepare", f"--config={folder}/my.yaml")
    save(folder, HARMLESS[form], names)
    assert tfaf("prepare", f"--config={folder}/my.yaml") == statistics
    assert "already finished" in resume()
    assert results(folder / "dev.en", folder / "dev.fr") == clean_results


@pytest.mark.parametrize("character", ["\r", "\u2028", "\x85"])
def test_only_lf_ends_a_line(character, folder, resume, results, clean_results):
    save(folder, lambda text: text.replace(" ", character, 3), ["train.en", "dev.en"])
    assert "already finished" in resume()
    assert results(folder / "dev.en", folder / "dev.fr") == clean_results


def test_gzip_whole_and_cut(tfaf, folder, resume, results, clean_results):
    packed, words = folder / "fr.gz", folder / "words.gz"
    packed.write_bytes(gzip.compress(TARGET.encode()))
    words.write_bytes(gzip.compress(WORDS.encode()))
    assert "already finished" in resume(f"data.train.target={packed}", f"text.target_vocab={words}")
    assert results(folder / "dev.en", packed) == clean_results
    packed.write_bytes(packed.read_bytes()[:-9])
    assert "fr.gz is a cut" in resume(f"data.train.target={packed}", fails=True)
    assert "fr.gz is a cut" in tfaf("translate", MODEL, f"--input={packed}", fails=True)


@pytest.mark.parametrize("form", REFUSED)
def test_refused_forms(tfaf, form, folder, resume, stored_translator):
    damage, message = REFUSED[form]
    refusals = []
    settings = [] if form == "a huge line" else ["my.yaml"]
    for name in ("train.fr", "words.txt", *settings, "dev.fr"):
        (save(folder) / name).write_bytes(damage(FILES[name]))
        refusals.append((name, resume(fails=True)))
        refusals.append((name, tfaf("prepare", f"--config={folder}/my.yaml", fails=True)))
    source, bad = f"--source={folder}/dev.en", folder / "dev.fr"
    for command in (
        ["translate", f"--input={bad}"],
        ["score", source, f"--target={bad}"],
        ["evaluate", source, f"--reference={bad}"],
        ["align", f"--source={bad}", f"--output_dir={folder}/maps"],
    ):
        refusals.append((bad.name, tfaf(*command, MODEL, fails=True)))
    for name, refusal in refusals:
        assert name in refusal
        assert message in refusal


def test_the_encoding_setting_reads_them(folder, resume, results, clean_results):
    for name in FILES.keys() - {"my.yaml"}:
        (folder / name).write_bytes(FILES[name].encode("utf-16"))
    assert "already finished" in resume("data.encoding=utf-16")
    assert results(folder / "dev.en", folder / "dev.fr", "--encoding=utf-16") == clean_results


def test_tatoeba_and_iwslt_forms(folder, resume, results, clean_results):
    files = {
        "pairs.tsv": [f"{target}\t{source}\tCC-BY 2.0" for source, target in PAIRS],
        "train.tags.en-fr.fr": ["<url>x</url>", "<title>Titre</title>", *TARGET.splitlines()],
        "tst.fr.xml": ["<doc>", *(f'<seg id="1"> {pair[1]} </seg>' for pair in PAIRS), "</doc>"],
    }
    for name, lines in files.items():
        (folder / name).write_bytes("\n".join(lines).encode())
    assert "already finished" in resume(
        f"data.train.target={folder}/train.tags.en-fr.fr", f"data.dev.target={folder}/tst.fr.xml"
    )
    assert results(folder / "dev.en", folder / "tst.fr.xml") == clean_results
    one_file = [f"tsv={folder}/pairs.tsv", "columns=[2, 1]", "source=null", "target=null"]
    assert "already finished" in resume(*(f"data.train.{setting}" for setting in one_file))
