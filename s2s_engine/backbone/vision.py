"""The image encoder: one forward pass over a crop's foreground patches, then attention pooling per mask.

The input names of both ONNX models are part of the interface for custom backbones.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from s2s_engine.backbone.checkpoint import (
    GRID_SIZE,
    HEAD_COUNT,
    HIDDEN_SIZE,
    PATCH_SIZE,
    REGISTER_CELLS,
    Affine,
    Checkpoint,
)
from s2s_engine.backbone.encoder import (
    Calibration,
    LayerOutputs,
    add_float_linear,
    add_layer_norm,
    add_layers,
)
from s2s_engine.backbone.graph import GraphBuilder
from s2s_engine.runtime import create_onnx_session
from s2s_engine.types import FloatArray, ImageArray
from s2s_engine.version import ENCODER_FILE, POOLING_FILE

# At this layer a token still encodes the local appearance of its patch. Later layers mix in global context.
MIDDLE_LAYER_INDEX = 8


def build_encoder_graph(
    checkpoint: Checkpoint, calibration: Calibration | None
) -> tuple[GraphBuilder, list[LayerOutputs]]:
    """The inputs are `patches` (1, tokens, patch values), in [0, 255], and their grid indices `cells`."""
    graph = GraphBuilder()
    kernel = checkpoint.read_tensor("embeddings.patch_embedding.weight")
    kernel = kernel.transpose(2, 3, 1, 0).reshape(-1, HIDDEN_SIZE)
    # The scaling of pixels to [-1, 1] is folded into the weights.
    bias = checkpoint.read_tensor("embeddings.patch_embedding.bias") - kernel.sum(axis=0)
    patch_embeddings = add_float_linear(graph, "patches", Affine(kernel / 127.5, bias))
    position_embeddings = graph.add_node(
        "Gather",
        checkpoint.read_tensor("embeddings.position_embedding.weight"),
        graph.add_node("Cast", "cells", to=TensorProto.INT64),
    )
    tokens = graph.add_node("Add", patch_embeddings, position_embeddings)
    return graph, add_layers(graph, tokens, checkpoint, calibration)


def build_encoder_model(checkpoint: Checkpoint, calibration: Calibration | None) -> bytes:
    """Return the ONNX model whose outputs are the arrays of `PatchTokens`."""
    graph, layers = build_encoder_graph(checkpoint, calibration)
    last_hidden = add_layer_norm(graph, layers[-1].tokens, checkpoint.read_affine("post_layernorm"))
    middle_hidden = graph.add_node("LpNormalization", layers[MIDDLE_LAYER_INDEX].tokens)
    # Apply the pooling head to each token separately, without its expensive residual MLP.
    value_weight = checkpoint.read_tensor("head.attention.in_proj_weight")[-HIDDEN_SIZE:].T
    value_bias = checkpoint.read_tensor("head.attention.in_proj_bias")[-HIDDEN_SIZE:]
    out_proj = checkpoint.read_affine("head.attention.out_proj")
    projection = Affine(value_weight @ out_proj.weight, value_bias @ out_proj.weight + out_proj.bias)
    embeddings = add_float_linear(graph, last_hidden, projection)
    return graph.serialize_model(["patches", "cells"], [last_hidden, embeddings, middle_hidden])


def build_pooling_model(checkpoint: Checkpoint) -> bytes:
    """Return the attention-pooling head. Inputs: `tokens` (tokens, dim) and `log_weights` (masks, tokens)."""
    in_proj_weight = checkpoint.read_tensor("head.attention.in_proj_weight")
    query, key, value = in_proj_weight.reshape(3, HEAD_COUNT, -1, HIDDEN_SIZE)
    query_bias, _, value_bias = checkpoint.read_tensor("head.attention.in_proj_bias").reshape(
        3, HEAD_COUNT, -1
    )
    # The query is constant, so the key projection reduces to one vector per attention head.
    probe = query @ checkpoint.read_tensor("head.probe").ravel() + query_bias
    key_vectors = np.einsum("hd,hdw->hw", probe, key) / probe.shape[1] ** 0.5
    out_proj, norm, fc1, fc2 = (
        checkpoint.read_affine(f"head.{name}")
        for name in ("attention.out_proj", "layernorm", "mlp.fc1", "mlp.fc2")
    )

    graph = GraphBuilder()
    logits = graph.add_node("MatMul", key_vectors[:, None], graph.add_node("Transpose", "tokens"))
    attention = graph.add_node("Softmax", graph.add_node("Add", logits, "log_weights"))
    heads = graph.add_node("MatMul", graph.add_node("MatMul", attention, "tokens"), value.transpose(0, 2, 1))
    concatenated = graph.add_node("Flatten", graph.add_node("Transpose", heads, perm=[1, 0, 2]))
    pooled = add_float_linear(graph, graph.add_node("Add", concatenated, value_bias.ravel()), out_proj)
    hidden = graph.add_node("FastGelu", add_float_linear(graph, add_layer_norm(graph, pooled, norm), fc1))
    embedding = graph.add_node("Add", pooled, add_float_linear(graph, hidden, fc2))
    return graph.serialize_model(["tokens", "log_weights"], [embedding])


def prepare_encoder_inputs(image: ImageArray, cells: NDArray[np.intp]) -> dict[str, FloatArray]:
    """Select the patches at the grid indices `cells` from an (IMAGE_SIZE, IMAGE_SIZE, 3) image."""
    patches = image.reshape(GRID_SIZE, PATCH_SIZE, GRID_SIZE, PATCH_SIZE, 3).swapaxes(1, 2)
    patches = patches.reshape(GRID_SIZE * GRID_SIZE, -1)
    return {"patches": patches[None, cells].astype(np.float32), "cells": cells.astype(np.float32)}


@dataclass(frozen=True)
class PatchTokens:
    cells: NDArray[np.intp]  # (tokens,): row-major grid indices
    last_hidden: FloatArray  # (tokens, dim): the output of the last layer
    embeddings: FloatArray  # (tokens, dim): in the joint image-text embedding space
    middle_hidden: FloatArray  # (tokens, dim): the output of the middle layer, as unit rows


class VisionEncoder:
    def __init__(self, backbone_directory: Path, threads: int) -> None:
        self._encoder = create_onnx_session(backbone_directory / ENCODER_FILE, threads)
        self._pooling = create_onnx_session(backbone_directory / POOLING_FILE, threads)

    def encode_patches(self, image: ImageArray, cells: NDArray[np.intp]) -> PatchTokens:
        outputs = self._encoder.run(None, prepare_encoder_inputs(image, cells))
        return PatchTokens(cells, *(output[0] for output in outputs))

    def pool_tokens(self, tokens: PatchTokens, weights: FloatArray) -> FloatArray:
        """Return one image embedding for each row of `weights` (masks, tokens)."""
        # Register tokens hold global information about the subject, so every mask attends to them.
        weights = np.where(np.isin(tokens.cells, REGISTER_CELLS), np.float32(1), weights)
        inputs = {"tokens": tokens.last_hidden, "log_weights": np.log(weights + 1e-6)}
        embeddings: FloatArray = self._pooling.run(None, inputs)[0]
        return embeddings
