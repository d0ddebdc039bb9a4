"""A published model's files, in a folder or on Hugging Face."""

import importlib
import json
import re
from pathlib import Path
from types import ModuleType
from typing import Any

import yaml

from tfaf.errors import UserError, needing_extra

CONFIG, CARD = "config.json", "README.md"
_ALL_BUT_WEIGHTS = [CONFIG, CARD, "*token*.json", "*vocab.json", "*.index.json", "*.model", "*.spm"]


class Repository:
    """Reads a model's files, all from one commit. The weights are downloaded only on request."""

    def __init__(self, name: str, revision: str | None = None) -> None:
        self.name, self.folder = name, Path(name).expanduser()
        self.commit: str | None = None
        if not self.folder.is_dir():
            self.folder = self._download(revision, _ALL_BUT_WEIGHTS)
            self.commit = self.folder.name
        elif revision:
            raise UserError(f"{name} is a folder, which has no revisions; leave out --revision")

    def fetch(self, *names: str) -> list[Path]:
        """Downloads the named files if need be, and returns the paths of the ones that exist."""
        if self.commit:
            self._download(self.commit, [CONFIG, *names])  # The hub warns if nothing matches.
        return [self.folder / name for name in names if (self.folder / name).is_file()]

    def read_json(self, name: str, required: bool = False) -> dict[str, Any]:
        if not (self.folder / name).is_file():
            if required:
                raise UserError(f"{self.name} has no {name}; name a model as transformers saves it")
            return {}
        try:
            return dict(json.loads((self.folder / name).read_bytes()))
        except (ValueError, TypeError):
            raise UserError(f"the {name} of {self.name} is damaged; get it again") from None

    def licence(self) -> str | None:
        """Returns the licence that the header of the model's card states, if any."""
        try:
            card = (self.folder / CARD).read_text("utf-8-sig")
            header = yaml.safe_load(re.split(r"(?m)^---\s*$", card)[1])
            stated = header.get("license_name") or header["license"]
        except (OSError, ValueError, LookupError, AttributeError, yaml.YAMLError):
            return None
        return ", ".join(map(str, stated)) if isinstance(stated, list) else stated and str(stated)

    def _download(self, revision: str | None, patterns: list[str]) -> Path:
        hub, errors = from_extra("huggingface_hub"), from_extra("huggingface_hub.errors")
        try:
            folder = hub.snapshot_download(self.name, revision=revision, allow_patterns=patterns)
            return Path(folder)
        except Exception as error:  # Its errors have no common base.
            cause = error.__cause__ or error  # It may wrap a refusal in "check your connection".
            if any(isinstance(each, errors.GatedRepoError) for each in (error, cause)):
                raise UserError(
                    f"{self.name} is gated; accept its terms on its page at Hugging Face, "
                    "and set HF_TOKEN to your access token"
                ) from None
            if isinstance(error, errors.RevisionNotFoundError):
                raise UserError(
                    f"{self.name} has no revision {revision}; give a branch, a tag or a commit"
                ) from None
            reason = (str(cause).strip().splitlines() or [type(cause).__name__])[0]
            raise UserError(
                f"{self.name} is not a folder, and could not be fetched from Hugging Face "
                f"({reason}); check the name, any revision and the network"
            ) from None


def from_extra(module: str) -> ModuleType:
    with needing_extra("import", "importing needs"):
        return importlib.import_module(module)
