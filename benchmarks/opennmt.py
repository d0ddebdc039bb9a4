"""The peer: OpenNMT-py 3.5.1, in an environment of its own."""

import re
import sys
from pathlib import Path
from typing import Any

import yaml

from benchmarks.processes import run
from tfaf.config.data import Split

# Its own pins ask for an old PyTorch, so it is installed without them.
_NEEDS = (
    "torch==2.13.0 numpy configargparse pyonmttok pyyaml sacrebleu ctranslate2 six rapidfuzz "
    "pyahocorasick tensorboard spacy fasttext-wheel"
)
_REPORT_STEPS = 10
# It needs equal depths, and halves the width for each direction: 6.3M weights against our 7.0M.
PAPER_SIZE = {"enc_layers": 4, "dec_layers": 4, "hidden_size": 200, "word_vec_size": 200}
SMALL_SIZE = {
    "enc_layers": 1,
    "dec_layers": 1,
    "hidden_size": 128,
    "word_vec_size": 128,
    "learning_rate": 0.003,
    "param_init": 0,
    "param_init_glorot": True,
}


class OpenNMT:
    def __init__(self, folder: Path, environment: Path, train: Split) -> None:
        self._folder, self._train = folder, train
        self._python = environment / "bin" / "python"
        folder.mkdir(parents=True, exist_ok=True)
        if not (environment / "bin" / "onmt_train").exists():
            print("Installing OpenNMT-py", file=sys.stderr)
            run([sys.executable, "-m", "venv", environment])
            run([self._python, "-m", "pip", "install", *_NEEDS.split()])
            run([self._python, "-m", "pip", "install", "--no-deps", "OpenNMT-py==3.5.1"])
        run(self._command("build_vocab", "-config", self._config({}), "-n_sample", -1), folder)
        # A doubled space in the corpus gives an entry that it cannot read back.
        entries = (folder / "vocab.en").read_text("utf-8").splitlines(keepends=True)
        (folder / "vocab.en").write_text("".join(e for e in entries if not e[0].isspace()), "utf-8")

    def training_speed(self, steps: int, seed: int) -> tuple[float, float]:
        """Target tokens a second after a warm-up, and peak gigabytes."""
        settings = {**PAPER_SIZE, "train_steps": steps + _REPORT_STEPS, "seed": seed}
        finished = run(self._command("train", "-config", self._config(settings)), self._folder)
        reports = re.findall(r"bsz: *\d+/ *(\d+)/ *\d+; *\d+/ *(\d+) tok/s", finished.output)[1:]
        tokens = sum(int(size) for size, _ in reports)
        seconds = sum(int(size) / int(speed) for size, speed in reports)
        return tokens / seconds, finished.peak_gigabytes

    def train_for_decoding(self, steps: int, min_count: int) -> Path:
        model = self._folder / f"small_step_{steps}.pt"
        if not model.exists():
            counts = {f"{side}_words_min_frequency": min_count for side in ("src", "tgt")}
            settings = {**SMALL_SIZE, **counts, "train_steps": steps, "save_model": "small"}
            run(self._command("train", "-config", self._config(settings)), self._folder)
        return model

    def decode(self, model: Path, source: Path, beam_size: int) -> tuple[float, list[str]]:
        """Seconds without loading the model, and the translations."""
        options = [
            "-beam_size",
            beam_size,
            "-batch_size",
            64,
            "-batch_type",
            "sents",
            "-report_time",
        ]
        # Its checkpoints hold their options as pickled objects, which newer PyTorch refuses.
        command = ["env", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1"]
        command += self._command("translate", "-model", model, "-src", source, "-output", "out.txt")
        output = run([*command, *options], self._folder).output
        (seconds,) = re.findall(r"Total translation time \(s\): ([\d.]+)", output)
        return float(seconds), (self._folder / "out.txt").read_text("utf-8").splitlines()

    def _command(self, program: str, *arguments: object) -> list[str]:
        return [str(self._python), "-m", f"onmt.bin.{program}", *map(str, arguments)]

    def _config(self, changes: dict[str, Any]) -> Path:
        corpus = {"path_src": str(self._train.source), "path_tgt": str(self._train.target)}
        settings = {
            "data": {"multi30k": corpus},
            "save_data": "data",
            "save_model": "model",
            "overwrite": True,
            "src_vocab": "vocab.en",
            "tgt_vocab": "vocab.fr",
            "src_words_min_frequency": 2,
            "tgt_words_min_frequency": 2,
            "encoder_type": "brnn",
            "decoder_type": "rnn",
            "rnn_type": "LSTM",
            "input_feed": 1,
            "global_attention": "general",
            "dropout": [0.2],
            "optim": "adam",
            "learning_rate": 0.002,
            "max_grad_norm": 1,
            "batch_size": 50,
            "batch_type": "sents",
            "bucket_size": 10000,
            "num_workers": 0,
            "report_every": _REPORT_STEPS,
            "save_checkpoint_steps": 100000,
            "seed": 1,
        }
        path = self._folder / "config.yaml"
        path.write_text(yaml.safe_dump(settings | changes), "utf-8")
        return path
