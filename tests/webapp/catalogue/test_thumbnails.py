"""Where an auxiliary photo's thumbnail is blurred when the detector finds no face."""

from dataclasses import replace

import numpy as np
import pytest

from s2s_engine.parsing.parts import locate_parts
from s2s_engine.people.skeleton import Skeleton
from s2s_engine.photos import read_photo
from s2s_engine.types import Garment
from tests.support.search_helpers import create_photos
from tests.support.synthetic_descriptors import make_descriptors
from tests.support.synthetic_features import make_features
from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.catalogue.models import Photo, Role
from webapp.catalogue.thumbnails import read_thumbnail, save_thumbnail

SIZE = 200
STRIPES = np.tile((np.arange(SIZE) // 2 % 2 * 255).astype(np.uint8)[:, None, None], (1, SIZE, 3))
FACE_ROW, LEFT, RIGHT = 68, 50, 150


def make_garment(centre_x, close_up):
    """Return a worn garment whose landmarks imply a face at (`centre_x`, FACE_ROW)."""
    joints = [np.array([[centre_x - 18, y], [centre_x + 18, y]]) for y in (90, 120, 150, 146, 190, 230)]
    box = (centre_x - 30) / SIZE, 0.4, (centre_x + 30) / SIZE, 0.8
    features = replace(make_features(0), descriptors=make_descriptors(0, box, close_up))
    return Garment("upper", box, features, locate_parts("upper", Skeleton(*joints), 1) / SIZE, is_worn=True)


def create_exemplar(shop, close_up=0):
    garment = make_garment(100, close_up)
    create_photos(shop, {0: garment.features}, is_worn=True, role="auxiliary")
    shop.garments.update(box=garment.box, part_corners=garment.part_corners)


def find_blurred_columns(shop, garment, role=Role.AUXILIARY):
    photo = Photo(shop=shop, role=role, digest="ab")
    save_thumbnail(photo, STRIPES, [garment], get_or_create_active_feature_version(shop.pk).id)
    rows = read_photo(read_thumbnail(photo))[FACE_ROW - 6 : FACE_ROW + 6]
    return [column for column in (LEFT, 100, RIGHT) if rows[:, column].std() < 20]


@pytest.fixture
def misplaced_garment(models_directory):
    """A garment without a pose at RIGHT, whose estimated landmarks are at LEFT."""
    return replace(make_garment(RIGHT, close_up=1), part_corners=make_garment(LEFT, 1).part_corners)


def test_face_is_transferred_from_an_exemplar(shop, misplaced_garment):
    create_exemplar(shop)

    assert find_blurred_columns(shop, misplaced_garment) == [RIGHT]


def test_photos_without_a_pose_and_of_other_shops_are_not_exemplars(shop, other_shop, misplaced_garment):
    create_exemplar(shop, close_up=1)
    create_exemplar(other_shop)

    assert find_blurred_columns(shop, misplaced_garment) == [LEFT]


def test_detected_pose_takes_precedence_over_exemplars(shop, misplaced_garment):
    create_exemplar(shop)
    garment = replace(misplaced_garment, features=make_garment(RIGHT, close_up=0).features)

    assert find_blurred_columns(shop, garment) == [LEFT]


def test_flat_lay_and_catalogue_photo_are_not_blurred(shop, misplaced_garment):
    assert find_blurred_columns(shop, replace(misplaced_garment, is_worn=False)) == []
    assert find_blurred_columns(shop, misplaced_garment, Role.CATALOGUE) == []
