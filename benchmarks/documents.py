"""Measures how the time to translate a file grows with its length, apart from the model's time.

Run as `python -m benchmarks.documents`. The translator changes one letter of each line, so that
every segment is written anew.
"""

import gc
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from absl import app, flags

from benchmarks.tables import header, ratio, row, spread
from tfaf.translation.documents.formats import translate_document
from tfaf.translation.documents.request import Request
from tfaf.translation.documents.segments import Translation

FLAGS = flags.FLAGS
flags.DEFINE_integer(
    "segments", 200, "Those of the short file. The long one has ten times more.", 1
)
flags.DEFINE_integer("rounds", 3, "Turns for each file.", 1)

GROWTH = 10


def _repeated(piece: str, before: str = "", after: str = "") -> Callable[[int], str]:
    """Returns a maker of files in which `#` numbers each piece, so that no two are the same."""
    return lambda count: before + "".join(piece.replace("#", str(n)) for n in range(count)) + after


_CUE = (
    "#\n00:00:01{0}000 --> 00:00:02{0}000\n<i>The door # of the house that</i>\nwe saw,\n\n".format
)
_UNIT = '<segment><source>Open the <pc id="#">red</pc> door #.</source></segment>'
FILES = {
    "HTML, paragraphs": ("html", _repeated('<p>Open the <a title="Room #">red</a> door #.</p>\n')),
    "HTML, one paragraph of `<br>`": ("html", _repeated("and open the door #<br>", "<p>")),
    "HTML, unclosed elements": ("html", _repeated("<div><font>Open the door #.")),
    "Markdown, paragraphs": ("markdown", _repeated("- Open the **red** [door](a) #.\n\n")),
    "Markdown, one paragraph": ("markdown", _repeated("Open the **red** door # slowly.\n")),
    "Markdown, one table": ("markdown", _repeated("| Door # | Open *it* |\n", "|a|b|\n|-|-|\n")),
    "XLIFF": (
        "xliff",
        _repeated(f"<unit>{_UNIT}</unit>", '<xliff version="2.0" trgLang="fr">', "</xliff>"),
    ),
    "PO": ("po", _repeated('msgid "&Open the door # of %s"\nmsgstr ""\n\n')),
    "SRT": ("srt", _repeated(_CUE(","))),
    "WebVTT": ("vtt", _repeated(_CUE("."), "WEBVTT\n\n")),
    "JSON": ("json", _repeated('"key #": ["Open the door # of {name}."],', "{", '"end": 0}')),
}


def _translate(lines: list[str], escaped: bool) -> list[Translation]:
    return [Translation(line.replace("o", "ô")) for line in lines]


def _milliseconds(path: Path, kind: str) -> float:
    gc.collect()
    start = time.process_time()
    translate_document(Request(path, _translate), kind)
    return 1000 * (time.process_time() - start)


def main(_: list[str]) -> None:
    counts = FLAGS.segments, GROWTH * FLAGS.segments
    print(f"CPU milliseconds: the median of {FLAGS.rounds} rounds, then their range\n")
    print(header("File", *(f"{count:,} segments" for count in counts), "Ratio"))
    with tempfile.TemporaryDirectory() as folder:
        for name, (kind, make) in FILES.items():
            paths = [Path(folder, str(count)) for count in counts]
            for path, count in zip(paths, counts, strict=True):
                path.write_text(make(count), encoding="utf-8")
            _milliseconds(paths[0], kind)  # It imports the format's library.
            rounds = [[_milliseconds(path, kind) for path in paths] for _ in range(FLAGS.rounds)]
            short, long = zip(*rounds, strict=True)
            print(row(name, spread(short), spread(long), ratio(long, short)), flush=True)


if __name__ == "__main__":
    app.run(main)
