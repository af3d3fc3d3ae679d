"""The holdout splits must never change, or stored models would be validated on their training data."""

import numpy as np

from s2s_engine.learning.validation import (
    get_holdout_shopper_mask,
    is_holdout_external_id,
    is_holdout_photo,
    is_holdout_product,
)
from s2s_engine.types import Features


def test_product_split_is_stable():
    assert list(filter(is_holdout_product, range(1, 16))) == [5, 10, 15]


def test_shopper_split_is_stable():
    shopper_ids = np.arange(-15, 25)
    assert shopper_ids[get_holdout_shopper_mask(shopper_ids)].tolist() == [-10, 0, 10, 20]


def test_external_id_split_is_stable():
    assert [index for index in range(20) if is_holdout_external_id(f"sku-{index}")] == [1, 4, 7, 10]


def test_photo_split_is_stable():
    photos = [Features(np.full(4, index / 7, np.float32), None, None) for index in range(20)]
    assert [index for index, photo in enumerate(photos) if is_holdout_photo(photo)] == [1, 2, 5, 6, 15]
