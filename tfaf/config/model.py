"""Settings for the network."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

from pydantic import model_validator

from tfaf.config.section import Section, setting

DROPOUT_KEYS = {"dropout", "outer_dropout", "context_dropout"}
_SHARED_KEYS = {
    "type",
    "embedding_size",
    "embedding_init",
    "encoder_layers",
    "decoder_layers",
    "tie_embeddings",
}
_TRANSFORMER_KEYS = {
    "heads",
    "head_size",
    "feed_forward_size",
    "feed_forward",
    "position_buckets",
    "max_distance",
    "positions",
    "max_positions",
    "norm",
    "norm_place",
    "embedding_norm",
    "embedding_scale",
    "biases",
    "output_bias",
}


class AttentionLayout(NamedTuple):
    """Describes the decoder's heads that attend to the source."""

    layers: int
    heads: int  # In each layer.

    @property
    def aligning_layer(self) -> int:
        """Returns the last layer but one, which aligns best (Garg et al. 2019)."""
        return max(self.layers - 2, 0)

    def spread(self, count: int) -> list[int]:
        """Returns `count` of the layers, evenly spaced from the first to the last."""
        if count == 1:
            return [self.aligning_layer]
        return [round(place * (self.layers - 1) / (count - 1)) for place in range(count)]

    def counterparts(self, head: int, student: "AttentionLayout") -> list[int]:
        """Returns the heads of this teacher whose mean attention teaches one head of a student."""
        layer, place = divmod(head, student.heads)
        first = self.spread(student.layers)[layer] * self.heads
        if student.heads == self.heads:
            return [first + place]
        return list(range(first, first + self.heads))


class ModelConfig(Section):
    type: Literal["recurrent", "transformer"] = setting(
        "recurrent", "The kind of network. Each ignores the settings that only the other has."
    )
    cell: Literal["lstm", "gru"] = setting("lstm", "The recurrent cell.")
    embedding_size: int = setting(
        256, "Width of both embeddings, and of a whole Transformer.", ge=1
    )
    embedding_init: Literal["unit_normal", "unit_length"] = setting(
        "unit_length", "Embeddings start with variance 1, or smaller, with a length of about 1."
    )
    encoder_layers: int = setting(1, "Depth of the encoder.", ge=1)
    encoder_size: int = setting(256, "Width of a recurrent encoder in each direction.", ge=1)
    bidirectional: bool = setting(True, "A recurrent encoder also reads from right to left.")
    decoder_layers: int = setting(1, "Depth of the decoder.", ge=1)
    decoder_size: int = setting(
        256, "Width of a recurrent decoder and its attentional state.", ge=1
    )
    attention: Literal["general", "dot", "concat"] = setting(
        "general", "A recurrent decoder's attention score."
    )
    attention_order: Literal["luong", "bahdanau"] = setting(
        "luong", "Whether the new state attends, or the previous one before the recurrent step."
    )
    window: Literal["global", "monotonic", "predictive"] = setting(
        "global", "Attend everywhere, around the target position, or around a learned position."
    )
    window_radius: int = setting(10, "Source tokens on each side of a window's centre.", ge=1)
    attentional_activation: Literal["tanh", "linear"] = setting(
        "tanh", "Applied to the combined context and state."
    )
    input_feeding: bool = setting(True, "Feed the attentional state into the next step.")
    bridge: Literal["zeros", "encoder"] = setting(
        "encoder", "The decoder's first state: zeros, or learned from the encoder's last output."
    )
    tie_embeddings: bool = setting(
        True,
        "The output layer reuses the target embedding. Off by default where their widths differ.",
    )
    dropout: float = setting(
        0.2, "Dropout after each recurrent layer or Transformer sublayer.", ge=0, lt=1
    )
    outer_dropout: bool = setting(
        True, "A recurrent model also has `dropout` on its embeddings and its attentional state."
    )
    context_dropout: float = setting(
        0.0, "Dropout on a recurrent decoder's context vector.", ge=0, lt=1
    )

    heads: int = setting(4, "A Transformer's attention heads in each layer.", ge=1)
    head_size: int | None = setting(
        None, "Width of each head. By default the heads share `embedding_size` evenly.", ge=1
    )
    feed_forward_size: int = setting(
        512, "Inner width of a Transformer's feed-forward layers.", ge=1
    )
    feed_forward: Literal["relu", "gelu", "swish", "gated_gelu"] = setting(
        "relu", "Their activation."
    )
    norm: Literal["rms", "layer"] = setting("rms", "A Transformer's kind of normalisation.")
    norm_place: Literal["before", "after"] = setting(
        "before", "Normalise each sublayer's input and the last output, or each residual sum."
    )
    embedding_norm: bool = setting(False, "A Transformer also normalises its embeddings.")
    embedding_scale: float | None = setting(
        None, "A Transformer's factor on embeddings. By default they get variance 1.", gt=0
    )
    biases: bool = setting(False, "A Transformer's attention and feed-forward layers have biases.")
    output_bias: bool = setting(False, "A Transformer's output layer has a bias.")
    positions: Literal["relative", "learned", "sinusoidal", "fairseq_sinusoidal"] = setting(
        "relative", "A Transformer's word order: by distances, or by a vector for each position."
    )
    max_positions: int = setting(
        1024, "Positions that are learned. Any later ones share the last vector.", ge=2
    )
    position_buckets: int = setting(32, "Distances that relative positions tell apart.", ge=4)
    max_distance: int = setting(128, "All distances from this one on share a bucket.", ge=2)

    @property
    def size_of_head(self) -> int:
        return self.head_size or self.embedding_size // self.heads

    @property
    def attention_layout(self) -> AttentionLayout:
        if self.type == "recurrent":
            return AttentionLayout(1, 1)
        return AttentionLayout(self.decoder_layers, self.heads)

    @property
    def has_dropout(self) -> bool:
        return self.dropout > 0 or (self.type == "recurrent" and self.context_dropout > 0)

    @classmethod
    def of_architecture(cls, architecture: Mapping[str, Any]) -> Self:
        """Reads the settings among a stored network's arguments."""
        return cls(**{key: architecture[key] for key in cls.model_fields})

    def weight_settings(self) -> dict[str, Any]:
        """Returns the settings that give this type's weights their shapes and their meaning."""
        if self.type == "transformer":
            keys = _SHARED_KEYS | _TRANSFORMER_KEYS
            return self.model_dump(include=keys) | {"head_size": self.size_of_head}
        return self.model_dump(exclude={*_TRANSFORMER_KEYS, *DROPOUT_KEYS})

    @model_validator(mode="before")
    @classmethod
    def _ties_only_equal_widths(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or given.get("type") == "transformer":
            return given
        keys = ("embedding_size", "decoder_size")
        embedding, decoder = (given.get(key, cls.model_fields[key].default) for key in keys)
        return given if embedding == decoder else {"tie_embeddings": False, **given}

    @model_validator(mode="after")
    def _transformer_sizes_fit(self) -> Self:
        if self.type != "transformer":
            return self
        if self.head_size is None and self.embedding_size % self.heads:
            raise ValueError(
                f"{self.heads} heads cannot share a width of {self.embedding_size}; make "
                "model.embedding_size a multiple of model.heads, or set model.head_size"
            )
        if "sinusoidal" in self.positions and (self.embedding_size % 2 or self.embedding_size < 4):
            raise ValueError("sinusoids need an even model.embedding_size of 4 or more")
        if self.max_distance <= self.position_buckets // 2:
            raise ValueError("raise model.max_distance above half of model.position_buckets")
        return self

    @model_validator(mode="after")
    def _recurrent_sizes_fit(self) -> Self:
        if self.type != "recurrent":
            return self
        width = self.encoder_size * (2 if self.bidirectional else 1)
        if self.attention == "dot" and width != self.decoder_size:
            raise ValueError(
                f"attention=dot multiplies encoder states of width {width} by decoder states of "
                f"width {self.decoder_size}; set model.decoder_size={width}, or use general"
            )
        if self.tie_embeddings and self.embedding_size != self.decoder_size:
            raise ValueError(
                "tie_embeddings uses the embedding as the output layer; "
                "make model.embedding_size equal model.decoder_size, or set "
                "model.tie_embeddings=false"
            )
        return self
