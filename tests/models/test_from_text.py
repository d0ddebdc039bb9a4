"""From lists of text, through Keras's `fit`, to a stored run."""

import keras
import pytest

import tfaf
from tests.helpers import DEMO

pytestmark = pytest.mark.integration

SOURCES, TARGETS = map(list, zip(*DEMO["train"][:16], strict=True))


@pytest.fixture(scope="module")
def tokenizers():
    return tfaf.learn_tokenizers(SOURCES, TARGETS, tokenizer="whitespace")


def test_a_fitted_network_translates_predicts_and_is_stored(tokenizers, tmp_path):
    keras.utils.set_random_seed(1)
    sizes = [tokenizer.size for tokenizer in tokenizers]
    network = tfaf.Seq2Seq(*sizes, type="transformer", embedding_size=32, dropout=0.0)
    network.compile(keras.optimizers.Adam(0.01))
    dataset = tfaf.make_dataset(SOURCES, TARGETS, tokenizers, 8)
    monitor = tfaf.TranslationMonitor(tokenizers, SOURCES, TARGETS)
    stop = keras.callbacks.EarlyStopping("val_bleu", mode="max", patience=1, start_from_epoch=1)
    history = network.fit(
        dataset.repeat(17), epochs=9, callbacks=[monitor, stop], verbose=0
    ).history
    assert history["val_bleu"][-2:] == pytest.approx([100, 100])
    assert len(history["val_bleu"]) < 9
    translator = tfaf.Translator(network, tokenizers)
    assert translator.translate(SOURCES) == TARGETS

    in_order = tfaf.make_dataset(SOURCES, TARGETS, tokenizers, 16, seed=None)
    ((_, target_ids),) = in_order.as_numpy_iterator()
    predicted = network.predict(in_order, verbose=0).argmax(-1)
    assert (predicted == target_ids)[target_ids > 0].all()

    stored = tfaf.Translator.load(translator.save(tmp_path / "run"))
    assert stored.network.architecture == network.architecture
    assert stored.translate(SOURCES) == TARGETS


def test_each_epoch_has_every_pair_in_a_new_order(tokenizers):
    dataset = tfaf.make_dataset(SOURCES, TARGETS, tokenizers, batch_size=1)
    first, second = ([ids.tolist() for ids, _ in dataset.as_numpy_iterator()] for _ in range(2))
    assert first != second
    assert sorted(first) == sorted(second)
    assert len(first) == len(SOURCES)


def test_lists_of_unequal_length_are_refused(tokenizers):
    with pytest.raises(tfaf.UserError, match="one target for each source"):
        tfaf.make_dataset(SOURCES, TARGETS[1:], tokenizers)
    with pytest.raises(tfaf.UserError, match="one reference for each source"):
        tfaf.TranslationMonitor(tokenizers, SOURCES, TARGETS[1:])
