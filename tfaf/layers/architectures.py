"""Builds the encoder and the decoder that `model.type` names."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tfaf.config.model import DROPOUT_KEYS, ModelConfig
from tfaf.layers.base import Layer
from tfaf.layers.custom import CustomLayers
from tfaf.layers.network import BaseDecoder
from tfaf.layers.recurrent.decoder import Decoder
from tfaf.layers.recurrent.encoder import Encoder
from tfaf.layers.recurrent.plain_decoder import PlainDecoder
from tfaf.layers.transformer.decoder import TransformerDecoder
from tfaf.layers.transformer.encoder import TransformerEncoder

_FOR_RECURRENT_ENCODER = {"cell", "bidirectional", "dropout", "outer_dropout", "embedding_init"}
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
    *DROPOUT_KEYS,
}


class Tokens(NamedTuple):
    """Holds what a network must know of its vocabularies."""

    source_size: int
    target_size: int
    shared: bool  # One table embeds both sides.
    start_ids: Sequence[int]  # A Transformer's decoder reads these in place of the start token.


def recurrent(
    tokens: Tokens, settings: ModelConfig, custom: CustomLayers, dtype: Any
) -> tuple[Layer, BaseDecoder]:
    encoder = custom.encoder or Encoder(
        tokens.source_size,
        settings.embedding_size,
        settings.encoder_size,
        settings.encoder_layers,
        **settings.model_dump(include=_FOR_RECURRENT_ENCODER),
        name="encoder",
        dtype=dtype,
    )
    in_decoder = custom._replace(encoder=None).given()
    return encoder, (PlainDecoder if in_decoder else Decoder)(
        tokens.target_size,
        size=settings.decoder_size,
        memory_size=encoder.width,
        layers=settings.decoder_layers,
        shared_embedding=encoder.embedding if tokens.shared else None,
        **settings.model_dump(include=_FOR_RECURRENT_DECODER) | in_decoder,
        name="decoder",
        dtype=dtype,
    )


def transformer(
    tokens: Tokens, settings: ModelConfig, custom: CustomLayers, dtype: Any
) -> tuple[Layer, BaseDecoder]:
    if custom._replace(encoder=None).given():
        raise ValueError('only type="recurrent" takes an attention layer or a cell of your own')
    own = custom.encoder
    if own and own.width != settings.embedding_size:
        raise ValueError(
            f"the encoder's states have a width of {own.width}, and a Transformer's decoder reads "
            f"embedding_size={settings.embedding_size}; make them equal"
        )
    encoder = own or TransformerEncoder(tokens.source_size, settings, name="encoder", dtype=dtype)
    table = encoder.embedding if tokens.shared else None
    return encoder, TransformerDecoder(
        tokens.target_size, settings, table, tokens.start_ids, name="decoder", dtype=dtype
    )


ARCHITECTURES = {"recurrent": recurrent, "transformer": transformer}
