"""Writes one whole `aaf` update of a preset's model as StableHLO, with its arguments."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from benchmarks.corpus import write_sample
from tfaf.config import Config, load_config
from tfaf.dataset.batching import Batcher
from tfaf.dataset.encoded import EncodedCorpus, encode_corpus
from tfaf.models import AttentionForcingModel, Seq2Seq
from tfaf.models.for_text import architecture_for
from tfaf.runs.splits import find_training_text
from tfaf.training.trainer import XLA_SHAPES
from tfaf.vocabulary.pair import make_tokenizers

MAX_VOCAB_SIZE = 32000


def write_step(text: Config, preset: str, folder: Path) -> None:
    # Dropout is off, since its random numbers differ between backends and the loss is compared.
    changes = ["model.dropout=0", "model.context_dropout=0", "train.method=aaf"]
    vocab_size = min(load_config(preset).text.vocab_size, MAX_VOCAB_SIZE)
    with tempfile.TemporaryDirectory() as scratch:
        sample = write_sample(text, vocab_size - 1, Path(scratch))
        config = load_config(preset, [*sample.settings(), *changes])
        pairs, train = find_training_text(config), config.train
        tokenizers = make_tokenizers(config, pairs)
        encode_corpus(pairs, tokenizers, config.data.max_length, Path(scratch, "pairs"))
        corpus = EncodedCorpus(Path(scratch, "pairs"))
        batcher = Batcher(corpus.lengths, 1, train.batch_size, train.batch_tokens, XLA_SHAPES)
        batch = corpus.padded(*batcher.epoch(0)[0])
    keras.utils.set_random_seed(1)
    architecture = architecture_for(config, tokenizers)
    student, teacher = (Seq2Seq(**architecture) for _ in range(2))
    model = AttentionForcingModel(student, teacher, forcing=config.forcing)
    model.compile(keras.optimizers.Adam(config.train.learning_rate))

    @tf.function(jit_compile=True, autograph=False)
    def step(source_ids: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
        return model.update((source_ids, target_ids))["loss"]

    tensors = [tf.constant(ids) for ids in batch]
    program = step.experimental_get_compiler_ir(*tensors)(stage="stablehlo")
    concrete = step.get_concrete_function(*tensors)
    variables = {id(variable.handle): variable for variable in concrete.variables}
    captured: list[Any] = [variables.get(id(each), each) for each in concrete.captured_inputs]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "step.mlir").write_text(program)
    np.savez(folder / "arguments.npz", *batch, *(each.numpy() for each in captured))
    expected = {"loss": float(step(*tensors)), "tokens": int(np.count_nonzero(batch[1]))}
    (folder / "expected.json").write_text(json.dumps(expected))
    shutil.copy(Path(__file__).with_name("run_with_jax.py"), folder)
