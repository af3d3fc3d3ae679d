from dataclasses import replace

import numpy as np
import pytest

from s2s_engine.arrays import l2_normalize
from s2s_engine.attributes import VALUE_COUNT
from s2s_engine.layout import FEATURE_SLICES, PART_SLICES
from s2s_engine.learning.transfer.model import Transfer
from s2s_engine.learning.transfer.training import fit_region_transfer, train_transfer
from s2s_engine.learning.validation import InsufficientDataError
from s2s_engine.parsing.parts import PART_GROUPS
from s2s_engine.types import Features


def make_garments(count, seed, is_street):
    """Sample garments from eight clusters. Street garments have one shared offset in their block features."""
    cluster_rng, noise_rng = np.random.default_rng(0), np.random.default_rng(seed)
    block_dim = PART_SLICES["backbone"].start
    cluster_embeddings = cluster_rng.normal(size=(8, 96))
    cluster_parts = cluster_rng.normal(size=(8, 20, block_dim + 16))
    domain_offset = cluster_rng.normal(size=block_dim + 16) * (np.arange(block_dim + 16) < block_dim)
    garments = []
    for cluster in np.arange(count) % 8:
        attributes = np.eye(VALUE_COUNT)[cluster]
        feature_vector = np.zeros(FEATURE_SLICES["backbone"].start + 96)
        feature_vector[FEATURE_SLICES["attributes"]] = attributes
        embedding_noise = (3 if is_street else 0.5) * noise_rng.normal(size=96)
        feature_vector[FEATURE_SLICES["backbone"]] = l2_normalize(
            cluster_embeddings[cluster] + embedding_noise
        )
        part_noise = 0.2 * noise_rng.normal(size=cluster_parts.shape[1:])
        parts = l2_normalize(cluster_parts[cluster] + part_noise + 0.6 * is_street * domain_offset)
        garments.append(Features(feature_vector, attributes, parts).to_float32())
    return garments


@pytest.fixture(scope="module")
def transfer():
    products, photos = make_garments(40, 1, is_street=False), make_garments(64, 2, is_street=True)
    return Transfer({"upper": fit_region_transfer(products, photos)})


def test_transfer_increases_part_similarity_to_products(transfer):
    queries, products = make_garments(8, 3, is_street=True), make_garments(8, 4, is_street=False)
    for query, product in zip(queries, products, strict=True):
        transferred_parts = l2_normalize(transfer.map_to_shop_domain("upper", query).parts)
        original_similarity = np.vecdot(query.parts, product.parts).mean()
        assert np.vecdot(transferred_parts, product.parts).mean() > original_similarity + 0.03


def test_transfer_down_weights_occluded_part(transfer):
    (query,) = make_garments(1, 3, is_street=True)
    occluded_row = PART_GROUPS["upper"]["waist"][0]
    query.parts[occluded_row, PART_SLICES["top_left"]] = np.random.default_rng(5).normal(size=56) / 8
    query.parts[occluded_row] = l2_normalize(query.parts[occluded_row])
    part_weights = np.linalg.norm(transfer.map_to_shop_domain("upper", query).parts, axis=1)

    assert part_weights[occluded_row] < 0.8 * np.delete(part_weights, occluded_row).min()


def test_deserialized_transfer_is_equivalent_and_ignores_other_regions_and_missing_parts(transfer):
    (query,) = make_garments(1, 3, is_street=True)
    query.parts[3] = 0
    loaded_transfer = Transfer.from_bytes(transfer.to_bytes())
    transferred = loaded_transfer.map_to_shop_domain("upper", query)

    np.testing.assert_array_equal(transferred.parts, transfer.map_to_shop_domain("upper", query).parts)
    assert not transferred.parts[3].any()
    assert loaded_transfer.map_to_shop_domain("lower", query) is query


def test_transfer_is_accepted_only_if_holdout_score_does_not_decrease(monkeypatch):
    products = {"upper": make_garments(96, 1, is_street=False)}
    # Without part features, ranking depends on the noisy embedding, which the transfer can improve.
    photos = {
        "upper": [replace(photo, parts=0 * photo.parts) for photo in make_garments(160, 2, is_street=True)]
    }
    progress_values = []
    result = train_transfer(products, photos, None, progress_values.append)
    assert result.is_accepted and result.score > result.baseline_score
    assert progress_values == sorted(progress_values) and progress_values[-1] == 1

    region_transfer = result.model.regions["upper"]
    corrupted = replace(region_transfer, shop_embeddings=-4 * region_transfer.shop_embeddings)
    monkeypatch.setattr("s2s_engine.learning.transfer.training.fit_region_transfer", lambda *_: corrupted)
    worse_result = train_transfer(products, photos, result.model, progress_values.append)
    assert worse_result.baseline_score == result.score and not worse_result.is_accepted


def test_insufficient_data_error_states_minimum_photo_count():
    products, photos = make_garments(40, 1, is_street=False), make_garments(5, 2, is_street=True)
    with pytest.raises(InsufficientDataError, match="20 auxiliary photos"):
        train_transfer({"upper": products}, {"upper": photos}, None, lambda fraction: None)
