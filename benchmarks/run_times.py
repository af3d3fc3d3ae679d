"""Time the backbone's 72 int8 matrix multiplications and the pose models on three runtimes, with two threads.

The multiplications take five sixths of a forward pass, and are the only part that all three runtimes accept
in the same form. OpenVINO is not a dependency: install it with `pip install --no-deps openvino`, which omits
its telemetry package.
"""

import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import click
import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as tflite
from numpy.typing import NDArray

from s2s_engine.backbone.checkpoint import HIDDEN_SIZE, LAYER_COUNT
from s2s_engine.backbone.encoder import quantize_weight
from s2s_engine.backbone.graph import GraphBuilder
from s2s_engine.people import pose
from s2s_engine.people.framing import PATCH_BUDGET
from s2s_engine.runtime import LiteModel, create_onnx_session
from s2s_engine.types import FloatArray
from webapp.core.paths import get_models_directory

THREAD_COUNT = 2
_ATTENTION_SHAPES = [(HIDDEN_SIZE, HIDDEN_SIZE)] * 4
_MLP_SHAPES = [(HIDDEN_SIZE, 4 * HIDDEN_SIZE), (4 * HIDDEN_SIZE, HIDDEN_SIZE)]
WEIGHT_SHAPES = (_ATTENTION_SHAPES + _MLP_SHAPES) * LAYER_COUNT

type QuantizedLayers = list[tuple[NDArray[np.int8], FloatArray]]  # (weight, per-column scale)


@click.command(help=__doc__)
def main() -> None:
    rng = np.random.default_rng(0)
    layers = [
        quantize_weight(rng.standard_normal(shape, np.float32) / shape[0] ** 0.5) for shape in WEIGHT_SHAPES
    ]
    tokens = rng.standard_normal((PATCH_BUDGET, HIDDEN_SIZE), np.float32)
    static_model = _build_static_onnx_model(layers)
    for name, model in ("dynamic", _build_dynamic_onnx_model(layers)), ("static", static_model):
        session = create_onnx_session(model, THREAD_COUNT)
        _time_inference(f"ONNX Runtime, {name}", partial(session.run, None, {"tokens": tokens}))
    _time_inference("OpenVINO, static", partial(_compile_openvino_model(static_model, tokens.shape), tokens))
    with TemporaryDirectory() as directory:
        path = Path(directory, "matmuls.tflite")
        path.write_bytes(_build_dynamic_tflite_model(layers))
        _time_inference("LiteRT, dynamic", partial(LiteModel(path, THREAD_COUNT).run, tokens))
    input_sizes = {
        pose.DETECTOR_FILE: pose.DETECTOR_INPUT_SIZE,
        pose.LANDMARKS_FILE: pose.LANDMARKS_INPUT_SIZE,
    }
    for name, size in input_sizes.items():
        path, image = get_models_directory() / name, rng.random((1, size, size, 3), np.float32)
        _time_inference(f"LiteRT, {name}", partial(LiteModel(path, THREAD_COUNT).run, image))
        _time_inference(f"OpenVINO, {name}", partial(_compile_openvino_model(path, image.shape), image))


def _time_inference(title: str, run_model: Callable[[], object]) -> None:
    click.echo(f"{title:<40}{1000 * median(timeit.repeat(run_model, number=1, repeat=21)):8.1f} ms")


def _build_dynamic_onnx_model(layers: QuantizedLayers) -> bytes:
    graph, tokens = GraphBuilder(), "tokens"
    for weight, scale in layers:
        tokens = graph.add_node("DynamicQuantizeMatMul", tokens, weight, scale)
    return graph.serialize_model(["tokens"], [tokens])


def _build_static_onnx_model(layers: QuantizedLayers) -> bytes:
    graph, tokens = GraphBuilder(), "tokens"
    activation_scale, zero_point = np.array(0.04, np.float32), np.array(128, np.uint8)
    for weight, scale in layers:
        quantized = graph.add_node("QuantizeLinear", tokens, activation_scale, zero_point)
        activations = graph.add_node("DequantizeLinear", quantized, activation_scale, zero_point)
        weights = graph.add_node("DequantizeLinear", weight, scale, np.zeros(len(scale), np.int8), axis=1)
        tokens = graph.add_node("MatMul", activations, weights)
    return graph.serialize_model(["tokens"], [tokens])


def _compile_openvino_model(source: bytes | Path, input_shape: tuple[int, ...]) -> Any:
    import openvino  # Imported here so that --help, which explains how to install it, works without it.

    core = openvino.Core()
    model = core.read_model(source)
    model.reshape(list(input_shape))
    return core.compile_model(
        model, "CPU", {"INFERENCE_NUM_THREADS": THREAD_COUNT, "ENABLE_HYPER_THREADING": True}
    )


def _build_dynamic_tflite_model(layers: QuantizedLayers) -> bytes:
    tensors, buffers, operators = [tflite.TensorT(shape=[PATCH_BUDGET, HIDDEN_SIZE])], [tflite.BufferT()], []
    for weight, scale in layers:
        quantization = tflite.QuantizationParametersT(scale=scale, zeroPoint=np.zeros(len(scale), np.int64))
        weight_index = len(tensors)
        tensors += [
            tflite.TensorT(
                shape=weight.T.shape,
                type=tflite.TensorType.INT8,
                buffer=len(buffers),
                quantization=quantization,
            ),
            tflite.TensorT(shape=[PATCH_BUDGET, len(scale)]),
        ]
        buffers.append(tflite.BufferT(data=weight.T.ravel().view(np.uint8)))
        operators.append(
            tflite.OperatorT(inputs=[weight_index - 1, weight_index, -1], outputs=[weight_index + 1])
        )
    opcode = tflite.BuiltinOperator.FULLY_CONNECTED
    model = tflite.ModelT(
        version=3,
        operatorCodes=[tflite.OperatorCodeT(deprecatedBuiltinCode=opcode, builtinCode=opcode, version=12)],
        subgraphs=[
            tflite.SubGraphT(tensors=tensors, inputs=[0], outputs=[len(tensors) - 1], operators=operators)
        ],
        buffers=buffers,
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


if __name__ == "__main__":
    main()
