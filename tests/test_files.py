import bz2
import gzip
import lzma
import os
import sys
from pathlib import Path

import pytest

from tests.helpers import run_process
from tfaf import UserError
from tfaf.files import spreadsheet_cell, text_output, write_text, written_aside


@pytest.mark.parametrize("name", ["/dev/fd/{}", "/proc/self/fd/{}", "link"])
@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_a_name_for_an_open_file_adds_to_it(name, mode, tmp_path):
    with (tmp_path / "all").open(mode, buffering=0) as shell:
        (tmp_path / "inner").symlink_to(f"/dev/fd/{shell.fileno()}")
        (tmp_path / "link").symlink_to("inner")
        path = tmp_path / name.format(shell.fileno())
        if not path.exists():
            pytest.skip("this system has no /proc")
        shell.write(b"before\n")
        with text_output(path) as output:
            output.write("déjà\n")
        shell.write(b"after\n")
    assert (tmp_path / "all").read_text("utf-8") == "before\ndéjà\nafter\n"


def test_standard_output_is_added_to(capfd):
    os.write(1, b"before\n")
    with text_output(Path("/dev/stdout")) as output:
        output.write("new\n")
    assert capfd.readouterr().out == "before\nnew\n"


@pytest.mark.parametrize(("name", "library"), [("x.gz", gzip), ("x.bz2", bz2), ("X.XZ", lzma)])
def test_output_is_compressed_as_its_name_says(name, library, tmp_path):
    (tmp_path / name).write_text("old")
    with text_output(tmp_path / name) as output:
        print("déjà", file=output, flush=True)
    assert library.decompress((tmp_path / name).read_bytes()).decode() == "déjà\n"


def test_a_link_to_a_file_stays_a_link_and_a_circle_is_refused(tmp_path):
    (tmp_path / "link").symlink_to("file")
    with text_output(tmp_path / "link") as output:
        output.write("new")
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "file").read_text()) == (True, "new")
    (tmp_path / "circle").symlink_to("circle")
    with pytest.raises(UserError, match="back to itself"), text_output(tmp_path / "circle"):
        pass


def test_a_failure_removes_only_the_folders_that_were_made_for_it(tmp_path):
    (tmp_path / "old").mkdir()
    with pytest.raises(ZeroDivisionError), written_aside(tmp_path / "old/new/newer/file") as aside:
        aside.write_text(str(1 / 0))
    assert list(tmp_path.rglob("*")) == [tmp_path / "old"]


KILLED_WRITER = """
import os, pathlib, sys
from tfaf.files import written_aside
with written_aside(pathlib.Path(sys.argv[1])) as aside:
    aside.mkdir()
    (aside / "half").touch()
    os._exit(9)
"""


def test_the_next_write_removes_what_a_killed_one_left_and_spares_a_living_one(tmp_path):
    with written_aside(tmp_path / "1") as living:
        living.write_text("last")
        assert run_process([sys.executable, "-c", KILLED_WRITER, tmp_path / "1"]).returncode == 9
        assert len(os.listdir(tmp_path)) == 2
        write_text(tmp_path / "1", "next")
        assert set(tmp_path.iterdir()) == {living, tmp_path / "1"}
    assert (tmp_path / "1").read_text() == "last"


def test_what_another_host_or_version_left_goes_once_it_is_old(tmp_path):
    kept = [".1.notes.partial", ".2.0123abcd.partial", ".1.00000000-999999999-0123abcd.partial"]
    gone = [".1.0123abcd.partial", ".1.00000000-1-0123abcd.partial"]
    for name in kept + gone:
        (tmp_path / name).touch()
    for name in kept[:2] + gone:
        os.utime(tmp_path / name, (0, 0))
    write_text(tmp_path / "1", "")
    assert set(os.listdir(tmp_path)) == {"1", *kept}


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444, 0o755])
def test_a_replaced_file_keeps_its_mode_and_is_private_meanwhile(mode, tmp_path):
    (path := tmp_path / "out").touch()
    path.chmod(mode)
    with text_output(path) as output:
        output.write("new")
        (aside,) = set(tmp_path.iterdir()) - {path}
        assert aside.stat().st_mode & 0o077 == 0
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)


def test_a_replaced_folder_keeps_its_mode(tmp_path):
    (path := tmp_path / "run").mkdir(0o700)
    with written_aside(path) as aside:
        aside.mkdir(0o755)
    assert path.stat().st_mode & 0o777 == 0o700


def test_only_text_that_would_be_a_formula_is_marked_as_text():
    formulas = ["=1+1", "+1", "-x", "@SUM(A1)", "  =1", "\tx", "＝1"]
    assert list(map(spreadsheet_cell, formulas)) == [f"'{each}" for each in formulas]
    assert list(map(spreadsheet_cell, ["a=b", "", "'a", -0.5])) == ["a=b", "", "'a", "-0.5"]
