"""SigLIP 2's transformer layers as ONNX nodes, in float32 or int8.

Naive int8 quantisation fails on this network for two reasons, which a `Calibration` corrects: a few channels
of each layer norm have a much larger range than the others, and a few MLP neurons have activations about
1,000 times larger than the others.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from s2s_engine.backbone.checkpoint import HEAD_COUNT, LAYER_COUNT, LAYER_NORM_EPSILON, Affine, Checkpoint
from s2s_engine.backbone.graph import GraphBuilder
from s2s_engine.types import FloatArray

# The migration strength of SmoothQuant: how much of a channel's range moves from activations to weights.
SMOOTHQUANT_ALPHA = 0.6


@dataclass(frozen=True)
class Calibration:
    minima: FloatArray  # (layers, 2, HIDDEN_SIZE): per channel, after each of the layer's two norms
    maxima: FloatArray  # (layers, 2, HIDDEN_SIZE)
    outlier_neurons: NDArray[np.intp]  # (layers, count): MLP neurons that are not quantised


@dataclass(frozen=True)
class LayerOutputs:
    """The names of one layer's tensors in the graph."""

    normalized: tuple[str, str]
    hidden: str
    tokens: str


def add_layers(
    graph: GraphBuilder, tokens: str, checkpoint: Checkpoint, calibration: Calibration | None = None
) -> list[LayerOutputs]:
    """Apply all layers to `tokens` (batch, tokens, HIDDEN_SIZE), in int8 if `calibration` is set."""
    layers = []
    for index in range(LAYER_COUNT):
        layers.append(_add_layer(graph, tokens, checkpoint, index, calibration))
        tokens = layers[-1].tokens
    return layers


def add_layer_norm(graph: GraphBuilder, tokens: str, norm: Affine) -> str:
    return graph.add_node("LayerNormalization", tokens, norm.weight, norm.bias, epsilon=LAYER_NORM_EPSILON)


def add_float_linear(graph: GraphBuilder, tokens: str, linear: Affine) -> str:
    return graph.add_node("Add", graph.add_node("MatMul", tokens, linear.weight), linear.bias)


def quantize_weight(weight: FloatArray) -> tuple[NDArray[np.int8], FloatArray]:
    """Return int8 weights and the scale of each output channel.

    Without VNNI, x86 adds two adjacent uint8 × int8 products in 16 bits. The sum cannot overflow if each
    such pair of weights sums to at most 128, a constraint that loses less precision than a 7-bit range.
    """
    pair_sums = np.abs(weight[0::2] + weight[1::2]).max(axis=0)
    scale = np.maximum(np.maximum(pair_sums, np.abs(weight).max(axis=0)), 1e-12) / 127
    return np.rint(weight / scale).astype(np.int8), scale


def _add_int8_linear(graph: GraphBuilder, tokens: str, linear: Affine) -> str:
    weight, scale = quantize_weight(linear.weight)
    return graph.add_node("DynamicQuantizeMatMul", tokens, weight, scale, "", linear.bias)


def _add_layer(
    graph: GraphBuilder, tokens: str, checkpoint: Checkpoint, index: int, calibration: Calibration | None
) -> LayerOutputs:
    def read_affine(name: str) -> Affine:
        return checkpoint.read_affine(f"encoder.layers.{index}.{name}")

    attention_norm, mlp_norm = read_affine("layer_norm1"), read_affine("layer_norm2")
    # A fused QKV projection quantises its input once and parallelises better.
    projections = [read_affine(f"self_attn.{name}_proj") for name in "qkv"]
    qkv = Affine(
        np.hstack([projection.weight for projection in projections]),
        np.hstack([projection.bias for projection in projections]),
    )
    fc1, fc2 = read_affine("mlp.fc1"), read_affine("mlp.fc2")
    add_linear = add_float_linear
    if calibration:
        add_linear = _add_int8_linear
        minima, maxima = calibration.minima[index], calibration.maxima[index]
        attention_norm, qkv = _apply_smoothquant(attention_norm, qkv, minima[0], maxima[0])
        mlp_norm, fc1 = _apply_smoothquant(mlp_norm, fc1, minima[1], maxima[1])

    attention_input = add_layer_norm(graph, tokens, attention_norm)
    query_key_value = graph.add_split(add_linear(graph, attention_input, qkv), 3)
    attention = graph.add_node("MultiHeadAttention", *query_key_value, num_heads=HEAD_COUNT)
    tokens = graph.add_node("Add", tokens, add_linear(graph, attention, read_affine("self_attn.out_proj")))

    mlp_input = add_layer_norm(graph, tokens, mlp_norm)
    if calibration:
        outliers = calibration.outlier_neurons[index]
        outlier_hidden = graph.add_node(
            "FastGelu", add_float_linear(graph, mlp_input, _select_outputs(fc1, outliers))
        )
        tokens = graph.add_node("Add", tokens, graph.add_node("MatMul", outlier_hidden, fc2.weight[outliers]))
        inliers = np.setdiff1d(np.arange(len(fc1.bias)), outliers)
        fc1, fc2 = _select_outputs(fc1, inliers), Affine(fc2.weight[inliers], fc2.bias)
    hidden = graph.add_node("FastGelu", add_linear(graph, mlp_input, fc1))
    tokens = graph.add_node("Add", tokens, add_linear(graph, hidden, fc2))
    return LayerOutputs((attention_input, mlp_input), hidden, tokens)


def _select_outputs(linear: Affine, indices: NDArray[np.intp]) -> Affine:
    return Affine(linear.weight[:, indices], linear.bias[indices])


def _apply_smoothquant(
    norm: Affine, linear: Affine, minimum: FloatArray, maximum: FloatArray
) -> tuple[Affine, Affine]:
    """Return an equivalent norm and linear layer between which channels are centred and similar in range."""
    centre: FloatArray = np.mean([minimum, maximum], axis=0)
    max_weight = np.abs(linear.weight).max(axis=1)
    scale = np.maximum(maximum - centre, 1e-3) ** SMOOTHQUANT_ALPHA / max_weight ** (1 - SMOOTHQUANT_ALPHA)
    return (
        Affine(norm.weight / scale, (norm.bias - centre) / scale),
        Affine(linear.weight * scale[:, None], linear.bias + centre @ linear.weight),
    )
