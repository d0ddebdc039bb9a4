"""Beam search with the same weights in tfaf, in its exports and in other engines."""

from collections.abc import Iterator
from pathlib import Path

import sacrebleu

from benchmarks.corpus import write_lines
from benchmarks.devices import gpu_name
from benchmarks.processes import TFAF, run
from benchmarks.programs.decode import BEAM_SIZE, PREFIX
from benchmarks.tables import header, products, ratio, row, spread
from benchmarks.turns import Program, take_turns
from tfaf.config import Config
from tfaf.training.planning.splits import find_held_out

T5 = "google-t5/t5-small"
SENTENCES = 128
OURS, PEERS = "tfaf", ("transformers", "CTranslate2")
OUR_EXPORT = "Our CTranslate2 export"
EXPORTS = {  # The flags of each, by its folder.
    "saved-model": [f"--beam_size={BEAM_SIZE}"],
    "float32": ["--format=ctranslate2"],
    "int8": ["--format=ctranslate2", "--quantization=int8"],
}
EXPORT_ROWS = {  # The engine and the export of each.
    "Our SavedModel": ("saved_model", "saved-model"),
    "The same with our commands' variables": ("tuned_saved_model", "saved-model"),
    OUR_EXPORT: ("tfaf", "float32"),
    "The same in int8": ("tfaf", "int8"),
}


def measure_decoding(
    corpus: Config, folder: Path, peer_python: Path | None, rounds: int, model: str | None
) -> Iterator[str]:
    """With a `model` of the user's, no other engine has its weights, so it runs alone."""
    dev = find_held_out(corpus)["dev"].held_out()
    sources = folder / "sources"
    write_lines(sources, dev.sources[:SENTENCES])
    if model:
        programs = {OURS: Program("decode", "tfaf", model, sources)}
    else:
        programs = _with_t5(folder, sources, peer_python)
    take_turns(programs, rounds)

    baselines = [name for name in (OURS, OUR_EXPORT, *PEERS) if name in programs]
    against = (f"Against {name}" for name in baselines)
    yield header("Engine", "BLEU", "Sentences a second", *against, "Products", "Peak memory")
    for name, program in programs.items():
        bleu = sacrebleu.corpus_bleu(program.ask("translations"), [dev.targets[:SENTENCES]])
        memory = program.peak_gigabytes()
        yield row(
            name,
            f"{bleu.score:.1f}",
            spread(program.rates, 1),
            *(
                "" if name == other else ratio(program.rates, programs[other].rates)
                for other in baselines
            ),
            products("decoding", program.ask("profile")) if name == OURS and not gpu_name() else "",
            f"{memory:.1f} GB",
        )
        program.close()


def _with_t5(folder: Path, sources: Path, peer_python: Path | None) -> dict[str, Program]:
    model = folder / "t5-small"
    if not model.exists():
        prefix = f"--set=text.source_prefix={PREFIX}"
        run([*TFAF, "import", f"--from={T5}", f"--run_dir={model}", prefix])
    programs = {OURS: Program("decode", "tfaf", model, sources)}
    on_cpu = not gpu_name()  # The exports and CTranslate2 are timed only on a CPU.
    for name, (engine, export) in EXPORT_ROWS.items() if on_cpu else ():
        output = folder / export
        if not output.exists():
            run([*TFAF, "export", f"--model={model}", f"--output_dir={output}", *EXPORTS[export]])
        programs[name] = Program("decode", engine, output / "1", sources)
    if peer_python:
        for name in PEERS if on_cpu else PEERS[:1]:
            programs[name] = Program("decode", name.lower(), T5, sources, python=peer_python)
    return programs
