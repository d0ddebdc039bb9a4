"""Builds the encoder and the decoder that `model.type` names."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tfaf.config.model import ModelConfig
from tfaf.layers.base import Layer
from tfaf.layers.network import BaseDecoder
from tfaf.layers.recurrent.decoder import Decoder
from tfaf.layers.recurrent.encoder import Encoder
from tfaf.layers.transformer.decoder import TransformerDecoder
from tfaf.layers.transformer.encoder import TransformerEncoder

_FOR_RECURRENT_ENCODER = {"cell", "bidirectional", "dropout", "embedding_init"}
_FOR_RECURRENT_DECODER = {
    "embedding_size",
    "embedding_init",
    "cell",
    "attention",
    "attention_order",
    "window",
    "window_radius",
    "attentional_activation",
    "input_feeding",
    "bridge",
    "tie_embeddings",
    "dropout",
    "context_dropout",
}


class Vocabularies(NamedTuple):
    source_size: int
    target_size: int
    shared: bool  # One table embeds both sides.


def recurrent(vocab: Vocabularies, settings: ModelConfig, dtype: Any) -> tuple[Layer, BaseDecoder]:
    encoder = Encoder(
        vocab.source_size,
        settings.embedding_size,
        settings.encoder_size,
        settings.encoder_layers,
        **settings.model_dump(include=_FOR_RECURRENT_ENCODER),
        name="encoder",
        dtype=dtype,
    )
    return encoder, Decoder(
        vocab.target_size,
        size=settings.decoder_size,
        memory_size=encoder.width,
        layers=settings.decoder_layers,
        shared_embedding=encoder.embedding if vocab.shared else None,
        **settings.model_dump(include=_FOR_RECURRENT_DECODER),
        name="decoder",
        dtype=dtype,
    )


def transformer(
    vocab: Vocabularies, settings: ModelConfig, dtype: Any
) -> tuple[Layer, BaseDecoder]:
    encoder = TransformerEncoder(vocab.source_size, settings, name="encoder", dtype=dtype)
    table = encoder.embedding if vocab.shared else None
    return encoder, TransformerDecoder(
        vocab.target_size, settings, table, name="decoder", dtype=dtype
    )


ARCHITECTURES: dict[str, Callable[[Vocabularies, ModelConfig, Any], tuple[Layer, BaseDecoder]]] = {
    "recurrent": recurrent,
    "transformer": transformer,
}
