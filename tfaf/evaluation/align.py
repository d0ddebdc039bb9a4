"""Everything that `tfaf align` writes."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from tfaf.evaluation.alignment import OwnAttention, pharaoh
from tfaf.evaluation.heatmaps import heatmap_figure, to_png
from tfaf.evaluation.page import alignment_page
from tfaf.evaluation.passes import stored_pass_comparison
from tfaf.files import written_aside
from tfaf.inference.translator import Hypothesis, Translator, encode_lines
from tfaf.storage.names import StoredModel

Target = str | Hypothesis


def write_alignments(
    model: StoredModel,
    translator: Translator,
    sources: Sequence[str],
    targets: Sequence[Target],
    folder: Path,
) -> None:
    """No file takes its place before all are written."""
    texts = [target if isinstance(target, str) else target.text for target in targets]
    for tokenizer, lines in zip(translator.graph.tokenizers, (sources, texts), strict=True):
        encode_lines(tokenizer, lines)  # Refuses an over-long line by its number.
    own_attention, compare = (
        OwnAttention(translator.graph),
        stored_pass_comparison(model, translator),
    )
    shown, links = {}, []
    with contextlib.ExitStack() as pending:

        def write(name: str, content: bytes) -> None:
            pending.enter_context(written_aside(folder / name)).write_bytes(content)

        pairs = tqdm(list(zip(sources, targets, strict=True)), unit="line", disable=None)
        for line, (source, target) in enumerate(pairs, 1):
            own = own_attention(source, target)
            links.append(pharaoh(own.panels[0].weights))
            if source:
                shown[line] = compare(source, target) if compare else own
                write(f"{line:04d}.png", to_png(heatmap_figure(shown[line])))
        write("alignments.txt", "".join(f"{row}\n" for row in links).encode())
        write("targets.txt", "".join(f"{row}\n" for row in texts).encode())
        write("index.html", alignment_page(shown).encode())
