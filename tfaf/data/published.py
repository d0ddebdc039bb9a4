"""The named corpora, pinned by commit and by content, and how they are fetched and cached."""

import hashlib
import http.client
import os
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.request import urlopen

from tqdm import tqdm

from tfaf.errors import UserError
from tfaf.files import written_aside

_GITHUB = "https://raw.githubusercontent.com"
_MULTI30K = f"{_GITHUB}/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1"
_ENVI = f"{_GITHUB}/stefan-it/nmt-en-vi/93193ddf269449c98495e3455b2bb261b4851234/data"
_ENFR = f"{_GITHUB}/3dmaisons/af-mnt/29d2680cf13353d3fe9aba9e8db1744146d85759/af-lib"

_BLOB_IDS = {
    "train.en.gz": "8226b4b333656238e113284cf738778e1287b52e",
    "train.fr.gz": "9518a79e4aefbd3b99bd5887000c36e6a35de14b",
    "train.de.gz": "3869154c6298e22b3dc9ed3b17fd45bf00276b94",
    "train.lc.norm.tok.en": "c32171861a73baa8e03addf4ce68a171e5accb8e",
    "train.lc.norm.tok.fr": "30daf88ff290be782913d9fe6a5b483082f9f509",
    "train.lc.norm.tok.de": "11b78d683a4b828112b7669db5cadad3fb4e85db",
    "val.en.gz": "8eb30ab9e5edd301e4c94330713c88513dd43dbc",
    "val.fr.gz": "ab398432791947b7001173f065764887fb63c346",
    "val.de.gz": "0907cab7a248be8e15ac418d517343899351db18",
    "val.lc.norm.tok.en": "92e57fca89d138f53e63344e060b1537447ee0c2",
    "val.lc.norm.tok.fr": "728e7389ed4a42aa5a3eba3730b2344a9997bc07",
    "val.lc.norm.tok.de": "c6857bc2d0677816724f2b1824716561680a04b2",
    "test_2016_flickr.en.gz": "c3c1142a4d12fa9d7736c81dca0dcea51975477e",
    "test_2016_flickr.fr.gz": "b182503bf217d5d4d1030874de07bfcf26052b94",
    "test_2016_flickr.de.gz": "96b762cc43d913a5d23e5ec65acbc58a50d0a9b8",
    "test_2016_flickr.lc.norm.tok.en": "3cfeb6d491272cda612d6c22ff4ca428ba2bdd40",
    "test_2016_flickr.lc.norm.tok.fr": "bda7341eb67e6378ac27c6edf7718dd9d17e5575",
    "test_2016_flickr.lc.norm.tok.de": "d21afb3363f4d61e9fc5ef3044c903b44935d241",
    "dev-2012-en-vi.tgz": "cd22909b078747a13aeed7fb134de8d5ad7c5151",
    "test-2013-en-vi.tgz": "39b3722a15dbf07e9a112be4051b2884b1bb0f3f",
    "IWSLT15.TED.tst2013.en-fr.en": "6a591dfd5240164e331aa601a84c04646fa94619",
    "IWSLT15.TED.tst2013.en-fr.fr": "1fa8c2890d2ed76c7f1d9b5cfddeb7f753f2a501",
    "IWSLT15.TED.tst2013.en-fr.DETOK.fr": "c3ba0a3c89ce95a45417610416a210522c6b18b7",
    "IWSLT16.TED.tst2014.en-fr.en": "899a84d95a361593b71c8d42b6b3eebf88afbe90",
    "IWSLT16.TED.tst2014.en-fr.fr": "ba64314d7e41b879275139ffb693557fc1735436",
    "IWSLT16.TED.tst2014.en-fr.DETOK.fr": "7fbeec1559d912d13a5358fbc91701aa12d02578",
    "dict.50k.en": "9b782bd495caaaed2494c46a08ff47f83e1ef16b",
    "dict.50k.fr": "7a3d958c1f8e703acf219c5e163f5c0a403ff43e",
    "train-en-vi.tgz": "76ce2671526e0b05a9422020820e656b6e2a1472",
    "train.tags.en-fr.en": "c719c6656c0a8e4db8d42fd007330ecb661e56ad",
    "train.tags.en-fr.fr": "4e2ee94d4315101aaf8eae91ad48aef8fae722bb",
}


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tfaf"
    return Path(os.environ.get("TFAF_CACHE") or default).absolute()


def git_blob_id(path: Path) -> str:
    """Returns what `git hash-object` prints: the id under which a repository pins a file."""
    header = b"blob %d\0" % path.stat().st_size
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(header)).hexdigest()


@dataclass(frozen=True)
class Published:
    url: str
    blob_id: str
    member: str | None = None  # The file to take, where the address is a tar archive.

    def fetch(self) -> Path:
        name = PurePosixPath(self.url).name
        path = cache_folder() / self.blob_id / name
        if not path.is_file() or git_blob_id(path) != self.blob_id:
            self._download(path)
        return path if self.member is None else _unpack(path, self.member)

    def _download(self, path: Path) -> None:
        mirror = os.environ.get("TFAF_MIRROR")
        origin = str(Path(mirror) / path.name) if mirror else self.url
        with written_aside(path) as aside:
            try:
                with (
                    open(origin, "rb") if mirror else urlopen(origin, timeout=60) as source,
                    aside.open("wb") as file,
                    tqdm.wrapattr(file, "write", desc=path.name, leave=False, disable=None) as sink,
                ):
                    shutil.copyfileobj(source, sink)
            except (OSError, http.client.HTTPException) as error:
                raise UserError(
                    f"cannot fetch {origin} ({getattr(error, 'strerror', None) or error}); "
                    f"put a copy of {self.url} in a folder and set TFAF_MIRROR to that folder"
                ) from None
            if git_blob_id(aside) != self.blob_id:
                raise UserError(
                    f"{origin} is cut or altered (its git blob id is not {self.blob_id}); "
                    "fetch it again"
                )


def _unpack(archive_path: Path, member: str) -> Path:
    """Copies out one member under a name of our choosing, so the archive decides no path."""
    path = archive_path.with_name(PurePosixPath(member).name)
    with tarfile.open(archive_path) as archive, written_aside(path) as aside:
        named = (each for each in archive if PurePosixPath(each.name).name == member)
        entry = next(filter(tarfile.TarInfo.isfile, named), None)
        content = archive.extractfile(entry) if entry else None
        if content is None:
            raise UserError(f"{archive_path} does not hold the file {member}")
        aside.write_bytes(content.read())
    return path


# Each split's files, by their keys in the split's settings.
Corpus = dict[str, dict[str, Published]]


def _file(folder: str, name: str, member: str | None = None) -> Published:
    return Published(f"{folder}/{name}", _BLOB_IDS[name], member)


def _multi30k(target: str, folder: str, pattern: str) -> Corpus:
    return {
        split: {
            role: _file(f"{_MULTI30K}/{folder}", pattern.format(stem, language))
            for role, language in (("source", "en"), ("target", target))
        }
        for split, stem in (("train", "train"), ("dev", "val"), ("test", "test_2016_flickr"))
    }


def _envi(archive: str, stem: str) -> dict[str, Published]:
    return {
        "source": _file(_ENVI, archive, f"{stem}.en"),
        "target": _file(_ENVI, archive, f"{stem}.vi"),
    }


def _enfr(folder: str, stem: str, raw_reference_folder: str | None = None) -> dict[str, Published]:
    files = {"source": _file(folder, f"{stem}.en"), "target": _file(folder, f"{stem}.fr")}
    if raw_reference_folder:
        files["raw_reference"] = _file(raw_reference_folder, f"{stem}.DETOK.fr")
    return files


_ENFR_TRAINING = f"{_ENFR}/iwslt15-enfr/iwslt15_en_fr"
_ENFR_SCORING = f"{_ENFR}/en-fr-2015/iwslt15_en_fr"

CORPORA: dict[str, Corpus] = {
    "multi30k_enfr": _multi30k("fr", "tok", "{}.lc.norm.tok.{}"),
    "multi30k_ende": _multi30k("de", "tok", "{}.lc.norm.tok.{}"),
    "multi30k_enfr_raw": _multi30k("fr", "raw", "{}.{}.gz"),
    "multi30k_ende_raw": _multi30k("de", "raw", "{}.{}.gz"),
    "iwslt15_envi": {
        "train": _envi("train-en-vi.tgz", "train"),
        "dev": _envi("dev-2012-en-vi.tgz", "tst2012"),
        "test": _envi("test-2013-en-vi.tgz", "tst2013"),
    },
    "iwslt15_enfr": {
        "train": _enfr(_ENFR_TRAINING, "train.tags.en-fr"),
        "dev": _enfr(_ENFR_TRAINING, "IWSLT15.TED.tst2013.en-fr", _ENFR_SCORING),
        "test": _enfr(_ENFR_SCORING, "IWSLT16.TED.tst2014.en-fr", _ENFR_SCORING),
    },
}

# Word lists that are published with a corpus, by side.
VOCABULARIES = {
    "iwslt15_enfr": {
        "source": _file(_ENFR_TRAINING, "dict.50k.en"),
        "target": _file(_ENFR_TRAINING, "dict.50k.fr"),
    }
}


def files_on_disk(corpus: str) -> list[Path]:
    """Lists where a named corpus is kept, in the cache and in a mirror. It fetches nothing."""
    if corpus == "demo":
        return [cache_folder() / "demo"]
    files = [file for split in CORPORA.get(corpus, {}).values() for file in split.values()]
    places = [cache_folder() / file.blob_id for file in files]
    if mirror := os.environ.get("TFAF_MIRROR"):
        places += [Path(mirror, PurePosixPath(file.url).name) for file in files]
    return places
