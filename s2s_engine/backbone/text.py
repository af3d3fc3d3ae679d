"""The int8 text encoder. It embeds the zero-shot prompts at installation, and text queries at run time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

from s2s_engine.arrays import l2_normalize
from s2s_engine.backbone.calibration import collect_activation_ranges
from s2s_engine.backbone.checkpoint import SEQUENCE_LENGTH, TOKENIZER_FILE, Checkpoint
from s2s_engine.backbone.encoder import add_float_linear, add_layer_norm, add_layers
from s2s_engine.backbone.graph import GraphBuilder
from s2s_engine.runtime import create_onnx_session
from s2s_engine.types import FloatArray

TEXT_ENCODER_FILE = "text.onnx"
TOKEN_EMBEDDINGS_FILE = "word_vectors.npy"
_INPUT_NAME = "words"


class TextTokenizer:
    """Tokenises text and looks up the token embeddings, which are the text encoder's input."""

    def __init__(self, models_directory: Path) -> None:
        self._tokenizer = SentencePieceProcessor(model_file=str(models_directory / TOKENIZER_FILE))
        # The table is two thirds of the encoder's weights. Memory-mapped, only accessed rows use memory.
        self._token_embeddings = np.load(models_directory / TOKEN_EMBEDDINGS_FILE, mmap_mode="r")

    def prepare_inputs(self, text: str) -> dict[str, FloatArray]:
        # The encoder was trained on lower-case text padded to a fixed length, and pools the last position.
        token_ids = [*self._tokenizer.encode(text.lower())[: SEQUENCE_LENGTH - 1], self._tokenizer.eos_id()]
        token_ids += [self._tokenizer.pad_id()] * (SEQUENCE_LENGTH - len(token_ids))
        return {_INPUT_NAME: self._token_embeddings[token_ids][None].astype(np.float32)}


class TextEncoder:
    def __init__(self, models_directory: Path, threads: int) -> None:
        self._tokenizer = TextTokenizer(models_directory)
        self._session = create_onnx_session(models_directory / TEXT_ENCODER_FILE, threads)

    def embed_text(self, text: str) -> FloatArray:
        """Return a unit vector (HIDDEN_SIZE,) in the joint image-text embedding space."""
        return l2_normalize(self._session.run(None, self._tokenizer.prepare_inputs(text))[0][0, 0])


def load_token_embeddings(checkpoint: Checkpoint) -> NDArray[np.float16]:
    return checkpoint.read_float16_matrix("embeddings.token_embedding.weight")


def build_text_model(
    checkpoint: Checkpoint, tokenizer: TextTokenizer, calibration_texts: Sequence[str], threads: int
) -> bytes:
    """Return the int8 ONNX model, calibrated by running the float model on `calibration_texts`."""

    def create_input_graph() -> tuple[GraphBuilder, str]:
        graph = GraphBuilder()
        position_embeddings = checkpoint.read_tensor("embeddings.position_embedding.weight")
        return graph, graph.add_node("Add", _INPUT_NAME, position_embeddings)

    graph, tokens = create_input_graph()
    calibration = collect_activation_ranges(
        graph,
        add_layers(graph, tokens, checkpoint),
        map(tokenizer.prepare_inputs, calibration_texts),
        threads,
    )
    graph, tokens = create_input_graph()
    layers = add_layers(graph, tokens, checkpoint, calibration)
    last_token = graph.add_node("Gather", layers[-1].tokens, np.array([-1]), axis=1)
    normalized = add_layer_norm(graph, last_token, checkpoint.read_affine("final_layer_norm"))
    embedding = add_float_linear(graph, normalized, checkpoint.read_affine("head"))
    return graph.serialize_model([_INPUT_NAME], [embedding])
