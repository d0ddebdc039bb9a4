"""Writes a Transformer through CTranslate2's model specification."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfaf.config.method_settings import ForcingConfig
from tfaf.config.model import ModelConfig
from tfaf.config.search_options import SearchOptions
from tfaf.layers.transformer.sublayers import NORM_EPSILONS
from tfaf.storage.exports import import_ctranslate2
from tfaf.translation.engines.ctranslate2_engine import (
    CTranslate2Engine,
    position_count,
    token_names,
)
from tfaf.translation.engines.engine import Pair, Sentence
from tfaf.translation.engines.graph import TextGraph
from tfaf.translation.engines.lines import encode_lines
from tfaf.translation.engines.results import LineResult

# The mean difference in a token's log-probability that an export may have.
_FLOAT_TOLERANCE, _QUANTIZED_TOLERANCE = 1e-3, 0.25
_ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "swish": "SWISH", "gated_gelu": "GELUTanh"}


def write_ctranslate2(graph: TextGraph, folder: Path, quantization: str | None) -> None:
    specs = import_ctranslate2().specs
    settings = ModelConfig.of_architecture(graph.network.architecture)
    encoder, decoder = graph.network.encoder, graph.network.decoder
    aligning_layer, aligning_heads = _aligning_heads(settings, graph.forcing)
    layout = {
        "num_heads": settings.heads,
        "head_dim": settings.size_of_head,
        "activation": getattr(specs.Activation, _ACTIVATIONS[settings.feed_forward]),
        "ffn_glu": settings.feed_forward == "gated_gelu",
        "relative_attention_bias": settings.positions == "relative",
        "rms_norm": settings.norm == "rms",
        "pre_norm": settings.norm_place == "before",
        "layernorm_embedding": settings.embedding_norm,
    }
    spec = specs.TransformerSpec(
        specs.TransformerEncoderSpec(settings.encoder_layers, **layout),
        specs.TransformerDecoderSpec(
            settings.decoder_layers,
            alignment_layer=aligning_layer,
            alignment_heads=len(aligning_heads),
            **layout,
        ),
    )
    spec.encoder.embeddings[0].weight = encoder.embedding.numpy()
    spec.decoder.embeddings.weight = decoder.embedding.numpy()
    _set_stack(spec.encoder, encoder, settings)
    _set_stack(spec.decoder, decoder, settings)
    for layer, block in zip(spec.decoder.layer, decoder.blocks, strict=True):
        _set_attention(layer.attention, block.cross_attention, fused=(["query"], ["key", "value"]))
    _move_heads_first(spec.decoder.layer[aligning_layer].attention, aligning_heads, settings.heads)
    if settings.tie_embeddings:
        spec.decoder.projection.weight = decoder.embedding.numpy()
        spec.decoder.scale_outputs = float(decoder.tied_scale)
    else:
        spec.decoder.projection.weight = _rows(decoder.output_kernel)
    if decoder.output_bias is not None:
        spec.decoder.projection.bias = decoder.output_bias.numpy()
    if len(start_ids := graph.network.target_start_ids):  # Each request forces the later ids.
        spec.config.decoder_start_token = graph.tokenizers.target.token(start_ids[0])
    spec.config.layer_norm_epsilon = NORM_EPSILONS[settings.norm]
    spec.register_source_vocabulary(token_names(graph.tokenizers.source.vocabulary))
    spec.register_target_vocabulary(token_names(graph.tokenizers.target.vocabulary))
    spec.validate()
    spec.optimize(quantization)
    folder.mkdir()
    spec.save(str(folder))


def ctranslate2_agrees(
    folder: Path,
    graph: TextGraph,
    lines: Sequence[str],
    greedy: Sequence[LineResult],
    quantized: bool,
) -> bool:
    """Tells whether the export scores `greedy` alike and, unless quantized, finds the same ids."""
    engine = CTranslate2Engine(folder, graph.tokenizers.vocabularies)
    encoded = zip(encode_lines(graph.tokenizers.source, lines), greedy, strict=True)
    cases = [(ids, result.hypotheses[0]) for ids, result in encoded if len(ids) > 1]
    scored = engine.scorer()([Pair(ids, each.ids) for ids, each in cases])
    expected = np.concatenate([each.token_scores for _, each in cases])
    error = np.abs(np.concatenate([each.token_scores for each in scored]) - expected).mean()
    found = engine.searcher(SearchOptions(beam_size=1))([Sentence(ids) for ids, _ in cases])
    if quantized:
        return bool(error < _QUANTIZED_TOLERANCE)
    differing = sum(own[0].ids != each.ids for own, (_, each) in zip(found, cases, strict=True))
    return bool(error < _FLOAT_TOLERANCE) and differing <= 1  # Rounding may decide a near tie.


def _aligning_heads(settings: ModelConfig, forcing: ForcingConfig) -> tuple[int, list[int]]:
    """Returns the last aligning layer and its heads, since CTranslate2 reports only one layer."""
    heads = forcing.aligning_heads(settings.attention_layout)
    layer = heads[-1] // settings.heads
    return layer, [head % settings.heads for head in heads if head // settings.heads == layer]


def _move_heads_first(attention: Any, chosen: list[int], heads: int) -> None:
    """Moves `chosen` to the front, where CTranslate2 averages heads. No other result changes."""
    queries, keys_and_values, output = attention.linear
    order = [*chosen, *(head for head in range(heads) if head not in chosen)]
    rows = np.arange(len(queries.weight)).reshape(heads, -1)[order].ravel()
    both = np.concatenate([rows, rows + len(rows)])
    queries.weight, keys_and_values.weight = queries.weight[rows], keys_and_values.weight[both]
    if queries.has_bias():
        queries.bias, keys_and_values.bias = queries.bias[rows], keys_and_values.bias[both]
    output.weight = np.ascontiguousarray(output.weight[:, rows])


def _set_stack(spec: Any, stack: Any, settings: ModelConfig) -> None:
    spec.scale_embeddings = float(stack.embedding_scale)
    if not stack.relative:
        table = stack.positions(np.arange(position_count(settings), dtype=np.int32))
        spec.position_encodings.encodings = table.numpy()
    if stack.embedding_norm:
        _set_norm(spec.layernorm_embedding, stack.embedding_norm)
    if stack.final_norm:
        _set_norm(spec.layer_norm, stack.final_norm)
    for layer, block in zip(spec.layer, stack.blocks, strict=True):
        attention = layer.self_attention
        _set_attention(attention, block.self_attention, fused=(["query", "key", "value"],))
        if stack.relative:
            attention.relative_attention_bias = stack.position_bias.table.numpy()
            attention.relative_attention_max_distance = np.int32(settings.max_distance)
        _set_feed_forward(layer.ffn, block.feed_forward)


def _set_attention(spec: Any, attention: Any, fused: Sequence[list[str]]) -> None:
    """Copies an attention layer. `fused` names the projections in each CTranslate2 input layer."""
    _set_norm(spec.layer_norm, attention.norm)
    spec.queries_scale = float(attention.head_size**-0.5)
    for linear, names in zip(spec.linear, [*fused, ["output"]], strict=True):
        _set_linear(linear, attention, *names)


def _set_feed_forward(spec: Any, layer: Any) -> None:
    _set_norm(spec.layer_norm, layer.norm)
    _set_linear(spec.linear_0, layer, "gate" if layer.gated else "input")
    if layer.gated:
        _set_linear(spec.linear_0_noact, layer, "input")
    _set_linear(spec.linear_1, layer, "output")


def _set_norm(spec: Any, norm: Any) -> None:
    spec.gamma = norm.scale.numpy()
    if norm.centres:
        spec.beta = norm.bias.numpy()


def _set_linear(spec: Any, sublayer: Any, *names: str) -> None:
    spec.weight = _rows(*(getattr(sublayer, f"{name}_kernel") for name in names))
    if sublayer.biased:
        spec.bias = np.concatenate([getattr(sublayer, f"{name}_bias").numpy() for name in names])


def _rows(*kernels: Any) -> np.ndarray:
    """Joins kernels `[inputs, outputs]` into one matrix `[outputs, inputs]`."""
    return np.ascontiguousarray(np.concatenate([kernel.numpy().T for kernel in kernels]))
