"""The layers and the language tokens that Marian, M2M100 and mBART share with BART."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tfaf.conversion.importing.family import Family, Languages, NamedArrays, Text
from tfaf.conversion.importing.subwords import add_words, choose_language, mapped
from tfaf.conversion.importing.tensors import Tensors
from tfaf.errors import UserError
from tfaf.text.directions import Directions, LanguageEntry
from tfaf.text.tokens import PAD_ID, START_ID

_PROJECTIONS = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "output": "out_proj"}
_FIRST_POSITION = 2  # The rows of a learned table before it are unused.
NEVER = -100.0  # A bias that leaves a token no probability.


class Bart(Family):
    vocab_size: int
    d_model: int = 1024
    encoder_layers: int = 12
    decoder_layers: int = 12
    encoder_attention_heads: int = 16
    decoder_attention_heads: int = 16
    encoder_ffn_dim: int = 4096
    decoder_ffn_dim: int = 4096
    max_position_embeddings: int = 1024
    activation_function: Literal["relu", "gelu", "swish", "silu"] = "gelu"
    scale_embedding: bool = False
    dropout: float = 0.1

    def settings(self) -> dict[str, Any]:
        sizes = self.encoder_attention_heads, self.encoder_ffn_dim
        if sizes != (self.decoder_attention_heads, self.decoder_ffn_dim):
            raise UserError(
                "this model's encoder and decoder differ in their heads or their feed-forward "
                "width, which our Transformer does not support"
            )
        return {
            "embedding_size": self.d_model,
            "embedding_init": "unit_length",
            "embedding_scale": None if self.scale_embedding else 1.0,
            "embedding_norm": True,
            "encoder_layers": self.encoder_layers,
            "decoder_layers": self.decoder_layers,
            "heads": self.encoder_attention_heads,
            "feed_forward_size": self.encoder_ffn_dim,
            "feed_forward": self.activation_function.replace("silu", "swish"),
            "norm": "layer",
            "norm_place": "after",
            "positions": "learned",
            "max_positions": self.max_position_embeddings,
            "biases": True,
            "output_bias": True,
            "tie_embeddings": True,
            "dropout": self.dropout,
        }

    def output_bias(self, tensors: Tensors, text: Text) -> np.ndarray:
        rows = text.target.rows
        bias = np.zeros(len(rows), np.float32)
        if "final_logits_bias" in tensors:
            bias = tensors.read("final_logits_bias")[0, rows]
        if rows[START_ID] == rows[PAD_ID]:  # The model has no such token.
            bias[START_ID] = NEVER
        return bias

    def layers(self, tensors: Tensors, text: Text) -> NamedArrays:
        settings = self.settings()
        if settings["output_bias"]:
            yield "decoder/output_bias", self.output_bias(tensors, text)
        for stack in ("encoder", "decoder"):
            if settings["positions"] == "learned":
                table = tensors.read(f"{stack}.embed_positions.weight")
                yield f"{stack}/positions/table", table[_FIRST_POSITION:]
            if settings["embedding_norm"]:
                yield from _norm(tensors, f"{stack}/embedding_norm", f"{stack}.layernorm_embedding")
            if settings["norm_place"] == "before":
                yield from _norm(tensors, f"{stack}/final_norm", f"{stack}.layer_norm")
            for number in range(settings[f"{stack}_layers"]):
                yield from _block(tensors, stack, number)

    def multilingual_text(
        self,
        model: ModelProto,
        ids: Mapping[str, int],
        added: Mapping[str, int],
        tokens: Mapping[str, str],
        languages: Languages,
    ) -> Text:
        """Starts the source with its language, and the decoder with `</s>` and the target's.

        `tokens` has each language's token by its code, and `ids` has their rows too.
        """
        codes = [
            code and choose_language(side, code, tokens)
            for side, code in languages._asdict().items()
        ]
        source, target = (ids[tokens[code or next(iter(tokens))]] for code in codes)
        reserved = [*tokens.values(), *({"<mask>"} & ids.keys())]
        ids = add_words(model, ids, added)
        entries = {
            code: LanguageEntry(as_source=(token,), decoder_start=("</s>", token))
            for code, token in tokens.items()
        }
        return Text(
            mapped(model, ids, self.vocab_size, reserved, [source]),
            mapped(model, ids, self.vocab_size, reserved, [ids["</s>"], target]),
            Languages(*codes),
            directions=Directions(languages=entries, groups=((tuple(tokens), tuple(tokens)),)),
        )


def fairseq_ids(model: ModelProto) -> dict[str, int]:
    """Numbers fairseq's four control tokens, and then the pieces that are text."""
    pieces = (each.piece for each in model.pieces if each.type not in (each.CONTROL, each.UNKNOWN))
    return {token: row for row, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", *pieces])}


def _block(tensors: Tensors, stack: str, number: int) -> NamedArrays:
    ours, theirs = f"{stack}/blocks/{number}", f"{stack}.layers.{number}"
    attentions = {"self_attention": "self_attn"}
    if stack == "decoder":
        attentions["cross_attention"] = "encoder_attn"
    linears = {"feed_forward/input": "fc1", "feed_forward/output": "fc2"}
    for own, other in attentions.items():
        yield from _norm(tensors, f"{ours}/{own}/norm", f"{theirs}.{other}_layer_norm")
        linears |= {f"{own}/{name}": f"{other}.{short}" for name, short in _PROJECTIONS.items()}
    yield from _norm(tensors, f"{ours}/feed_forward/norm", f"{theirs}.final_layer_norm")
    for own, other in linears.items():
        yield f"{ours}/{own}_kernel", tensors.read(f"{theirs}.{other}.weight").T
        yield f"{ours}/{own}_bias", tensors.read(f"{theirs}.{other}.bias")


def _norm(tensors: Tensors, ours: str, theirs: str) -> NamedArrays:
    yield f"{ours}/scale", tensors.read(f"{theirs}.weight")
    yield f"{ours}/bias", tensors.read(f"{theirs}.bias")
