"""Compares `tfaf prepare`, and the start of training, with SentencePiece alone, in CPU time.

python -m benchmarks.prepare SOURCE TARGET [--tenfold]
"""

import resource
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import sentencepiece
from absl import app, flags

from benchmarks.processes import run
from tfaf.cli.runtime import set_runtime_defaults
from tfaf.config import Config, load_config
from tfaf.data.encoded import encode_corpus
from tfaf.data.subwords import SUBWORD_SAMPLE
from tfaf.errors import UserError
from tfaf.text.readers.lines import chunks, read_lines
from tfaf.training.planning.splits import find_held_out, find_training_text

FLAGS = flags.FLAGS
flags.DEFINE_boolean("tenfold", False, "Also time prepare on the text repeated ten times.")


def time_sentencepiece(paths: Sequence[Path], vocab_size: int, folder: Path) -> float:
    """Learns each side's subwords as tfaf does, straight from its file, and encodes it."""
    start = time.process_time()
    for path in paths:
        sentencepiece.SentencePieceTrainer.train(
            input=path,
            model_prefix=folder / "alone",
            model_type="bpe",
            vocab_size=vocab_size,
            hard_vocab_limit=False,
            byte_fallback=True,
            character_coverage=0.9999,
            normalization_rule_name="identity",
            input_sentence_size=SUBWORD_SAMPLE,
            minloglevel=2,
        )
        processor = sentencepiece.SentencePieceProcessor(model_file=str(folder / "alone.model"))
        with path.open(encoding="utf-8", newline="\n") as file:
            for lines in chunks(file, 4096):
                processor.encode([line.rstrip("\n") for line in lines])
    return time.process_time() - start


def time_prepare(paths: Sequence[Path]) -> tuple[float, float]:
    """The CPU seconds and the peak gigabytes of the whole command."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    settings = (f"--set={setting}" for setting in _settings(paths))
    finished = run([sys.executable, "-m", "tfaf", "prepare", *settings])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return seconds, finished.peak_gigabytes


def time_start_of_training(config: Config, folder: Path) -> float:
    """What `tfaf train` does to read and encode the text, once TensorFlow is imported."""
    set_runtime_defaults()
    from tfaf.data.vocabularies import make_vocabularies
    from tfaf.text.preparation import Preparation

    start = time.process_time()
    text = find_training_text(config)
    for split in (text, *find_held_out(config).values()):
        split.fingerprint()
    encode_corpus(
        text,
        Preparation.for_training(make_vocabularies(config, text), config.data.protect),
        config.data.max_length,
        folder / "pairs",
    )
    return time.process_time() - start


def _settings(paths: Sequence[Path]) -> list[str]:
    return [f"data.train.source={paths[0]}", f"data.train.target={paths[1]}"]


def _write_plain(paths: Sequence[Path], folder: Path, times: int) -> list[Path]:
    copies = [folder / f"{side}-{times}" for side in ("source", "target")]
    for path, copy in zip(paths, copies, strict=True):
        with copy.open("w", encoding="utf-8", newline="\n") as file:
            for _ in range(times):
                file.writelines(f"{line}\n" for line in read_lines(path))
    return copies


def main(arguments: list[str]) -> None:
    if len(arguments) != 3:
        raise app.UsageError("give the source file and the target file")
    paths = [Path(argument) for argument in arguments[1:]]
    config = load_config("small", _settings(paths))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # The commands run first: a child's peak memory starts from its parent's size.
        prepare, peak = time_prepare(paths)
        tenfold = time_prepare(_write_plain(paths, folder, 10)) if FLAGS.tenfold else None
        alone = time_sentencepiece(_write_plain(paths, folder, 1), config.text.vocab_size, folder)
        training = time_start_of_training(config, folder)
    print("| | CPU seconds | Against SentencePiece alone | Peak memory, GB |\n|---|---|---|---|")
    print(f"| SentencePiece alone | {alone:.1f} | | |")
    print(f"| `tfaf prepare` | {prepare:.1f} | {prepare / alone:.2f} | {peak:.2f} |")
    print(f"| Reading and encoding for training | {training:.1f} | {training / alone:.2f} | |")
    if tenfold:
        print(f"| `tfaf prepare`, ten times the text | {tenfold[0]:.1f} | | {tenfold[1]:.2f} |")


if __name__ == "__main__":
    try:
        app.run(main)
    except UserError as error:
        sys.exit(str(error))
