import numpy as np
import pytest
from numpy.linalg import norm
from skimage.color import rgb2lab
from skimage.data import astronaut

from s2s_engine.description.block_features import (
    BLOCK_COUNT,
    BLOCK_FEATURE_SIZE,
    BLOCK_FEATURE_SLICES,
    compute_block_features,
)
from s2s_engine.photos import encode_jpeg, read_photo

FULL_MASK = np.ones((32, 32), np.float32)
EMPTY_MASK = np.zeros((32, 32), np.float32)
ROWS, COLUMNS = np.indices((32, 32))
NAVY, RED, WHITE = (25, 35, 80), (200, 30, 40), (245, 245, 245)


def make_solid_patch(colour):
    return np.full((32, 32, 3), colour, np.uint8)


def make_patterned_patch(mask, foreground=NAVY, background=WHITE):
    return np.where(mask[..., None], make_solid_patch(foreground), make_solid_patch(background))


def describe_patch(patch, garment_mask=FULL_MASK, skin_mask=EMPTY_MASK):
    blocks = compute_block_features(
        patch[None], garment_mask[None].astype(np.float32), skin_mask[None].astype(np.float32)
    )[0]
    return {name: blocks[:, columns] for name, columns in BLOCK_FEATURE_SLICES.items()}


def compute_distance(feature, first, second):
    return norm(describe_patch(first)[feature] - describe_patch(second)[feature], axis=1).mean()


def test_feature_slices_partition_the_block_vector():
    assert list(BLOCK_FEATURE_SLICES) == ["hog", "lbp", "colour_moments", "colour_histogram", "skin"]
    columns = range(BLOCK_FEATURE_SIZE)
    assert [column for feature in BLOCK_FEATURE_SLICES.values() for column in columns[feature]] == list(
        columns
    )


def test_batched_features_match_single_part_features_and_have_similar_norms():
    patches = astronaut()[::4, ::4].reshape(4, 32, 4, 32, 3).swapaxes(1, 2).reshape(16, 32, 32, 3)
    garment_mask, skin_mask = np.random.default_rng(0).random((2, 16, 32, 32), np.float32)
    batched = compute_block_features(patches, garment_mask, skin_mask)
    assert (batched.shape, batched.dtype) == ((16, BLOCK_COUNT, BLOCK_FEATURE_SIZE), np.float32)
    individual = [
        compute_block_features(patches[[part]], garment_mask[[part]], skin_mask[[part]])[0]
        for part in range(16)
    ]
    np.testing.assert_allclose(batched, individual, atol=1e-3)
    for columns in BLOCK_FEATURE_SLICES.values():
        assert 0.6 < np.median(norm(batched[..., columns], axis=2)) < 1.2


def test_empty_batch_returns_empty_array():
    empty_masks = np.zeros((0, 32, 32), np.float32)
    assert compute_block_features(np.zeros((0, 32, 32, 3), np.uint8), empty_masks, empty_masks).shape == (
        0,
        4,
        BLOCK_FEATURE_SIZE,
    )


def test_blocks_are_row_major_and_zero_without_garment_pixels():
    features = describe_patch(make_patterned_patch(ROWS % 4 < 2), garment_mask=(ROWS < 16) & (COLUMNS >= 16))
    for name in ("hog", "lbp", "colour_moments", "colour_histogram"):
        assert features[name].any(axis=1).tolist() == [False, True, False, False]


def test_block_with_few_garment_pixels_is_attenuated():
    features = describe_patch(make_solid_patch(RED), garment_mask=(ROWS == 3) & (COLUMNS == 3))
    assert 0 < norm(features["colour_histogram"]) < 0.2
    assert 0 < norm(features["colour_moments"]) < 0.3


def test_background_pixels_do_not_affect_features():
    clutter = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    on_clutter = describe_patch(
        np.where((COLUMNS < 25)[..., None], make_solid_patch(RED), clutter), garment_mask=COLUMNS < 24
    )
    for name, expected in describe_patch(make_solid_patch(RED)).items():
        np.testing.assert_allclose(on_clutter[name], expected, atol=1e-4)


@pytest.mark.parametrize("colour", [NAVY, RED, WHITE, (20, 20, 20), (128, 128, 128)])
def test_noise_and_shading_produce_weak_texture_features(colour):
    fabric = (
        make_solid_patch(colour) + np.random.default_rng(0).normal(0, 3, (32, 32, 3)) - ROWS[..., None] / 2
    )
    features = describe_patch(read_photo(encode_jpeg(fabric.clip(0, 255).astype(np.uint8), 32)))
    assert norm(features["hog"], axis=1).max() < 0.15
    assert norm(features["lbp"], axis=1).max() < 0.25


def test_hog_depends_on_stripe_orientation_but_not_colour():
    horizontal_stripes = make_patterned_patch(ROWS % 8 < 4)
    assert compute_distance(
        "hog", horizontal_stripes, make_patterned_patch(COLUMNS % 8 < 4)
    ) == pytest.approx(2**0.5)
    assert compute_distance("hog", horizontal_stripes, make_patterned_patch((ROWS + COLUMNS) % 8 < 4)) > 1
    assert (
        compute_distance(
            "hog", horizontal_stripes, make_patterned_patch(ROWS % 8 < 4, foreground=WHITE, background=RED)
        )
        < 0.01
    )


def test_lbp_separates_dots_from_stripes_and_is_rotation_invariant():
    horizontal_stripes = make_patterned_patch(ROWS % 4 == 1)
    assert compute_distance("lbp", horizontal_stripes, make_patterned_patch(COLUMNS % 4 == 1)) < 0.01
    assert (
        compute_distance(
            "lbp", horizontal_stripes, make_patterned_patch((ROWS % 4 == 1) & (COLUMNS % 4 == 1))
        )
        > 0.5
    )


def test_colour_moments_match_cielab_reference():
    patch = make_patterned_patch(ROWS % 4 == 0, foreground=RED)
    lab = rgb2lab(patch[:16, :16]).reshape(-1, 3) - (50, 0, 0)
    skew = np.cbrt(((lab - lab.mean(axis=0)) ** 3).mean(axis=0))
    expected = np.concatenate([lab.mean(axis=0), lab.std(axis=0), skew / 2]) / 50
    np.testing.assert_allclose(describe_patch(patch)["colour_moments"][0], expected, atol=0.02)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (NAVY, (20, 20, 20)),
        ((20, 20, 20), (70, 70, 70)),
        (WHITE, (180, 180, 180)),
        (WHITE, (225, 205, 170)),
        (RED, (245, 170, 190)),
        (RED, (240, 140, 30)),
        (NAVY, (150, 190, 230)),
    ],
    ids=["navy black", "black charcoal", "white grey", "white beige", "red pink", "red orange", "navy sky"],
)
def test_colour_histogram_separates_named_colours(first, second):
    assert compute_distance("colour_histogram", make_solid_patch(first), make_solid_patch(second)) > 0.9


def test_colour_histogram_is_unit_length_and_continuous():
    rng = np.random.default_rng(0)
    for colour in rng.integers(0, 250, (100, 3)):
        assert norm(describe_patch(make_solid_patch(colour))["colour_histogram"], axis=1) == pytest.approx(
            1, abs=1e-4
        )
        assert (
            compute_distance(
                "colour_histogram", make_solid_patch(colour), make_solid_patch(colour + rng.integers(0, 3, 3))
            )
            < 0.45
        )


def test_skin_feature_locates_sleeve_end():
    skin_features = describe_patch(make_solid_patch(RED), garment_mask=ROWS < 8, skin_mask=ROWS >= 8)["skin"]
    np.testing.assert_allclose(skin_features**2, [[0, 0.5], [0, 0.5], [0.5, 0.5], [0.5, 0.5]], atol=1e-6)
