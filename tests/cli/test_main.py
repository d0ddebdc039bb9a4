import logging
import os

import pytest

from tests.helpers import write_lines
from tfaf.cli.main import COMMANDS

pytestmark = pytest.mark.integration


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("align --model=a --model=b", "model"),
        ("translate --model a --sample --nosample", "sample"),
        ("train --set=seed=1 --set=seed=2 --run_dir=a --run_dir=b", "run_dir"),
    ],
)
def test_a_flag_with_one_value_is_refused_when_it_is_repeated(tfaf, command, name):
    assert f"--{name} is given 2 times" in tfaf(*command.split(), fails=True)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_full_help_adds_the_flags_of_every_command(tfaf, command):
    short, full = tfaf(command, "--help"), tfaf(command, "--helpfull")
    assert "--helpfull" in short and "--verbosity" not in short
    assert full.startswith(short.rpartition("--helpfull")[0]) and full.count("--verbosity") == 1


@pytest.mark.parametrize(
    ("flag", "warns", "notices"),
    [("--verbosity=-2", False, "3"), ("--verbosity=-1", True, "3"), ("-v=1", True, "0")],
)
def test_verbosity_decides_what_is_logged(
    tfaf, flag, warns, notices, tmp_path, caplog, monkeypatch
):
    for name in ("absl", "tfaf"):
        caplog.set_level(logging.INFO, name)  # It puts the levels back afterwards.
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "3")
    source, target = (write_lines(tmp_path / name, [f"a {name}"]) for name in "st")
    tfaf("align", f"--source={source}", f"--target={target}", flag)
    assert ("its links will be poor" in caplog.text) == warns
    assert os.environ["TF_CPP_MIN_LOG_LEVEL"] == notices
