"""The version of what is stored. docs/run-directory.md describes it."""

import json
from pathlib import Path
from typing import Any

from tfaf.errors import UserError

FORMAT = 5


def read_manifest(path: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        newer = manifest["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is damaged; restore it from a copy") from None
    if newer:
        raise UserError(
            f"{path.parent} has format {manifest['format']}, and this tfaf reads up to {FORMAT}; "
            "upgrade tfaf"
        )
    return manifest


def manifest_text(**fields: Any) -> str:
    return json.dumps({"format": FORMAT, **fields}, indent=2) + "\n"
