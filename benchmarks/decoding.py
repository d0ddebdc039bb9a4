"""Decoding speed of trained models of the `multi30k_enfr` size."""

import statistics
import sys
import time
from pathlib import Path

from benchmarks.opennmt import OpenNMT
from benchmarks.processes import run
from benchmarks.tables import ratio, spread
from tfaf.config import load_config
from tfaf.text.corpus import ParallelText

EPOCHS = 3
STEPS_PER_EPOCH = 580


def measure_decoding(
    folder: Path, test: ParallelText, peer: OpenNMT | None, rounds: int, model: str | None
) -> str:
    from tfaf.evaluation.bleu import Scorer
    from tfaf.inference.translator import Translator

    config = load_config("multi30k_enfr")
    print("Training the models to decode with, unless they are there", file=sys.stderr)
    if model is None:
        model = str(folder)
        sets = [
            f"--set=train.pretrain_epochs={EPOCHS}",
            "--set=train.epochs=0",
            f"--run_dir={model}",
        ]
        run([sys.executable, "-m", "tfaf", "train", "--config=multi30k_enfr", *sets])
    peer_model = peer and peer.train_for_decoding(EPOCHS * STEPS_PER_EPOCH, config.text.min_count)
    translator, held_out = Translator.load(model), test.held_out()
    sources, scorer = held_out.sources, Scorer(config, held_out)

    def timed(lines: list[str], beam_size: int) -> tuple[float, list[str]]:
        start = time.perf_counter()
        translations = translator.translate(lines, beam_size=beam_size)
        return time.perf_counter() - start, translations

    def row(name: str, results: list[tuple[float, list[str]]], against: str, latency: str) -> str:
        speeds, translations = [len(sources) / seconds for seconds, _ in results], results[0][1]
        words = statistics.fmean(len(line.split()) for line in translations)
        bleu = scorer.bleu(translations)
        return f"| {name} | {bleu:.1f} | {words:.1f} | {spread(speeds)} | {against} | {latency} |"

    lines = [
        "| Decoding | BLEU | Words | Sentences a second | Against OpenNMT-py | One sentence |",
        "|---|---:|---:|---:|---:|---:|",
    ]
    for search, beam_size in (("greedy", 1), ("beam 5", 5)):
        timed(sources[:2], beam_size)  # Traces the graph.
        ours, theirs = [], []
        for _ in range(rounds):
            ours.append(timed(sources, beam_size))
            if peer and peer_model and test.files.source and beam_size > 1:
                theirs.append(peer.decode(peer_model, test.files.source, beam_size))
        latency = statistics.median(timed([line], beam_size)[0] for line in sources[:100])
        against = ratio([s for s, _ in theirs], [s for s, _ in ours]) if theirs else ""
        lines.append(row(f"tfaf, {search}", ours, against, f"{1000 * latency:.0f} ms"))
        if theirs:
            lines.append(row(f"OpenNMT-py, {search}", theirs, "", ""))
    return "\n".join(lines)
