"""Settings for the network."""

from typing import Literal, Self

from pydantic import model_validator

from tfaf.config.section import Section, setting


class ModelConfig(Section):
    cell: Literal["lstm", "gru"] = setting("lstm", "The recurrent cell.")
    embedding_size: int = setting(128, "Width of both embeddings.", ge=1)
    embedding_init: Literal["unit_normal", "unit_length"] = setting(
        "unit_normal", "Embeddings start with variance 1, or smaller, with a length of about 1."
    )
    encoder_layers: int = setting(1, "Depth of the encoder.", ge=1)
    encoder_size: int = setting(128, "Width of the encoder in each direction.", ge=1)
    bidirectional: bool = setting(True, "The encoder also reads from right to left.")
    decoder_layers: int = setting(1, "Depth of the decoder; inner layers are residual.", ge=1)
    decoder_size: int = setting(128, "Width of the decoder and its attentional state.", ge=1)
    attention: Literal["general", "dot", "concat"] = setting("general", "The attention score.")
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
        "zeros", "The decoder's first state: zeros, or learned from the encoder's last output."
    )
    tie_embeddings: bool = setting(
        False, "The output layer reuses the target embedding. Best with `unit_length`."
    )
    dropout: float = setting(0.2, "Dropout after each recurrent layer.", ge=0, lt=1)
    context_dropout: float = setting(0.0, "Dropout on the context vector.", ge=0, lt=1)

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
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
