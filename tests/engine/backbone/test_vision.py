import numpy as np
import pytest
import skimage.data
from scipy.special import softmax

from s2s_engine.arrays import l2_normalize, resize_image
from s2s_engine.backbone.checkpoint import GRID_SIZE, IMAGE_SIZE, REGISTER_CELLS
from s2s_engine.backbone.encoder import quantize_weight
from s2s_engine.backbone.vision import VisionEncoder
from s2s_engine.installation import load_vision_checkpoint
from tests.support.synthetic_images import draw_garment


@pytest.fixture(scope="module")
def encoder(models_directory):
    return VisionEncoder(models_directory, threads=2)


@pytest.fixture(scope="module")
def embed_with_reference(models_directory):
    """A NumPy reference implementation of SigLIP 2, which shares only its weights with the ONNX graphs."""
    read_tensor = load_vision_checkpoint().read_tensor

    def apply_linear(x, name):
        return x @ read_tensor(f"{name}.weight").T + read_tensor(f"{name}.bias")

    def apply_layer_norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return x * read_tensor(f"{name}.weight") + read_tensor(f"{name}.bias")

    def apply_mlp(x, name):
        x = apply_linear(x, f"{name}.fc1")
        return apply_linear(x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x))) / 2, f"{name}.fc2")

    def apply_attention(*query_key_value):
        query, key, value = (x.reshape(len(x), 12, 64).swapaxes(0, 1) for x in query_key_value)
        return (softmax(query @ key.mT / 8, axis=-1) @ value).swapaxes(0, 1).reshape(-1, 768)

    def embed_image(image, cells):
        patches = (image.astype(np.float32) / 127.5 - 1).reshape(14, 16, 14, 16, 3).transpose(0, 2, 4, 1, 3)
        x = patches.reshape(196, -1) @ read_tensor("embeddings.patch_embedding.weight").reshape(768, -1).T
        x = (
            x
            + read_tensor("embeddings.patch_embedding.bias")
            + read_tensor("embeddings.position_embedding.weight")
        )[cells]
        for layer in (f"encoder.layers.{index}" for index in range(12)):
            normalized = apply_layer_norm(x, f"{layer}.layer_norm1")
            attended = apply_attention(
                *(apply_linear(normalized, f"{layer}.self_attn.{name}_proj") for name in "qkv")
            )
            x = x + apply_linear(attended, f"{layer}.self_attn.out_proj")
            x = x + apply_mlp(apply_layer_norm(x, f"{layer}.layer_norm2"), f"{layer}.mlp")
        x = apply_layer_norm(x, "post_layernorm")
        projections = zip(
            (read_tensor("head.probe")[0], x, x),
            read_tensor("head.attention.in_proj_weight").reshape(3, 768, 768),
            read_tensor("head.attention.in_proj_bias").reshape(3, 768),
            strict=True,
        )
        x = apply_linear(
            apply_attention(*(tokens @ weight.T + bias for tokens, weight, bias in projections)),
            "head.attention.out_proj",
        )
        return l2_normalize(x + apply_mlp(apply_layer_norm(x, "head.layernorm"), "head.mlp"))[0]

    return embed_image


def compute_embedding(encoder, image, cells):
    return l2_normalize(
        encoder.pool_tokens(encoder.encode_patches(image, cells), np.ones((1, len(cells)), np.float32))
    )[0]


def compute_reference_cosines(photos, extractor, encoder, embed_with_reference):
    frames = [extractor.parse_outfits(photo, 1)[0].subject.frame for photo in photos]
    return [
        compute_embedding(encoder, frame.image, frame.cells) @ embed_with_reference(frame.image, frame.cells)
        for frame in frames
    ]


def test_int8_encoder_matches_float_reference_on_sample_images(extractor, encoder, embed_with_reference):
    photos = [
        skimage.data.astronaut(),
        draw_garment("dress", "white"),
        draw_garment("trousers", "navy", "striped"),
    ]
    assert min(compute_reference_cosines(photos, extractor, encoder, embed_with_reference)) > 0.98


@pytest.mark.parametrize("subdirectory", ["auxiliary", "mixed", "street"])
def test_int8_encoder_matches_float_reference_on_real_photos(
    subdirectory, load_real_photos, extractor, encoder, embed_with_reference
):
    cosines = compute_reference_cosines(
        load_real_photos(subdirectory, 4), extractor, encoder, embed_with_reference
    )
    assert min(cosines) > 0.97
    assert np.mean(cosines) > 0.99


def test_dropping_background_patches_requires_register_cells(encoder):
    image = resize_image(draw_garment("dress", "red"), IMAGE_SIZE, IMAGE_SIZE)
    all_cells = np.arange(GRID_SIZE * GRID_SIZE)
    central_cells = all_cells[(all_cells % GRID_SIZE > 1) & (all_cells % GRID_SIZE < GRID_SIZE - 2)]
    full_embedding = compute_embedding(encoder, image, all_cells)

    assert (
        compute_embedding(encoder, image, np.union1d(central_cells, REGISTER_CELLS)) @ full_embedding > 0.93
    )
    assert compute_embedding(encoder, image, central_cells) @ full_embedding < 0.85


@pytest.mark.parametrize("seed", range(5))
def test_adjacent_quantized_weights_cannot_overflow_int16(seed):
    weight = np.random.default_rng(seed).standard_t(3, (64, 32)).astype(np.float32)
    quantized, scale = quantize_weight(weight)

    assert np.abs(quantized[0::2].astype(int) + quantized[1::2]).max() * 255 <= np.iinfo(np.int16).max
    assert (np.abs(quantized * scale - weight) <= 0.501 * scale).all()
