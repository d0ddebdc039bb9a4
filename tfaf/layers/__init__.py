"""The networks, as Keras layers. They see tensors only."""

from tfaf.layers.recurrent.attention import Attention
from tfaf.layers.recurrent.decoder import Decoder
from tfaf.layers.recurrent.encoder import Encoder

__all__ = ["Attention", "Decoder", "Encoder"]
