"""Collects and stores the activation ranges for int8 quantisation."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from s2s_engine.backbone.checkpoint import GRID_SIZE, HIDDEN_SIZE, LAYER_COUNT, Checkpoint
from s2s_engine.backbone.encoder import Calibration, LayerOutputs
from s2s_engine.backbone.graph import GraphBuilder
from s2s_engine.backbone.vision import build_encoder_graph, prepare_encoder_inputs
from s2s_engine.runtime import create_onnx_session
from s2s_engine.types import FloatArray, ImageArray

CALIBRATION_PATH = Path(__file__).with_name("calibration.npz")
OUTLIER_NEURON_COUNT = 96

# The key in calibration.npz of each `Calibration` field.
_STORED_KEYS = {"minima": "lows", "maxima": "highs", "outlier_neurons": "loud_neurons"}


def load_calibration() -> Calibration:
    with np.load(CALIBRATION_PATH) as arrays:
        return Calibration(**{field: arrays[key] for field, key in _STORED_KEYS.items()})


def save_calibration(calibration: Calibration) -> None:
    arrays = {key: getattr(calibration, field) for field, key in _STORED_KEYS.items()}
    np.savez_compressed(CALIBRATION_PATH, **arrays)


def calibrate_vision_encoder(
    checkpoint: Checkpoint, images: Iterable[ImageArray], threads: int
) -> Calibration:
    """Run the float encoder on `images`, which should include both street and catalogue photos."""
    inputs = (prepare_encoder_inputs(image, np.arange(GRID_SIZE * GRID_SIZE)) for image in images)
    return collect_activation_ranges(*build_encoder_graph(checkpoint, None), inputs, threads)


def collect_activation_ranges(
    graph: GraphBuilder, layers: list[LayerOutputs], inputs: Iterable[dict[str, FloatArray]], threads: int
) -> Calibration:
    samples = list(inputs)
    output_names = [name for layer in layers for name in layer.normalized]
    output_names += [layer.hidden for layer in layers]
    session = create_onnx_session(graph.serialize_model(list(samples[0]), output_names), threads)
    minima, maxima, peak_activations = [], [], []
    for sample in samples:
        outputs = session.run(None, sample)
        normalized = np.concatenate(outputs[:-LAYER_COUNT]).reshape(LAYER_COUNT, 2, -1, HIDDEN_SIZE)
        minima.append(normalized.min(axis=2))
        maxima.append(normalized.max(axis=2))
        peak_activations.append(np.concatenate(outputs[-LAYER_COUNT:]).max(axis=1))
    ranked_neurons = np.argsort(-np.sqrt(np.square(peak_activations).mean(axis=0)), axis=1)
    return Calibration(
        np.mean(minima, axis=0), np.mean(maxima, axis=0), ranked_neurons[:, :OUTLIER_NEURON_COUNT]
    )
