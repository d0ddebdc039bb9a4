"""Every command that writes, with its output aimed at each of its inputs."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest
from absl import flags

from tests.helpers import DATA, STORED, TFAF, run_process
from tfaf import UserError
from tfaf.cli import main, overwriting
from tfaf.cli.overwriting import READ_FILES, READ_MODELS, WRITTEN_FILES, WRITTEN_FOLDERS

pytestmark = pytest.mark.integration

SETTINGS = [
    *(f"data.train.{key}" for key in ("file", "tsv", "source", "target", "alignments", "1.file")),
    *("data.dev.raw_reference", "data.test.file", "data.extra_tests.news.source"),
    *("data.monolingual", "text.source_vocab", "text.target_vocab"),
]
# A file that each command replaces in its folder. The others are aimed with the folder's own name.
REPLACED = {
    "align": "out/alignments.txt",
    "train": "out/vocabulary/source.txt",
    "distill": "out/translations.tsv",
    "experiment": "out/translations/dev/tf.txt",
}
# The flags of text that name nothing on disk. A new flag must be put here or in a table.
NO_PATHS = {"encoding", "source_language", "target_language", "revision", "host", "set"}
NO_PATHS |= {"allow_origin", "allow_host", "keep", "skip_keys", "device", "config"}


def flags_of(command):
    values = flags.FlagValues()
    main._command(command).define_flags(values)
    return values


def cases(inputs):
    return [
        (command, output, name)
        for command, values in ((each, flags_of(each)) for each in main.COMMANDS)
        for output in (*WRITTEN_FILES, *WRITTEN_FOLDERS)
        for name in inputs
        if output in values and name in values
    ]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text="seed: 1\n"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def refused(tfaf):
    def check(*command):
        before = contents()
        message = tfaf(*command, fails=True)
        assert "would write over" in message
        assert contents() == before
        return message

    return check


@pytest.fixture
def allowed(tfaf, monkeypatch):
    def check(command, *arguments):
        monkeypatch.setattr(main._command(command), "run", lambda _: print("ran"))
        assert tfaf(command, *arguments) == "ran\n"

    return check


def test_every_flag_that_names_a_path_is_in_a_table():
    known = {*READ_FILES, *READ_MODELS, *WRITTEN_FILES, *WRITTEN_FOLDERS, *NO_PATHS}
    for command in main.COMMANDS:
        values = flags_of(command)
        texts = {name for name in values if values[name].flag_type() in ("string", "multi string")}
        assert texts <= known, command


@pytest.mark.parametrize(("command", "output", "name"), cases([*READ_FILES, "config", "set"]))
def test_an_output_aimed_at_a_file_that_is_read(refused, command, output, name):
    in_folder = output in WRITTEN_FOLDERS and command in REPLACED
    path = write(REPLACED[command] if in_folder else "out")
    for value in [f"{key}={path}" for key in SETTINGS] if name == "set" else [path]:
        message = refused(command, f"--{output}=out", f"--{name}={value}")
        assert f"--{output} would" in message and path in message


@pytest.mark.parametrize(("command", "output", "name"), cases(READ_MODELS))
@pytest.mark.parametrize("kind", ["words", "export"])
def test_an_output_aimed_at_a_model(refused, command, output, name, kind):
    shutil.copytree(STORED / kind, "model")
    (config,) = Path("model").rglob("config.yaml")
    folder = config.parent if kind == "words" else config.parents[1]
    for place in [folder] if output in WRITTEN_FOLDERS else [config, *folder.rglob("*.npz")]:
        refused(command, f"--{output}={place}", f"--{name}=model{':main' * (kind == 'words')}")


@pytest.mark.parametrize("name", ["export", "ctranslate2", "transformer"])
def test_every_file_of_a_model_is_safe_and_a_neighbour_is_free(tfaf, allowed, name):
    shutil.copytree(DATA / "format-2" / name, "model")
    files = [path for path in contents() if path.name != ".lock"]
    for path in files:
        assert "write over" in tfaf("translate", "--model=model", f"--output={path}", fails=True)
    top = min(files, key=lambda path: len(path.parts)).parent
    allowed("translate", "--model=model", f"--output={write(top / 'out.txt')}")


def test_no_spelling_or_link_hides_a_file(refused, tmp_path, monkeypatch):
    write("data/pairs.tsv")
    monkeypatch.setenv("HOME", str(tmp_path))
    os.symlink("data/pairs.tsv", "soft")
    os.symlink("data", "folder")
    os.link("data/pairs.tsv", "hard")
    for spelling in ("./data//pairs.tsv", "folder/../data/pairs.tsv", "soft", "hard"):
        refused("prepare", "--set=data.train.file=~/data/pairs.tsv", f"--rejected={spelling}")
        refused("translate", f"--input={spelling}", f"--output={tmp_path}/folder/pairs.tsv")
    refused("translate", "--input=soft", "--output=new/../data/pairs.tsv")
    with open("soft", "a") as file:
        refused("translate", "--input=soft", f"--output=/dev/fd/{file.fileno()}")
    os.mkdir("out")
    os.symlink("../soft", "out/targets.txt")
    refused("align", "--source=data/pairs.tsv", "--output_dir=out")


def test_what_settings_files_lead_to_is_read_too(refused):
    write("own/base.yaml", "data: {train: [{file: a.tsv}, {file: c.zip/b.tsv}], filter_model: m}")
    write("own/top.yaml", "extends: base.yaml")
    zipfile.ZipFile(write("own/c.zip"), "w").close()
    shutil.copytree(STORED / "words", "own/m")
    for path in ("own/base.yaml", write("own/a.tsv"), "own/c.zip", "own/m/run.json"):
        refused("prepare", "--config=own/top.yaml", f"--rejected={path}")


def test_a_named_corpus_is_an_input(refused, monkeypatch):
    monkeypatch.setenv("TFAF_MIRROR", "mirror")
    refused("prepare", "--config=multi30k_enfr", f"--rejected={write('mirror/val.lc.norm.tok.fr')}")


def test_what_the_shell_opened_counts():
    with open(write("text")) as text:
        done = run_process([*TFAF, "translate", "--output=text"], stdin=text)
    assert "would write over /dev/stdin" in done.stderr


def test_two_outputs_cannot_be_one_file():
    values = flags.FlagValues()
    for name, path in {"output": "new", "report": "./new"}.items():
        flags.DEFINE_string(name, path, "", values)
    with pytest.raises(UserError, match="--output and --report are the same file"):
        overwriting.refuse_overwriting("translate", values)


def test_files_may_lie_side_by_side(allowed):
    shutil.copytree(STORED / "words", "run")
    source, output = write("run/test.en"), write("run/test.fr")
    allowed("translate", "--model=run", f"--input={source}", f"--output={output}")
    allowed("translate", "--input=/dev/null", "--output=/dev/null")
    allowed("align", f"--source={source}", "--output_dir=run")
    allowed("export", "--model=run", "--output_dir=run/export")
    allowed("train", "--config=run/config.yaml", "--run_dir=run", f"--set=data.test.tsv={source}")
