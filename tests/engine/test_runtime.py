"""Tests of the ONNX Runtime settings. The dequantised graph for GPUs is run on the CPU."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from s2s_engine import runtime
from s2s_engine.backbone.encoder import quantize_weight
from s2s_engine.backbone.graph import GraphBuilder
from s2s_engine.runtime import dequantize_model
from s2s_engine.version import ENCODER_FILE, POOLING_FILE


def test_telemetry_is_disabled_before_onnxruntime_is_imported():
    script = (
        "import os, sys, s2s_engine; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2], env={})
    assert output.split() == [b"1", b"False"]


def test_dequantized_model_matches_int8_model_without_activation_rounding():
    rng = np.random.default_rng(0)
    tokens, float_weight, bias = (
        rng.normal(size=size).astype(np.float32) for size in ((1, 5, 64), (64, 8), 8)
    )
    weight, scale = quantize_weight(float_weight)
    graph = GraphBuilder()
    model = graph.serialize_model(
        ["in"], [graph.add_node("DynamicQuantizeMatMul", "in", weight, scale, "", bias)]
    )
    rounded, exact = (
        runtime.create_onnx_session(variant, 1).run(None, {"in": tokens})[0]
        for variant in (model, dequantize_model(model))
    )
    assert exact == pytest.approx(tokens @ (weight * scale) + bias, abs=1e-4)
    assert exact == pytest.approx(rounded, abs=0.3)


def test_dequantized_encoder_has_no_int8_weights(models_directory):
    graph = onnx.load_from_string(dequantize_model(models_directory / ENCODER_FILE)).graph
    assert onnx.TensorProto.INT8 not in {constant.data_type for constant in graph.initializer}


def test_check_provider_rejects_unavailable_provider(models_directory, monkeypatch):
    monkeypatch.setattr(runtime, "PROVIDER", "AbacusExecutionProvider")
    with pytest.raises(ValueError, match=r"is AbacusExecutionProvider, but .* only .*CPUExecutionProvider"):
        runtime.check_provider(models_directory / POOLING_FILE)
