"""The encoder-decoder. By itself it trains with teacher forcing."""

from typing import Any

import keras
import numpy as np
import numpy.typing as npt
import tensorflow as tf

from tfaf.config.model import ModelConfig
from tfaf.config.training import ForcingConfig
from tfaf.layers import Decoder, Encoder
from tfaf.layers.scan import swap_batch_and_time
from tfaf.models.methods import Batch, Losses, teacher_forcing
from tfaf.models.stepping import SteppedModel
from tfaf.objectives.losses import reference_history
from tfaf.tokens import PAD_ID

_NOT_FOR_DECODER = {
    "encoder_size",
    "encoder_layers",
    "bidirectional",
    "decoder_size",
    "decoder_layers",
}

PAIR_SPECS = (tf.TensorSpec([None, None], tf.int32),) * 2  # Source ids and target ids


@keras.saving.register_keras_serializable("tfaf")
class Seq2Seq(SteppedModel):
    """Takes `(source_ids, target_ids)`, and returns logits `[batch, target, vocabulary]`.

    Ids are int32 and right-padded, and each sentence is closed by the end token. The keyword
    arguments are the `model.*` settings, those of `SteppedModel`, and Keras's own.
    """

    def __init__(self, source_vocab_size: int, target_vocab_size: int, **kwargs: Any) -> None:
        given = {key: kwargs.pop(key) for key in ModelConfig.model_fields if key in kwargs}
        super().__init__(**kwargs)
        settings = ModelConfig(**given)
        self._architecture = {
            "source_vocab_size": source_vocab_size,
            "target_vocab_size": target_vocab_size,
            **settings.model_dump(),
        }
        self.encoder = Encoder(
            source_vocab_size,
            settings.embedding_size,
            settings.encoder_size,
            settings.encoder_layers,
            **settings.model_dump(include={"cell", "bidirectional", "dropout", "embedding_init"}),
            name="encoder",
            dtype=self.dtype_policy,
        )
        self.decoder = Decoder(
            target_vocab_size,
            size=settings.decoder_size,
            memory_size=self.encoder.width,
            layers=settings.decoder_layers,
            **settings.model_dump(exclude=_NOT_FOR_DECODER),
            name="decoder",
            dtype=self.dtype_policy,
        )
        self.built = True

    @property
    def architecture(self) -> dict[str, Any]:
        """The arguments that make a model with the same variables."""
        return dict(self._architecture)

    def call(self, inputs: Any, training: bool | None = False) -> tf.Tensor:
        source_ids, target_ids = (tf.cast(ids, tf.int32) for ids in inputs)
        encoding = self.encoder(source_ids, training=training)
        decoding = self.decoder(reference_history(target_ids), encoding, training=training)
        return self.decoder.logits(decoding.attentional)

    def alignment(
        self, source_ids: tf.Tensor, target_ids: tf.Tensor, forcing: ForcingConfig
    ) -> tf.Tensor:
        """The weights of each context while writing `target_ids`: `[batch, target, source]`."""
        encoding = self.encoder(source_ids)
        queries = self.decoder(reference_history(target_ids), encoding).queries
        layer = self.decoder.attention
        memory = layer.remember(encoding.states, encoding.mask)

        def at(position: tf.Tensor) -> tf.Tensor:
            query = queries[:, position, None]
            return layer.weigh(layer.scores(query, memory), query, position, encoding.mask)[:, 0]

        # One position at a time: all at once, a long line's concat scores would take gigabytes.
        positions = tf.range(tf.shape(target_ids)[1])
        return swap_batch_and_time(tf.map_fn(at, positions, fn_output_signature=tf.float32))

    def sentence_losses(self, batch: Batch, cached_scores: tf.Tensor | None = None) -> Losses:
        return teacher_forcing(self, batch, self.label_smoothing)

    def set_unigram_bias(self, counts: npt.ArrayLike) -> None:
        """Starts the output bias at the log frequencies of the target ids, with add-one counts.

        From a zero bias the attentional layer saturates to model them, and learning stalls.
        """
        smoothed = np.asarray(counts, np.float64) + 1
        smoothed[PAD_ID] = 1
        self.decoder.output_bias.assign(np.log(smoothed / smoothed.sum()))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.architecture}
