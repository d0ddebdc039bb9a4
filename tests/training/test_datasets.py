import numpy as np
import pytest
import tensorflow as tf

import tfaf
from tests.helpers import DEMO
from tfaf.text.preparation import Preparation
from tfaf.text.readers.lines import clean
from tfaf.translation.engines.lines import encode_lines

LENGTHS = np.random.default_rng(0).integers(1, 30, (2, 400))
SOURCES, TARGETS = (["word " * length for length in side] for side in LENGTHS)


@pytest.mark.parametrize("seed", [1, None])
def test_where_keras_would_compile_the_batches_have_few_shapes(seed, monkeypatch):
    tokenizers = tfaf.learn_tokenizers(SOURCES, TARGETS, tokenizer="whitespace")

    def shapes_and_pairs(**options):
        dataset = tfaf.make_dataset(SOURCES, TARGETS, tokenizers, 4, seed, **options)
        batches = list(dataset.as_numpy_iterator())
        rows = [row for batch in batches for row in zip(*batch, strict=True) if row[0].any()]
        pairs = [[ids[ids > 0].tolist() for ids in row] for row in rows]
        shapes = {(source.shape, target.shape) for source, target in batches}
        return len(shapes), sorted(pairs) if seed else pairs

    shapes, pairs = shapes_and_pairs()
    assert shapes > 20
    assert len(pairs) == len(SOURCES)
    assert shapes_and_pairs(max_shapes=3) == (3, pairs)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [kind])
    assert shapes_and_pairs() == (8, pairs)


@pytest.mark.parametrize("kind", ["words", "subwords"])
def test_the_pipeline_has_no_python_and_gives_the_ids_of_the_commands(kind, translators, tmp_path):
    tokenizers = translators[kind].tokenizers
    sides = ["The  cat\u00a0finds me.", "", "De\u0301ja\u0300 😀"], ["Le chat", "", "me trouve."]
    dataset = tfaf.make_dataset(*sides, tokenizers, 2, seed=None)
    assert len(dataset) == 2
    graph = tf.raw_ops.DatasetToGraphV2(input_dataset=dataset._variant_tensor)
    assert b"PyFunc" not in graph.numpy()

    dataset.map(lambda source, target: (source, target)).cache().save(str(tmp_path))
    batches = list(tf.data.Dataset.load(str(tmp_path)).as_numpy_iterator())
    prepare = Preparation.for_training(tokenizers.vocabularies, protects=True).training_pair
    prepared = zip(*map(prepare, *(map(clean, side) for side in sides)), strict=True)
    for place, (tokenizer, lines) in enumerate(zip(tokenizers, prepared, strict=True)):
        found = [ids[ids > 0].tolist() for batch in batches for ids in batch[place]]
        assert found == encode_lines(tokenizer, lines)


@pytest.mark.parametrize("seed", [1, None])
def test_no_epoch_ends_by_waiting_for_the_autotuner_of_tf_data(seed):
    tokenizers = tfaf.learn_tokenizers(SOURCES, TARGETS, tokenizer="whitespace")
    dataset = tfaf.make_dataset(SOURCES, TARGETS, tokenizers, 4, seed)
    assert dataset.options().autotune.enabled is False


def test_sampling_is_new_in_each_epoch_and_fixed_shapes_get_as_many_splits():
    sides = list(zip(*DEMO["train"][:300], strict=True))
    tokenizers = tfaf.learn_tokenizers(*sides, vocab_size=500)

    def epochs(**options):
        dataset = tfaf.make_dataset(*sides, tokenizers, **options)
        return [sum(np.count_nonzero(target) for _, target in dataset) for _ in range(3)]

    whole, free = np.mean(epochs()), epochs(subword_sampling=0.2)
    assert len(set(free)) > 1
    fixed = epochs(subword_sampling=0.2, max_shapes=4)
    assert np.mean(fixed) - whole == pytest.approx(np.mean(free) - whole, rel=0.1)
