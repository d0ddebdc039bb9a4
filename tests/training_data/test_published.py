import functools
import http.server
import io
import tarfile
import threading
from pathlib import Path

import pytest

from tfaf import UserError, load_config
from tfaf.data.published import CORPORA, Published, git_blob_id
from tfaf.training.planning.splits import find_split

HELLO_ID = "ce013625030ba8dba906f756967f9e9ca394464a"  # echo hello | git hash-object --stdin
MIRROR = Path(__file__).parents[3] / "shared/data/mirror"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder, and its address on loopback."""
    monkeypatch.setenv("TFAF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "site").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield tmp_path / "site", f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_is_verified_cached_and_repaired(served):
    site, address = served
    (site / "a.txt").write_text("hello\n")
    file = Published(f"{address}/a.txt", HELLO_ID)
    file.fetch().write_text("damaged in the cache")
    assert file.fetch().read_text() == "hello\n"
    (site / "a.txt").unlink()
    assert file.fetch().read_text() == "hello\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [("hel", "cut or altered"), ("jello\n", "cut or altered"), (None, "404")],
)
def test_a_bad_download_is_refused_and_leaves_nothing(served, tmp_path, content, message):
    site, address = served
    if content:
        (site / "a.txt").write_text(content)
    with pytest.raises(UserError, match=message):
        Published(f"{address}/a.txt", HELLO_ID).fetch()
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_mirror_is_used_by_base_name_and_verified(served, tmp_path, monkeypatch):
    monkeypatch.setenv("TFAF_MIRROR", str(tmp_path))
    (tmp_path / "a.txt").write_text("hello\n")
    assert Published(f"{served[1]}/deep/a.txt", HELLO_ID).fetch().read_text() == "hello\n"
    with pytest.raises(UserError, match="cut or altered"):
        Published(f"{served[1]}/deep/a.txt", "0" * 40).fetch()


def test_unpacking_stays_inside_its_folder(served, tmp_path):
    site, address = served
    with tarfile.open(site / "a.tgz", "w:gz") as archive:
        for name in ("../../outside", "../../train.en"):
            entry = tarfile.TarInfo(name)
            entry.size = 3
            archive.addfile(entry, io.BytesIO(b"hi\n"))
    path = Published(f"{address}/a.tgz", git_blob_id(site / "a.tgz"), "train.en").fetch()
    assert path.read_text() == "hi\n"
    assert sorted(each.name for each in tmp_path.iterdir()) == ["cache", "site"]


@pytest.mark.skipif(not MIRROR.is_dir(), reason="no copy of the published corpora is at hand")
@pytest.mark.parametrize("name", CORPORA)
def test_the_pinned_files_have_their_published_sizes(name, monkeypatch):
    monkeypatch.setenv("TFAF_MIRROR", str(MIRROR))
    config = load_config("small", {"data.corpus": name})
    sizes = {"iwslt15_envi": [1553, 1268], "iwslt15_enfr": [1026, 1305]}.get(name, [1014, 1000])
    assert [len(find_split(config, split).held_out().sources) for split in ("dev", "test")] == sizes
