"""Runs the examples of the README and the docs, and follows their links.

Outside the tutorial, commands that would train or never end have only their flags and settings
checked. Tiny models and files stand in for a reader's own. docs/contributing.md says how to write
an example.
"""

import contextlib
import functools
import io
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import ctranslate2
import pytest

import tfaf as package
from tests.helpers import DATA, DEMO, STORED, STORED_TRANSFORMER, in_cipher, write_lines
from tests.serving.servers import running
from tfaf.cli import main
from tfaf.cli.train import run as really_train
from tfaf.config import load_config
from tfaf.config.methods import METHODS
from tfaf.translation.engines.lines import encode_lines

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
LITTLE_DATA = ROOT / "docs/little-data.md"
BLOCK = re.compile(r"^(?P<indent> *)```(?P<kind>\w*)\n(?P<code>.*?)^ *```$", re.M | re.S)
ONLY_CHECKED = ("train", "experiment", "distill", "serve")
TINY_T5 = DATA / "t5" / "relu-tied"
LAST_SETTINGS = Path("last.yaml")
STANDS_FOR = "stands-for"
SERVER = "http://127.0.0.1:5000"

PAIRS = DEMO["dev"][:3]
SENTENCE = PAIRS[0][0]
FILES = {
    ".en": [source for source, _ in PAIRS],
    ".fr": [target for _, target in PAIRS],
    ".gold": ["0-0 1p1"] * len(PAIRS),
    ".links": ["0-0 1-1"] * len(PAIRS),
    ".tsv": ["\t".join(pair) for pair in PAIRS],
    ".csv": ["en,fr", *(f'"{source}","{target}"' for source, target in PAIRS)],
    ".html": [f"<p>{SENTENCE}</p>"],
    ".json": [f'{{"key": "{SENTENCE}"}}'],
    ".po": [f'msgid "{SENTENCE}"', 'msgstr ""'],
    ".srt": ["1", "00:00:01,000 --> 00:00:02,000", SENTENCE],
    ".tmx": [
        f'<tmx><body><tu><tuv xml:lang="en"><seg>{SENTENCE}</seg></tuv>',
        f'<tuv xml:lang="fr"><seg>{PAIRS[0][1]}</seg></tuv></tu></body></tmx>',
    ],
    ".sgm": [f'<srcset><doc>\n<seg id="1">{SENTENCE}</seg>\n</doc></srcset>'],
    ".xml": [f'<mteval><doc>\n<seg id="1">{SENTENCE}</seg>\n</doc></mteval>'],
    ".xlf": [
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">',
        '<file source-language="en" target-language="fr" datatype="plaintext" original="a"><body>',
        f'<trans-unit id="1"><source>{SENTENCE}</source></trans-unit></body></file></xliff>',
    ],
}
# What makes an example's training take seconds.
TINY_MODEL = {
    **{f"model.{part}_size": 8 for part in ("embedding", "encoder", "decoder")},
    "model.bidirectional": False,
    "train.max_steps": 1,
}
BRIEF_TRAINING = {
    **TINY_MODEL,
    "data.train.file": "corpus.csv",
    "data.dev.file": "corpus.csv",
    "data.corpus": None,
    "data.exclude_scored": False,
    "text.vocab_size": 320,
}


class Block(NamedTuple):
    kind: str
    code: str
    file: str | None  # The name under which the text tells the reader to save it.


def blocks_of(page):
    text = page.read_text("utf-8")
    for match in BLOCK.finditer(text):
        before = text[: match.start()].rstrip().rsplit("\n\n", 1)[-1]
        if not re.search(r"<!-- not run: .+ -->$", before):
            named = re.search(r"\bas `([\w-]+\.\w+)`[^`]*:$", before)
            code = re.sub(f"(?m)^{match['indent']}", "", match["code"])
            yield Block(match["kind"], code, named and named[1])


def commands_of(script):
    """Each call of tfaf, as its standard input and its arguments."""
    for name, first in re.findall(r"for (\w+) in (\S+)", script):  # A loop's first turn.
        script = script.replace(f"${name}", first)
    lexer = shlex.shlex(script.replace("\\\n", ""), posix=True, punctuation_chars="|>\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " ", True, ""
    lines = [[]]
    for word in lexer:
        if word.startswith("\n"):
            lines.append([])
        else:
            lines[-1].append(word)
    for words in lines:
        end = min((words.index(mark) for mark in ("#", ">", ">>") if mark in words), default=None)
        if "bin/tfaf" in words[:end]:
            typed = words[1] + "\n" if words[0] == "echo" else ""
            yield typed, words[words.index("bin/tfaf") + 1 : end]


def provide(code):
    """Makes the models and files that `code` reads, unless an earlier example has."""
    code = re.sub(r"--(output\w*|run_dir|rejected)=\S+", "", code)
    for name in re.findall(r"(?:--model=|load\(\")(runs/[\w-]+)", code):
        if not Path(name).exists() and not re.search(rf'train\(.*"{name}"', code):
            is_transformer = re.search("t5|transformer|student", name)
            run = STORED_TRANSFORMER if is_transformer else STORED / "subwords"
            (shutil.copytree(run, Path(name)) / STANDS_FOR).write_text(run.name)
    for name in re.findall(r"--config=([\w-]+\.yaml)", code):
        if not Path(name).exists():
            shutil.copy(LAST_SETTINGS, name)
    for name in re.findall(r"(?<![\w/.-])[\w.-]+\.\w+(?=[\s\"',}]|$)", code):
        if Path(name).suffix in FILES and not Path(name).exists():
            lines = FILES[Path(name).suffix]
            # A scored pair is not trained on, so the training text needs one more.
            write_lines(Path(name), [*lines, "No.,Non."] if name == "corpus.csv" else lines)


@pytest.fixture(scope="module")
def stand_ins(translators):
    transformer = package.Translator.load(STORED_TRANSFORMER)
    return {"subwords": translators["subwords"], "transformer": transformer}


@pytest.fixture
def sandbox(tmp_path, monkeypatch, stand_ins):
    """A folder like the reader's clone, in which a copy of a stored model is traced only once."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "benchmarks").symlink_to(ROOT / "benchmarks")
    provide("corpus.csv")
    load = package.Translator.load

    def load_once(name, *device):
        first = name[0] if isinstance(name, list) else name
        mark = Path(str(first).partition(":")[0], STANDS_FOR)
        return stand_ins[mark.read_text()] if mark.exists() else load(name, *device)

    monkeypatch.setattr(package.Translator, "load", load_once)
    # Products in int8 are too coarse for so narrow a model on some processors.
    in_floats = functools.partial(ctranslate2.Translator, compute_type="float32")
    monkeypatch.setattr(ctranslate2, "Translator", in_floats)
    monkeypatch.setattr(
        package,
        "load_config",
        lambda name, changes=(): load_config(name, briefly(name, dict(changes))),
        raising=False,
    )
    for name in set(ONLY_CHECKED) & set(main.COMMANDS):
        monkeypatch.setattr(f"tfaf.cli.{name}.run", check_settings)
    methods = set(METHODS)
    yield
    for name in set(METHODS) - methods:  # An example defines one.
        del METHODS[name]


def briefly(preset, changes):
    if preset == "finetune":  # It has its parent's size, and its own text.
        return {**changes, "train.max_steps": 1, "data.holdout": 0}
    return {**changes, **BRIEF_TRAINING}


def check_settings(values):
    if "config" in values:
        load_config(values.config or "small", values.set)


@pytest.fixture
def follow(sandbox, tfaf, translators, monkeypatch):
    """Runs a page's examples in order. Its `train` commands also get `training_flags`."""

    def run_command(typed, arguments, training_flags):
        provide(" ".join(arguments))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed.encode())))
        if arguments[0] == "import":  # Without the network, and from a tiny model.
            arguments = [re.sub("^--from=.*", f"--from={TINY_T5}", a) for a in arguments]
        tfaf(*arguments, *(training_flags if arguments[0] == "train" else ()))

    def run_examples(page, training_flags=()):
        for block in blocks_of(page):
            if block.file:
                Path(block.file).write_text(block.code, "utf-8")
            if block.kind == "yaml":
                provide(block.code)
                LAST_SETTINGS.write_text(block.code, "utf-8")
                load_config(LAST_SETTINGS)
            elif block.kind == "sh":
                for typed, arguments in commands_of(block.code):
                    run_command(typed, arguments, training_flags)
            elif block.kind == "python":
                provide(block.code)
                run_python(block.code, page, translators["subwords"])

    return run_examples


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p not in (TUTORIAL, LITTLE_DATA)], ids=lambda page: page.stem
)
def test_the_examples_run(page, follow):
    follow(page)


def test_the_tutorial_trains_a_model_and_calls_its_export(follow, monkeypatch, capsys):
    monkeypatch.setattr("tfaf.cli.train.run", really_train)
    write_lines(Path("pairs.tsv"), ["\t".join(pair) for pair in DEMO["dev"][:30]])
    settings = {**TINY_MODEL, "text.vocab_size": 400, "train.lanes": 1, "search.beam_size": 1}
    follow(TUTORIAL, [f"--set={key}={value}" for key, value in settings.items()])
    printed = capsys.readouterr().out

    run = Path("runs/tutorial")
    assert not (run / STANDS_FOR).exists()
    assert "dev_bleu" in (run / "metrics.jsonl").read_text("utf-8")
    assert list(run.glob("tensorboard/pretrain/events.*"))
    assert Path("export/1/saved_model.pb").is_file()
    assert printed.count("\n") == 1  # The Python example's translation.


def test_the_guide_to_little_data_trains_and_uses_its_models(follow, monkeypatch):
    def train_briefly(values):
        tiny = {**TINY_MODEL, "text.vocab_size": 400} if not values.init_from else {}
        brief = {**tiny, "train.max_steps": 1, "train.lanes": 1, "search.beam_size": 1}
        values.set = [*values.set, *(f"{key}={value}" for key, value in brief.items())]
        really_train(values)

    monkeypatch.setattr("tfaf.cli.train.run", train_briefly)
    monkeypatch.setattr("tfaf.training.validation.Validator._examples", lambda *_: [])
    for split, pairs in {"train": DEMO["train"][:30], "dev": DEMO["dev"][:2]}.items():
        for code, side in {"es": 0, "bzd": 1, "shp": 1}.items():
            write_lines(Path(f"{split}.{code}"), [pair[side] for pair in pairs])
        table = Path("wixarika.tsv" if split == "train" else "wixarika-dev.tsv")
        write_lines(table, [f"{source}\t{in_cipher(target)}" for source, target in pairs])
    write_lines(Path("stories.hch"), [in_cipher(target) for _, target in DEMO["test"][:3]])
    follow(LITTLE_DATA)

    assert not list(Path("runs").glob(f"*/{STANDS_FOR}"))
    assert "from `es` into `bzd`" in Path("bribri/1/README.md").read_text("utf-8")
    assert Path("runs/back/back-translation/synthetic.es-hch.tsv").is_file()
    assert len(package.Translator.load("runs/shipibo").directions) == 5


def test_the_example_for_ctranslate2_gives_it_the_tokens_that_tfaf_does(sandbox, tfaf):
    prefix = "--set=text.source_prefix=The key: "
    tfaf("import", f"--from={TINY_T5}", "--run_dir=t5", prefix)
    translator = package.Translator.load("t5")
    translator.export("fast", format="ctranslate2")
    blocks, names = blocks_of(ROOT / "docs/serving.md"), {}
    exec(*(block.code for block in blocks if "import ctranslate2" in block.code), names)
    (ids,) = encode_lines(translator.vocabularies.source, ["The black cat finds the key."])
    ids = [*translator.network.architecture["source_prefix_ids"], *ids]
    assert names["source"].piece_to_id(names["tokens"]) == ids


def run_python(code, page, translator):
    with contextlib.ExitStack() as stack:
        if SERVER in code:
            search = functools.partial(translator.search_in_detail, split_sentences=True)
            code = code.replace(SERVER, stack.enter_context(running(search)).url)
        exec(compile(code, page.name, "exec"), {"__name__": "example"})


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.+)$", BLOCK.sub("", page.read_text("utf-8")))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_between_pages_leads_somewhere():
    broken = []
    for page in PAGES:
        text = re.sub("`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
