"""ONNX Runtime and LiteRT sessions, with all of their thread settings."""

import os
from pathlib import Path

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from s2s_engine.types import FloatArray

CPU_PROVIDER = "CPUExecutionProvider"
PROVIDER = os.environ.get("S2S_ONNX_PROVIDER") or CPU_PROVIDER


def create_onnx_session(model: Path | bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Threads may spin between operators, but must release their cores when a run ends.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if PROVIDER == CPU_PROVIDER:
        return onnxruntime.InferenceSession(model, options, providers=[CPU_PROVIDER])
    return onnxruntime.InferenceSession(
        dequantize_model(model), options, providers=[PROVIDER, CPU_PROVIDER], enable_fallback=False
    )


def check_provider(model_path: Path) -> None:
    """Raise ValueError if `PROVIDER` cannot load the model. ONNX Runtime would only warn and use the CPU."""
    if PROVIDER == CPU_PROVIDER:
        return
    if PROVIDER not in (available := onnxruntime.get_available_providers()):
        raise ValueError(
            f"S2S_ONNX_PROVIDER is {PROVIDER}, but this ONNX Runtime provides only {', '.join(available)}."
        )
    if PROVIDER not in create_onnx_session(model_path, 1).get_providers():
        raise ValueError(
            f"S2S_ONNX_PROVIDER is {PROVIDER}, which failed to initialise. "
            "Check that its driver and libraries are installed."
        )


def dequantize_model(model: Path | bytes) -> bytes:
    """Replace int8 matrix products with float ones. Only the rounding of activations changes.

    DynamicQuantizeMatMul has no CUDA kernel, so every such node would copy its input back to the CPU.
    """
    import onnx  # Not needed by the CPU provider.
    from onnx import helper, numpy_helper

    proto = onnx.load(model) if isinstance(model, Path) else onnx.load_from_string(model)
    constants = {constant.name: constant for constant in proto.graph.initializer}
    nodes = []
    for node in proto.graph.node:
        match node.op_type, list(node.input):
            case "DynamicQuantizeMatMul", [tokens, weight, scale, "", bias]:
                matrix = numpy_helper.to_array(constants[weight]) * numpy_helper.to_array(constants[scale])
                constants[weight].CopyFrom(numpy_helper.from_array(matrix, weight))
                proto.graph.initializer.remove(constants[scale])
                product = f"{node.output[0]}_product"
                nodes.append(helper.make_node("MatMul", [tokens, weight], [product]))
                nodes.append(helper.make_node("Add", [product, bias], node.output))
            case _:
                nodes.append(node)
    proto.graph.ClearField("node")
    proto.graph.node.extend(nodes)
    return bytes(proto.SerializeToString())


class LiteModel:
    """A LiteRT model with one input. Not thread-safe."""

    def __init__(self, path: Path, threads: int) -> None:
        self._interpreter = Interpreter(model_path=str(path), num_threads=threads)
        self._interpreter.allocate_tensors()
        self._input_index = self._interpreter.get_input_details()[0]["index"]
        self._output_indices = [output["index"] for output in self._interpreter.get_output_details()]

    def run(self, batch: NDArray[np.floating]) -> list[FloatArray]:
        self._interpreter.set_tensor(self._input_index, np.asarray(batch, np.float32))
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index) for index in self._output_indices]
