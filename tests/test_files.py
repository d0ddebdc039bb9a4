import bz2
import gzip
import lzma
import os
from pathlib import Path

import pytest

from tfaf import UserError
from tfaf.files import text_output, written_aside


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
