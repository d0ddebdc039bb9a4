"""The folder that `tfaf align` writes: links for every pair, and pictures of the first ones."""

import base64
import contextlib
import json
import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from tfaf.evaluation.pictures.alignment import Alignment, OwnAttention, Panel
from tfaf.evaluation.pictures.heatmaps import heatmap_figure, to_png
from tfaf.evaluation.pictures.passes import stored_pass_comparison
from tfaf.files import written_aside
from tfaf.storage.names import StoredModel
from tfaf.text.readers.links import LINKS_FILE, Link, pharaoh_lines
from tfaf.translation.engines.lines import encode_lines
from tfaf.translation.engines.results import Hypothesis
from tfaf.translation.translator import Translator

logger = logging.getLogger(__name__)

PAGE = "index.html"
MAX_DRAWN_TOKENS = 512  # On either side. The page holds a weight for every two words.
_PICTURE_NAME = re.compile(r"([0-9]{4,})\.png")


class Entry(NamedTuple):
    line: int
    alignment: Alignment
    picture: bytes  # A PNG file.


def draw_pairs(
    model: StoredModel,
    translator: Translator,
    sources: Sequence[str],
    targets: Sequence[str] | Sequence[Hypothesis],
    count: int,
) -> list[Entry]:
    """Draws the first `count` pairs whose source is not blank, and that are not too long."""
    chosen: list[int] = []
    too_long: list[int] = []
    for line, source in enumerate(sources, 1):
        if source and len(chosen) < count:
            fits = _tokens(translator, source, targets[line - 1]) <= MAX_DRAWN_TOKENS
            (chosen if fits else too_long).append(line)
    if too_long:
        logger.warning(
            f"pairs of over {MAX_DRAWN_TOKENS} tokens are aligned but not drawn; "
            f"the first is on line {too_long[0]}"
        )
    if not chosen:
        return []
    if len(chosen) == count and any(sources[chosen[-1] :]):
        logger.info(f"Drawing the first {count:,} pairs; --pictures sets how many.")
    attend = stored_pass_comparison(model, translator) or OwnAttention(translator.graph)
    entries = []
    for line in tqdm(chosen, "drawing", unit="line", disable=None):
        alignment = attend(sources[line - 1], targets[line - 1])
        entries.append(Entry(line, alignment, to_png(heatmap_figure(alignment), _title(line))))
    return entries


def write_gallery(
    folder: Path, links: Sequence[Sequence[Link]], targets: Sequence[str], entries: Sequence[Entry]
) -> None:
    """Puts all files in place once all are written, then deletes an earlier input's pictures."""
    files = {f"{entry.line:04d}.png": entry.picture for entry in entries} | {
        LINKS_FILE: pharaoh_lines(links).encode(),
        "targets.txt": "".join(f"{row}\n" for row in targets).encode(),
        PAGE: alignment_page(entries).encode(),
    }
    stale = [path for path in _own_pictures(folder) if path.name not in files]
    with contextlib.ExitStack() as pending:
        for name, content in files.items():
            pending.enter_context(written_aside(folder / name)).write_bytes(content)
    for path in stale:
        path.unlink()


def alignment_page(entries: Sequence[Entry]) -> str:
    """Returns one self-contained page on which words light up what they attended to."""
    rows = [
        {
            "line": line,
            "source": alignment.source,
            "panels": list(map(_as_json, alignment.panels)),
            "picture": f"data:image/png;base64,{base64.b64encode(picture).decode()}",
        }
        for line, alignment, picture in entries
    ]
    # Inside a script element, only `<` could let a sentence end the element.
    data = json.dumps(rows, separators=(",", ":")).replace("<", "\\u003c")
    return Path(__file__).with_name("page.html").read_text("utf-8").replace("ALIGNMENTS", data)


def _as_json(panel: Panel) -> dict[str, Any]:
    kl = None if panel.kl is None or not math.isfinite(panel.kl) else float(panel.kl)
    weights = np.nan_to_num(panel.weights.astype(float)).round(2).tolist()
    return {**panel._asdict(), "weights": weights, "kl": kl}


def _own_pictures(folder: Path) -> list[Path]:
    """Finds the pictures whose metadata names their own line, as ours does."""
    own = []
    for path in folder.glob("*.png"):
        if (name := _PICTURE_NAME.fullmatch(path.name)) and path.is_file():
            line = int(name[1])
            with path.open("rb") as file:
                metadata = file.read(1024)
            if _title(line).encode() in metadata:
                own.append(path)
    return own


def _title(line: int) -> str:
    return f"Attention on line {line}, by tfaf align"


def _tokens(translator: Translator, source: str, target: str | Hypothesis) -> int:
    source_side, target_side = translator.tokenizers
    written = encode_lines(target_side, [target])[0] if isinstance(target, str) else target.ids
    return max(len(encode_lines(source_side, [source])[0]), len(written)) - 1
