"""Keras layers of the encoder-decoder. They see tensors only."""

from tfaf.layers.attention import Attention
from tfaf.layers.decoder import Decoder
from tfaf.layers.encoder import Encoder

__all__ = ["Attention", "Decoder", "Encoder"]
