"""A minimal builder of ONNX graphs."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# ONNX Runtime's contrib operators, in the com.microsoft domain.
CONTRIB_OPERATORS = {"DynamicQuantizeMatMul", "FastGelu", "MultiHeadAttention"}


class GraphBuilder:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add_node(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Append a node and return the name of its output. Array inputs become constants."""
        names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        output = f"{operator}_{len(self._nodes)}"
        domain = "com.microsoft" if operator in CONTRIB_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

    def add_split(self, tensor: str, count: int) -> list[str]:
        """Split `tensor` into `count` equal chunks along its last axis."""
        outputs = [f"Split_{len(self._nodes)}_{index}" for index in range(count)]
        self._nodes.append(helper.make_node("Split", [tensor], outputs, axis=-1, num_outputs=count))
        return outputs

    def serialize_model(self, inputs: list[str], outputs: list[str]) -> bytes:
        """Return the model, declaring `inputs` and `outputs` as float tensors of any shape."""
        input_infos, output_infos = (
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names]
            for names in (inputs, outputs)
        )
        graph = helper.make_graph(self._nodes, "street2shop", input_infos, output_infos, self._constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())

    def _add_constant(self, value: np.ndarray) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(value), name))
        return name
