"""One self-contained page on which words light up what they attended to."""

import json
from collections.abc import Mapping
from pathlib import Path

from tfaf.evaluation.alignment import Alignment


def alignment_page(alignments: Mapping[int, Alignment]) -> str:
    """Takes alignments by their line numbers."""
    entries = [
        {
            "line": line,
            "source": alignment.source,
            "panels": [
                {**panel._asdict(), "weights": panel.weights.round(2).tolist()}
                for panel in alignment.panels
            ],
        }
        for line, alignment in alignments.items()
    ]
    # Inside a script element, only `<` could let a sentence end the element.
    data = json.dumps(entries, separators=(",", ":")).replace("<", "\\u003c")
    return Path(__file__).with_name("page.html").read_text("utf-8").replace("ALIGNMENTS", data)
