"""T5's settings and tensors as `transformers` names them, and what they are called here."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
import pydantic

from tfaf.config.model import ModelConfig
from tfaf.errors import UserError

Tensors = Mapping[str, np.ndarray]

_ATTENTION_KERNELS = {"q": "query", "k": "key", "v": "value", "o": "output"}


class T5Config(pydantic.BaseModel):
    """The defaults are those of `transformers`. The literals are what our Transformer can do."""

    d_model: int = 512
    d_kv: int = 64
    d_ff: int = 2048
    num_layers: int = 6
    num_decoder_layers: int | None = None
    num_heads: int = 8
    relative_attention_num_buckets: int = 32
    relative_attention_max_distance: int = 128
    dropout_rate: float = 0.1
    layer_norm_epsilon: float = pydantic.Field(1e-6, ge=1e-6, le=1e-6)
    feed_forward_proj: Literal["relu", "gated-gelu"] = "relu"
    tie_word_embeddings: bool = True
    scale_decoder_outputs: bool | None = None  # Before transformers 5, tying implied it.
    pad_token_id: int = 0
    eos_token_id: int = 1
    decoder_start_token_id: int = 0
    task_specific_params: dict[str, dict[str, Any]] | None = None

    @classmethod
    def parse(cls, name: str, fields: Mapping[str, Any]) -> "T5Config":
        if (kind := fields.get("model_type")) != "t5":
            raise UserError(f"{name} is a model of type {kind}, and only T5 models can be imported")
        try:
            return cls.model_validate({key: v for key, v in fields.items() if v is not None})
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            setting = f"{problem['loc'][0]}={problem['input']}"
            raise UserError(f"{name} has {setting}, which our Transformer lacks") from None

    @property
    def scales_output(self) -> bool:
        scales = self.scale_decoder_outputs
        return self.tie_word_embeddings if scales is None else scales

    def translation_prefixes(self) -> list[str]:
        tasks = (self.task_specific_params or {}).items()
        return [
            task["prefix"] for name, task in tasks if "translation" in name and "prefix" in task
        ]

    def settings(self, tensors: Tensors) -> ModelConfig:
        table = _embedding(tensors)
        same_table = np.array_equal(tensors.get("lm_head.weight", table), table)
        return ModelConfig(
            type="transformer",
            embedding_size=self.d_model,
            embedding_init="unit_normal",
            encoder_layers=self.num_layers,
            decoder_layers=self.num_decoder_layers or self.num_layers,
            heads=self.num_heads,
            head_size=self.d_kv,
            feed_forward_size=self.d_ff,
            feed_forward="relu" if self.feed_forward_proj == "relu" else "gated_gelu",
            position_buckets=self.relative_attention_num_buckets,
            max_distance=self.relative_attention_max_distance,
            tie_embeddings=same_table and self.scales_output,
            dropout=self.dropout_rate,
        )


def convert(t5: T5Config, tensors: Tensors, old_ids: list[int]) -> dict[str, np.ndarray]:
    """Rows of the table that no subword has, such as T5's sentinels, are left out."""
    settings, table = t5.settings(tensors), _embedding(tensors)
    arrays = {"encoder/embedding": table[old_ids]}
    if not settings.tie_embeddings:
        scale = t5.d_model**-0.5 if t5.scales_output else 1.0
        arrays["decoder/output_kernel"] = tensors.get("lm_head.weight", table)[old_ids].T * scale
    for stack, depth in (
        ("encoder", settings.encoder_layers),
        ("decoder", settings.decoder_layers),
    ):
        bias = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        arrays[f"{stack}/position_bias/table"] = tensors[bias]
        arrays[f"{stack}/final_norm/scale"] = tensors[f"{stack}.final_layer_norm.weight"]
        for number in range(depth):
            for name, array in _block(t5, tensors, stack, number):
                arrays[f"{stack}/blocks/{number}/{name}"] = array
    return {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def _block(
    t5: T5Config, tensors: Tensors, stack: str, number: int
) -> Iterator[tuple[str, np.ndarray]]:
    inputs = (
        {"wi": "input"} if t5.feed_forward_proj == "relu" else {"wi_0": "gate", "wi_1": "input"}
    )
    sublayers = [("self_attention", "SelfAttention", _ATTENTION_KERNELS)]
    if stack == "decoder":
        sublayers.append(("cross_attention", "EncDecAttention", _ATTENTION_KERNELS))
    sublayers.append(("feed_forward", "DenseReluDense", {**inputs, "wo": "output"}))
    for place, (ours, theirs, kernels) in enumerate(sublayers):
        start = f"{stack}.block.{number}.layer.{place}"
        yield f"{ours}/norm/scale", tensors[f"{start}.layer_norm.weight"]
        for short, kernel in kernels.items():
            # T5 does not divide its scores by the root of the head's size, and we do.
            scale = t5.d_kv**0.5 if kernel == "query" else 1.0
            yield f"{ours}/{kernel}_kernel", tensors[f"{start}.{theirs}.{short}.weight"].T * scale


def _embedding(tensors: Tensors) -> np.ndarray:
    """A file keeps one of the names that a shared table has."""
    names = ("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight")
    return tensors[next((name for name in names if name in tensors), names[0])]
