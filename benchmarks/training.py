"""Training speed: against OpenNMT-py, and each method against teacher forcing."""

import functools
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpus import Sample, write_captions, write_sample
from benchmarks.devices import gpu_name
from benchmarks.peers import start_opennmt
from benchmarks.tables import header, products, ratio, row, spread
from benchmarks.turns import Program, take_turns
from tfaf.config import Config, load_config
from tfaf.machine import usable_cores

PEER, CONTROL = "OpenNMT-py", "`tf`"
Variants = Mapping[str, Sequence[str]]  # Settings by a row's name.


class Size(NamedTuple):
    preset: str
    vocab_size: int | None  # None stands for the words of Multi30k, whatever the corpus.
    variants: Variants
    share_of_steps: float = 1.0


_AAF = "train.method=aaf"
_PLAIN_TF = ["train.method=tf", "train.guided_alignment=0"]
_TF = {CONTROL: _PLAIN_TF}
_ONE_ROUND = {"`aaf`, one round": [_AAF, "forcing.rounds=1"]}
_BY_EPOCH = {  # The first epoch pays for the teacher's attention, and later ones read its cache.
    "`aaf`, first epoch": ["forcing.cache_attention=false"],
    "`aaf`, later epochs": ["forcing.cache_attention=true"],
}
SIZES = {
    "paper": Size("paper", 8000, {**_TF, **_BY_EPOCH}),
    "captions": Size("paper", None, {**_TF, **_BY_EPOCH}),
    "transformer_tiny": Size("transformer_tiny", 8000, {**_TF, **_ONE_ROUND}),
    "transformer_base": Size("transformer_base", 32000, {**_TF, **_ONE_ROUND}, 0.2),
}
METHODS = {
    **_TF,
    "`tf` with `train.consistency`": [*_PLAIN_TF, "train.consistency=1"],
    "Word links, own context, k = 0": [
        _AAF,
        "forcing.reference=alignments",
        "forcing.context=own",
        "forcing.k=0",
    ],
    "`aaf`, token by token": [_AAF, "forcing.rounds=null"],
    **{
        f"`{method}`": [f"train.method={method}"]
        for method in ("scheduled_sampling", "professor_forcing", "minimum_risk")
    },
}
METHOD_SIZES = tuple(Size(preset, 8000, METHODS, 0.25) for preset in ("small", "transformer_tiny"))
CPU_BATCH_TOKENS = 2048


@dataclass
class TrainingBenchmark:
    corpus: Config
    folder: Path
    peer_python: Path | None
    rounds: int
    steps: int
    settings: Sequence[str]

    def against_the_peer(self, chosen: Sequence[str]) -> Iterator[str]:
        titles = ("Target tokens a second", "Against OpenNMT-py", "Against `tf`", "Products")
        yield header("Preset", "Training", *titles, "Compiling", "Peak memory", text_columns=2)
        sizes = [SIZES[name] for name in chosen]
        for size in map(_for_a_gpu, sizes) if gpu_name() else sizes:
            programs = self._take_turns(size, self.peer_python)
            title = f"`{size.preset}`{'' if size.vocab_size else ', captions'}"
            for name, program in programs.items():
                rates, is_ours = program.rates, name != PEER
                memory = program.peak_gigabytes()  # Before profiling adds to it.
                profiles = is_ours and not gpu_name()
                yield row(
                    title,
                    name,
                    spread(rates),
                    ratio(rates, programs[PEER].rates) if is_ours and PEER in programs else "",
                    ratio(rates, programs[CONTROL].rates) if name not in (PEER, CONTROL) else "",
                    products(f"{title}, {name}", program.ask("profile")) if profiles else "",
                    f"{program.ask('compiling'):.0f} s" if is_ours else "",
                    f"{memory:.1f} GB",
                )
                program.close()

    def cost_of_methods(self) -> Iterator[str]:
        columns = []
        for size in METHOD_SIZES:
            programs = self._take_turns(size, None)
            columns.append(
                {n: ratio(programs[CONTROL].rates, p.rates) for n, p in programs.items()}
            )
            for program in programs.values():
                program.close()
        yield header("Time of a step, against `tf`", *(f"`{s.preset}`" for s in METHOD_SIZES))
        for name in METHODS:
            if name != CONTROL:
                yield row(name, *(column[name] for column in columns))

    def _take_turns(self, size: Size, peer_python: Path | None) -> dict[str, Program]:
        shutil.rmtree(self.folder, ignore_errors=True)
        if size.vocab_size:
            sample = write_sample(self.corpus, size.vocab_size, self.folder)
        else:
            sample = write_captions(self.folder)
        steps, programs = max(1, round(self.steps * size.share_of_steps)), {}
        settings = [*settings_for(size, sample), *self.settings]
        if peer_python:
            like = load_config(size.preset, settings)
            start = functools.partial(start_opennmt, peer_python, like, sample, steps, self.folder)
            programs[PEER] = _at_its_best(start, like.model.type == "recurrent")
        for number, (name, own) in enumerate(size.variants.items()):
            run_dir = self.folder / f"run-{number}"
            programs[name] = Program("train_tfaf", run_dir, steps, size.preset, *settings, *own)
        take_turns(programs, self.rounds)
        return programs


def _at_its_best(start: Callable[[int], Program], is_recurrent: bool) -> Program:
    """A recurrent step's products are so small that fewer threads than cores may be faster."""
    cores = usable_cores()
    if gpu_name() or not is_recurrent:
        return start(cores)
    trials = {threads: start(threads) for threads in {cores, max(1, cores // 2)}}
    rates = {threads: program.ask("rate") for threads, program in trials.items()}
    print(f"{PEER}'s tokens a second, by its threads: {rates}", file=sys.stderr)
    best = trials.pop(max(rates, key=rates.__getitem__))
    for program in trials.values():
        program.close()
    return best


def _for_a_gpu(size: Size) -> Size:
    """In bfloat16 if the GPU has it: `tf` with and without XLA, and then attention forcing."""
    name, forcing = list(size.variants.items())[1]
    variants = {**_TF, "`tf` without XLA": [*_PLAIN_TF, "train.xla=false"], name: forcing}
    return size._replace(
        variants={name: [*own, "train.precision=auto"] for name, own in variants.items()},
        share_of_steps=1.0,
    )


def settings_for(size: Size, sample: Sample) -> list[str]:
    settings = [*sample.settings(), "train.precision=float32"]  # As the peer has on a CPU.
    if size.vocab_size:
        settings.append(f"text.vocab_size={size.vocab_size + 1}")
    if load_config(size.preset).train.batch_tokens and not gpu_name():
        settings.append(f"train.batch_tokens={CPU_BATCH_TOKENS}")
    return settings
