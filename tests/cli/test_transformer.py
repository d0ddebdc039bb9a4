"""A Transformer's run through the commands."""

import json

import pytest

from tests.helpers import DEMO, STORED_TRANSFORMER, write_lines

pytestmark = pytest.mark.integration

MODEL = f"--model={STORED_TRANSFORMER}"


@pytest.fixture
def files(tmp_path):
    sides = zip(*DEMO["dev"][:8], strict=True)
    return [write_lines(tmp_path / name, side) for name, side in zip("st", sides, strict=True)]


def test_its_export_translates_as_it_does(tfaf, files, tmp_path):
    tfaf("export", MODEL, f"--output_dir={tmp_path}/export", "--beam_size=2")
    flags = [f"--input={files[0]}", "--format=jsonl"]
    own = tfaf("translate", MODEL, "--beam_size=2", *flags)
    exported = tfaf("translate", f"--model={tmp_path}/export", *flags)
    assert len(list(map(json.loads, own.splitlines()))) == 8
    assert exported == own


def test_it_aligns_and_draws_both_passes(tfaf, files, tmp_path):
    flags = [f"--source={files[0]}", f"--target={files[1]}", f"--output_dir={tmp_path}/aligned"]
    tfaf("align", MODEL, *flags, "--pictures=1")
    lines = (tmp_path / "aligned/alignments.txt").read_text().splitlines()
    assert [len(line.split()) for line in lines] == [len(t.split()) for _, t in DEMO["dev"][:8]]
    assert [path.name for path in tmp_path.glob("aligned/*.png")] == ["0001.png"]
    assert "Pass A" in (tmp_path / "aligned/index.html").read_text("utf-8")
