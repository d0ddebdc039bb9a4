"""What the Transformer's encoder and decoder have in common."""

from typing import Any

import keras
import tensorflow as tf

from tfaf.config.model import ModelConfig
from tfaf.layers.base import Layer, dropout_mask, sizes
from tfaf.layers.transformer.block import Block
from tfaf.layers.transformer.positions import LearnedPositions, PositionBias, Sinusoids
from tfaf.layers.transformer.sublayers import Norm
from tfaf.text.tokens import MASKED_SCORE


class Stack(Layer):
    """Holds an embedding with its positions, the blocks, and any last normalisation."""

    def __init__(
        self,
        vocab_size: int,
        settings: ModelConfig,
        is_decoder: bool,
        shared_embedding: keras.Variable | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        policy = self.dtype_policy
        self.size, self.dropout = settings.embedding_size, settings.dropout
        self.embedding = self.add_embedding(
            vocab_size, self.size, settings.embedding_init, shared_embedding
        )
        # Whichever way the table starts, the first layer reads it with a variance of about 1.
        unit_scale = self.size**0.5 if settings.embedding_init == "unit_length" else 1.0
        self.embedding_scale = settings.embedding_scale or unit_scale
        self.causal, self.relative = is_decoder, settings.positions == "relative"
        if self.relative:
            self.position_bias = PositionBias(
                settings, is_decoder, name="position_bias", dtype=policy
            )
        else:
            kind = LearnedPositions if settings.positions == "learned" else Sinusoids
            self.positions = kind(settings, name="positions", dtype=policy)

        def norm_if(wanted: bool, name: str) -> Norm | None:
            return Norm(settings, name=name, dtype=policy) if wanted else None

        self.embedding_norm = norm_if(settings.embedding_norm, "embedding_norm")
        depth = settings.decoder_layers if is_decoder else settings.encoder_layers
        self.blocks = [
            Block(settings, is_decoder, name=f"block_{number}", dtype=policy)
            for number in range(depth)
        ]
        self.final_norm = norm_if(settings.norm_place == "before", "final_norm")
        self._dropout_sites = 1 + depth * (3 if is_decoder else 2)

    def embedded(self, ids: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        states = self.embed(self.embedding, ids) * self.embedding_scale
        if not self.relative:
            states += self.positions(positions)
        return self.embedding_norm(states) if self.embedding_norm else states

    def self_attention_bias(self, positions: tf.Tensor, key_count: tf.Tensor) -> tf.Tensor:
        """Returns a bias for `[..., heads, queries, keys]`. A decoder's hides later positions."""
        offsets = tf.range(key_count) - positions[:, None]
        bias = self.position_bias(offsets) if self.relative else 0.0
        return tf.where(offsets > 0, MASKED_SCORE, bias) if self.causal else bias

    def finished(self, states: tf.Tensor) -> tf.Tensor:
        return self.final_norm(states) if self.final_norm else states

    def dropout_masks(self, ids: tf.Tensor, seed: tf.Tensor | None) -> list[tf.Tensor]:
        """Returns masks `[batch, positions, size]` for the embedding, then for each residual."""
        if seed is None or not self.dropout:
            return []
        shape = [self._dropout_sites, *sizes(ids), self.size]
        return list(tf.unstack(dropout_mask(shape, self.dropout, seed, self.compute_dtype)))
