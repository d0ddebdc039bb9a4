"""The encoder-decoder. By itself it trains with teacher forcing."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, cast

import keras
import numpy as np
import numpy.typing as npt
import tensorflow as tf

from tfaf.config.method_settings import ForcingConfig
from tfaf.config.model import ModelConfig
from tfaf.config.search_options import Rewards
from tfaf.errors import UserError
from tfaf.layers.architectures import ARCHITECTURES, Tokens
from tfaf.layers.base import refuse_replacement, sizes
from tfaf.layers.custom import CustomEncoder, CustomLayers
from tfaf.layers.network import Encoding, Network
from tfaf.layers.transformer.encoder import EncodingWithStart
from tfaf.models.base import TrainableModel
from tfaf.models.batches import by_name, read_batch, read_ids, reordered, tokens_first
from tfaf.models.generating import Generator
from tfaf.models.objectives import Batch, Losses, ObjectiveSettings
from tfaf.models.objectives.base import teacher_forcing
from tfaf.models.objectives.losses import reference_history
from tfaf.text.tokens import FROM_SOURCE, PAD_ID

PAIR_SPECS = (tf.TensorSpec([None, None], tf.int32),) * 2  # Source ids and target ids


@keras.saving.register_keras_serializable("tfaf")
class Seq2Seq(TrainableModel):
    """Takes `(source_ids, target_ids)`, and returns logits `[batch, target, vocabulary]`.

    Ids are integers `[batch, length]`, padded with 0, and each sentence is closed by the end token.

    Args:
        source_vocab_size: Source ids are below this.
        target_vocab_size: Target ids are below this.
        shared_embedding: One table embeds both sides, which then have one vocabulary.
        source_prefix_ids: The encoder reads these before every source.
        target_start_ids: A Transformer's decoder reads these in place of the start token.
        encoder: A layer from ids `[batch, source]` to states `[batch, source, width]`.
        attention: The name of a built-in score, or a layer from queries `[batch, target, size]` and
            the encoder's states to scores `[batch, target, source]`.
        cell: The name of a built-in cell, or the decoder's cell as `keras.layers.RNN` takes one.
        custom_layers: Such layers in their serialized form, as `architecture` lists them.
        **kwargs: The `model.*` settings, such as `type="transformer"`; `seed`, `clip_norm`,
            `label_smoothing`, `consistency`, `accumulation_steps`, `lanes` and `xla`; Keras's own.

    Example:

        network = Seq2Seq(1000, 1000, type="transformer", encoder_layers=2, decoder_layers=2)
        network.compile(keras.optimizers.Adam(0.001))
        network.fit(dataset, epochs=5)
    """

    def __init__(
        self,
        source_vocab_size: int,
        target_vocab_size: int,
        shared_embedding: bool = False,
        source_prefix_ids: Sequence[int] = (),
        target_start_ids: Sequence[int] = (),
        *,
        encoder: keras.layers.Layer | None = None,
        attention: keras.layers.Layer | str | None = None,
        cell: keras.layers.Layer | str | None = None,
        custom_layers: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        given = {key: kwargs.pop(key) for key in ModelConfig.model_fields if key in kwargs}
        layers = {role: _rebuilt(role, config) for role, config in (custom_layers or {}).items()}
        for role, part in CustomLayers(encoder, attention, cell).given().items():
            if isinstance(part, keras.layers.Layer):
                layers[role] = part
            elif isinstance(part, str) and role != "encoder":
                given[role] = part
            else:
                raise ValueError(f"{role} must be an instance of a Keras layer, not {part!r}")
        if "cell" in layers:
            given.setdefault("decoder_size", _output_size(layers["cell"]))
        super().__init__(**kwargs)
        if shared_embedding and source_vocab_size != target_vocab_size:
            raise ValueError("a shared embedding needs one vocabulary size for both sides")
        if "encoder" in layers:
            if shared_embedding:
                raise ValueError(
                    "an encoder of your own embeds the source; leave out shared_embedding"
                )
            layers["encoder"] = CustomEncoder(
                layers["encoder"], name="encoder", dtype=self.dtype_policy
            )
            if "attention" in layers:  # It may compare queries with states directly.
                given.setdefault("decoder_size", layers["encoder"].width)
        self.settings = ModelConfig(**given)
        if len(target_start_ids) and self.settings.type != "transformer":
            raise ValueError("only a Transformer reads target_start_ids")
        self.source_vocab_size, self.target_vocab_size = source_vocab_size, target_vocab_size
        self.shared_embedding = shared_embedding
        self.source_prefix_ids = np.array(source_prefix_ids, np.int32)
        self.target_start_ids = np.array(target_start_ids, np.int32)
        tokens = Tokens(source_vocab_size, target_vocab_size, shared_embedding, target_start_ids)
        build = ARCHITECTURES[self.settings.type]
        custom = CustomLayers(**layers)
        self.encoder, self.decoder = build(tokens, self.settings, custom, self.dtype_policy)
        self.custom_roles = tuple(custom.given())  # The parts that are the user's own layers.
        self._generator = Generator(self)
        self.built = True

    def __setattr__(self, name: str, value: Any) -> None:
        refuse_replacement(self, name, ("encoder", "decoder"))
        super().__setattr__(name, value)

    @property
    def architecture(self) -> dict[str, Any]:
        """Returns the arguments that make a model with the same variables, as plain data."""
        custom = {role: _serialized(self._custom_layer(role)) for role in self.custom_roles}
        return {
            "source_vocab_size": self.source_vocab_size,
            "target_vocab_size": self.target_vocab_size,
            "shared_embedding": self.shared_embedding,
            "source_prefix_ids": self.source_prefix_ids.tolist(),
            "target_start_ids": self.target_start_ids.tolist(),
            **self.settings.model_dump(),
            **({"custom_layers": custom} if custom else {}),
        }

    def call(self, inputs: Any, training: bool | None = False) -> tf.Tensor:
        """Returns logits `[batch, target, vocabulary]` for `inputs`. `training` adds dropout."""
        source_ids, target_ids = read_batch(inputs)[:2]
        encoding = self._encoded(source_ids, training=training)
        states = self.decoder(reference_history(target_ids), encoding, training=training).states
        # Each token's logits go back to the place that the token was given in.
        places = tf.argsort(tokens_first(read_ids(by_name(inputs)["target_ids"], "target_ids")))
        return self.decoder.logits(reordered(states, places))

    def generate(
        self,
        source_ids: Any,
        beam_size: int = 1,
        length_penalty: float = 1.0,
        max_length: int | None = None,
        rewards: Rewards | None = None,
    ) -> tf.Tensor:
        """Translates ids, and returns ids `[batch, length]`, closed by the end token and padded.

        Args:
            source_ids: `[batch, source]`, each sentence closed by the end token.
            beam_size: The hypotheses kept at each step. 1 is greedy search.
            length_penalty: Beams are ranked by `score / ((5 + length) / 6) ** length_penalty`.
            max_length: The most tokens before the end token. No translation has more than three
                times its source's tokens plus 9.
            rewards: What a beam search adds to its ranks, such as a `Translator`'s `rewards`.
        """
        return self._generator.generate(source_ids, beam_size, length_penalty, max_length, rewards)

    def export(
        self,
        filepath: str | os.PathLike[str],
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        **search: Any,
    ) -> None:
        """Writes a SavedModel whose `serve(source_ids)` returns what `generate` does.

        Args:
            filepath: The SavedModel's folder.
            format: Only `tf_saved_model`. `Translator.export` has the formats that take text.
            verbose: Says where the model was written.
            **search: The keywords of `generate`, such as `beam_size=4`.
        """
        if format != "tf_saved_model":
            raise ValueError(f"format cannot be {format}; a search needs tf_saved_model")
        self._generator.export(Path(filepath), self.variables, **search)
        if verbose:
            print(f"Saved the model at {filepath}. Call its serve(source_ids).")

    def encode(self, source_ids: tf.Tensor, seed: tf.Tensor | None = None) -> Encoding:
        """Encodes `source_ids` `[batch, source]` after any prefix. A `seed` turns dropout on."""
        return self._encoded(source_ids, training=seed is not None, seed=seed)

    def with_leading_ids(
        self, source_prefix_ids: Sequence[int], target_start_ids: Sequence[int]
    ) -> "Seq2Seq":
        """Returns a network that shares these weights, but reads other ids first.

        The arguments are the constructor's. In a model of several directions they choose one.
        """
        own = self.source_prefix_ids.tolist(), self.target_start_ids.tolist()
        if (list(source_prefix_ids), list(target_start_ids)) == own:
            return self
        start_ids = np.array(target_start_ids, np.int32)
        decoder = _sharing(self.decoder, start_ids=start_ids) if start_ids.size else self.decoder
        prefix_ids = np.array(source_prefix_ids, np.int32)
        view = _sharing(
            self, source_prefix_ids=prefix_ids, target_start_ids=start_ids, decoder=decoder
        )
        vars(view)["_generator"] = Generator(view)
        return cast(Seq2Seq, view)

    def alignment(
        self, source_ids: tf.Tensor, target_ids: tf.Tensor, forcing: ForcingConfig | None = None
    ) -> tf.Tensor:
        """Returns the weights `[batch, target, source]` on `source_ids` while writing `target_ids`.

        Ids are `[batch, length]`. A Transformer gives the mean of the heads that `forcing` names.
        """
        heads = (forcing or ForcingConfig()).aligning_heads(self.settings.attention_layout)
        history, encoding = reference_history(target_ids), self.encode(source_ids)
        return self.without_prefix(self.decoder.alignment(history, encoding, heads))

    def without_prefix(self, weights: tf.Tensor) -> tf.Tensor:
        """Drops the source prefix from `weights` `[..., source]`, and renormalises the rest."""
        if not len(self.source_prefix_ids):
            return weights
        own = weights[..., len(self.source_prefix_ids) :]
        return tf.math.divide_no_nan(own, tf.reduce_sum(own, axis=-1, keepdims=True))

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        """Updates the weights once on `data`, a batch as `AttentionForcingModel` takes it."""
        return self.update(*self.gradients(self.training_batch(data)))

    def sentence_losses(self, batch: Batch) -> Losses:
        return teacher_forcing(
            self, batch, ObjectiveSettings(self.label_smoothing, self.consistency)
        )

    def trained_networks(self) -> list[Network]:
        return [self]

    def set_unigram_bias(self, counts: npt.ArrayLike) -> None:
        """Starts the output bias at the log frequencies of `counts` `[vocabulary]`, plus one each.

        Otherwise a recurrent network's first training step estimates them from its batch. A
        Transformer without that bias stays as it is.
        """
        if self.decoder.output_bias is None:
            return
        smoothed = np.asarray(counts, np.float64) + 1
        smoothed[PAD_ID] = 1
        self.decoder.output_bias.assign(np.log(smoothed / smoothed.sum()))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.architecture}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return super().from_config({"outer_dropout": False, **config})  # Older files lack it.

    def _custom_layer(self, role: str) -> keras.layers.Layer:
        if role == "encoder":
            return self.encoder.layer
        return self.decoder.cells[0] if role == "cell" else self.decoder.attention

    def _encoded(self, source_ids: tf.Tensor, **arguments: Any) -> Encoding:
        if FROM_SOURCE in self.target_start_ids:
            # The first id is the decoder's. It keeps its column, but nothing attends to it.
            states, mask = self.encoder(source_ids[:, 1:], **arguments)
            before = [[0, 0], [1, 0]]
            padded = tf.pad(states, [*before, [0, 0]]), tf.pad(mask, before)
            return EncodingWithStart(*padded, source_ids[:, 0])
        if len(self.source_prefix_ids):
            prefix = tf.tile(self.source_prefix_ids[None], [sizes(source_ids)[0], 1])
            source_ids = tf.concat([prefix, source_ids], axis=1)
        return cast(Encoding, self.encoder(source_ids, **arguments))


def _sharing(layer: keras.layers.Layer, **changes: Any) -> Any:
    """Returns a shallow copy of a layer. `copy.copy` would save it and load new weights."""
    view = object.__new__(type(layer))
    vars(view).update(vars(layer), **changes)
    return view


def _output_size(cell: keras.layers.Layer) -> int:
    """Reads a cell's width as `keras.layers.RNN` does."""
    if not hasattr(cell, "state_size"):
        raise ValueError("a cell needs a state_size, as keras.layers.GRUCell has")
    return int(getattr(cell, "output_size", None) or tf.nest.flatten(cell.state_size)[0])


def _serialized(layer: keras.layers.Layer) -> Any:
    """Returns a layer's description in the form in which a stored run gives it back."""
    return json.loads(json.dumps(keras.saving.serialize_keras_object(layer)))


def _rebuilt(role: str, config: Mapping[str, Any]) -> keras.layers.Layer:
    try:
        return keras.saving.deserialize_keras_object(config)
    except (TypeError, ValueError) as error:
        cause = str(error).strip().splitlines()[-1].split(" Full object config")[0]
        raise UserError(
            f"the model's {role} is a layer of your own, {config.get('class_name')}, which cannot "
            "be rebuilt here; load it from Python, after defining its classes under "
            f"@keras.saving.register_keras_serializable() ({cause[:200]})"
        ) from error
