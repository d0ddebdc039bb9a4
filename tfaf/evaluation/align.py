"""Everything that `tfaf align` writes."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from tqdm import tqdm

from tfaf.evaluation.alignment import Alignment, OwnAttention, PassComparison, pharaoh
from tfaf.evaluation.heatmaps import heatmap_figure, to_png
from tfaf.evaluation.page import alignment_page
from tfaf.files import written_aside
from tfaf.models.governor import Governor
from tfaf.models.weights import assign_variables, named_variables
from tfaf.storage.checkpoints import under
from tfaf.storage.loading import build_network
from tfaf.storage.names import StoredModel
from tfaf.storage.run import RunDirectory
from tfaf.translator import Hypothesis, Translator, encode_lines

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
    own_attention, compare = OwnAttention(translator.graph), _pass_comparison(model, translator)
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


def _pass_comparison(
    model: StoredModel, translator: Translator
) -> Callable[[str, Target], Alignment] | None:
    config, graph = model.config, translator.graph
    if model.phase != "main" or not config.forces_attention:
        return None
    checkpoint = RunDirectory(model.path).checkpoints("main").latest()
    tied = "teacher" not in checkpoint.architectures
    teacher = graph.network if tied else build_network(checkpoint.weights("teacher"))
    governor = Governor(config.train.method, config.forcing)
    assign_variables(named_variables(governor), under("governor", checkpoint.arrays))
    compare = PassComparison(graph.network, teacher, graph.tokenizers, config.forcing.epsilon)
    return functools.partial(compare, k=float(governor.k()))
