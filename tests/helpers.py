import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import keras
import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data
from tensorboard.util.tensor_util import make_ndarray

from tfaf import Seq2Seq, load_config
from tfaf.data.batching import PlannedBatch
from tfaf.data.demo import demo_corpus
from tfaf.data.pipeline import BatchPipeline
from tfaf.data.stored_links import stored_links
from tfaf.data.vocabularies import make_vocabularies
from tfaf.models.base import TOTAL
from tfaf.storage.run import RunDirectory

DATA = Path(__file__).with_name("data")
STORED = DATA / "format-4"  # Only the tests of migration read the older formats.
STORED_TRANSFORMER = STORED / "transformer"
FORMAT_1 = DATA / "format-1"
TFAF = [sys.executable, "-m", "tfaf"]
DEMO = demo_corpus()
DEV_SOURCES = [source for source, _ in DEMO["dev"]]
VOCAB = 12
AS_IN_THE_PAPER = {"embedding_init": "unit_normal", "bridge": "zeros", "tie_embeddings": False}
TINY_TRANSFORMER = {"model__type": "transformer", "model__heads": 2, "model__feed_forward_size": 8}


def small_model(seed=0, **settings):
    keras.utils.set_random_seed(seed)
    sizes = {"embedding_size": 6, "encoder_size": 4, "decoder_size": 8, "dropout": 0.0}
    return Seq2Seq(VOCAB, VOCAB, **{**sizes, **AS_IN_THE_PAPER, **settings})


def small_transformer(seed=0, **settings):
    sizes = {"embedding_size": 8, "heads": 2, "feed_forward_size": 12, "decoder_layers": 2}
    return small_model(seed, **{"type": "transformer", **sizes, **settings})


NETWORKS = {"recurrent": small_model, "transformer": small_transformer}


def losses_of(model, batch):
    return {name: value.numpy() for name, value in model.sentence_losses(batch).by_name().items()}


def totals_of_step(model, batch):
    """Takes a training step, and returns the batch's sums as `tfaf.train` reads them."""
    model.logs_totals = True
    logs = model.train_step(batch)
    return {name.removeprefix(TOTAL): logs[name] for name in logs if name.startswith(TOTAL)}


def link_attention(corpus, rows, shape):
    """The weights `[rows, target, source]` that a corpus's stored links give."""
    pipeline = BatchPipeline(corpus.sides, stored_links(corpus))
    (batch,) = pipeline.batches([PlannedBatch(np.array(rows), shape)], seed=0)
    return np.exp(batch["links"][:, 0])


def random_batch(rows=6, seed=0, source=7, target=6):
    """Right-padded ids with sentences of different lengths."""
    generator = np.random.default_rng(seed)

    def side(width):
        ids = np.zeros((rows, width), np.int32)
        for row, length in enumerate([width, *generator.integers(2, width + 1, rows - 1)]):
            ids[row, :length] = [*generator.integers(4, VOCAB, length - 1), 3]
        return ids

    return side(source), side(target)


def learnt_vocabularies(pairs):
    """What the default learns from these pairs."""
    config = load_config("small", {"text.vocab_size": 900})
    return make_vocabularies(config, SimpleNamespace(pairs=lambda: pairs))


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")
    return path


def tiny_settings(folder, **changes):
    """A settings file for a run of a few seconds: 43 pairs, so five batches and an uneven one."""
    folder.mkdir(parents=True, exist_ok=True)
    for split, count in (("train", 43), ("dev", 6)):
        for side, language in enumerate(("en", "fr")):
            write_lines(folder / f"{split}.{language}", [p[side] for p in DEMO["train"][:count]])
    files = {s: {"source": f"{s}.en", "target": f"{s}.fr"} for s in ("train", "dev")}
    settings = {
        "extends": "demo",
        "data": {"corpus": None, "holdout": 0, **files},
        "text": {"tokenizer": "whitespace"},
        "model": {
            "embedding_size": 8,
            "encoder_size": 8,
            "decoder_size": 8,
            "bidirectional": False,
        },
        "train": {
            "pretrain_epochs": 2,
            "epochs": 2,
            "batch_size": 8,
            "learning_rate": 0.02,
            "lanes": 1,  # Each further lane is one more copy of the graph to optimise.
            "log_steps": 4,
            "checkpoint_steps": 3,
        },
        **{key.replace("__", "."): value for key, value in changes.items()},
    }
    path = folder / "tiny.yaml"
    path.write_text(json.dumps(settings))
    return path


def tiny_config(folder, **changes):
    return load_config(tiny_settings(folder, **changes))


def latest(run_dir, phase="main"):
    return RunDirectory(run_dir).checkpoints(phase).latest()


def log_rows(run_dir):
    """The log without its timings."""
    rows = map(json.loads, (Path(run_dir) / "metrics.jsonl").read_text().splitlines())
    return [{key: value for key, value in row.items() if "second" not in key} for row in rows]


def hparams_of(folder):
    """The settings that TensorBoard's HParams dashboard shows for a folder of events."""
    (content,) = EventAccumulator(str(folder)).Reload().PluginTagToContent("hparams").values()
    values = parse_session_start_info_plugin_data(content).hparams
    return {key: getattr(value, value.WhichOneof("kind")) for key, value in values.items()}


def scalars_of(folder, tag):
    """TensorBoard's values of one tag, by step."""
    events = EventAccumulator(str(folder)).Reload().Tensors(tag)
    return {event.step: float(make_ndarray(event.tensor_proto)) for event in events}


def assert_same_arrays(first, second, tolerance=0.0):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_allclose(first[name], second[name], 0, tolerance, err_msg=name)


def assert_gradients_match(loss, variables, gradients, step=0.01):
    """Against finite differences: along each gradient, and along a random direction, which also
    shows a part that the gradient lacks."""
    generator = np.random.default_rng(0)
    for variable, gradient in zip(variables, gradients, strict=True):
        gradient, start = keras.ops.convert_to_numpy(gradient), variable.numpy()
        for direction in (gradient, generator.normal(size=start.shape)):
            direction, values = direction / np.linalg.norm(direction), []
            for distance in (step, -step, 0):
                variable.assign(start + distance * direction)
                values.append(float(loss()))
            slope, expected = (values[0] - values[1]) / (2 * step), np.sum(gradient * direction)
            assert slope == pytest.approx(expected, rel=0.02, abs=1e-5 / step), variable.path


def run_process(command, **options):
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, encoding="utf-8", timeout=600, **options)


def in_cipher(sentence):
    """A made-up language, `hch`: French with other vowels and without capitals."""
    return sentence.lower().translate(str.maketrans("aeiou", "uyaie"))


def two_languages(folder, pairs=400, scored=20):
    """Tables from English into French and into `in_cipher`, as settings of `data`."""
    folder.mkdir(parents=True, exist_ok=True)
    data = {"train": [], "dev": []}
    for place, (code, spell) in enumerate({"fr": str, "hch": in_cipher}.items()):
        chosen = {
            "train": DEMO["train"][place * pairs :][: pairs // (1 + place)],
            "dev": DEMO["dev"][:scored],
        }
        for split, own in chosen.items():
            rows = [f"en\t{code}", *(f"{source}\t{spell(target)}" for source, target in own)]
            data[split].append({"file": str(write_lines(folder / f"{split}-{code}.tsv", rows))})
    return data
