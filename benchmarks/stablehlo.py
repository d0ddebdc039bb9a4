"""Writes one whole `aaf` update of the paper-sized model as StableHLO, with its arguments."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfaf.config import load_config
from tfaf.models import AttentionForcingModel, Seq2Seq
from tfaf.models.for_text import architecture_for
from tfaf.text.batching import Batcher
from tfaf.text.corpus import ParallelText
from tfaf.text.encoded import EncodedCorpus, encode_corpus
from tfaf.text.vocabulary import make_tokenizers
from tfaf.training.batches import XLA_SHAPES


def write_step(text: ParallelText, folder: Path) -> None:
    # Dropout is off, since its random numbers differ between backends and the loss is compared.
    changes = {"text.min_count": 2, "model.dropout": 0, "model.context_dropout": 0}
    config = load_config("paper", changes)
    tokenizers = make_tokenizers(config, text)
    with tempfile.TemporaryDirectory() as scratch:
        encode_corpus(text, tokenizers, config.data.max_length, Path(scratch, "pairs"))
        corpus = EncodedCorpus(Path(scratch, "pairs"))
        planned = Batcher(corpus.lengths, 1, config.train.batch_size, None, XLA_SHAPES).epoch(0)[0]
        batch = corpus.padded(*planned)
    keras.utils.set_random_seed(1)
    architecture = architecture_for(config, tokenizers)
    student, teacher = (Seq2Seq(**architecture) for _ in range(2))
    model = AttentionForcingModel(student, teacher, k=config.forcing.k, gamma=config.forcing.gamma)
    model.compile(keras.optimizers.Adam(config.train.learning_rate))

    @tf.function(jit_compile=True, autograph=False)
    def step(source_ids: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
        return model.update(source_ids, target_ids)["loss"]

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
