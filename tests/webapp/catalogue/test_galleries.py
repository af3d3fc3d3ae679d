"""The merchant's text, or else the majority of a gallery, decides a product's region."""

import pytest

from s2s_engine.attributes import name_attributes
from tests.support.factories import (
    SAMPLE_PHOTOS,
    import_and_index,
    make_product_record,
    process_pending_photos,
)
from webapp.catalogue.attributes import ProductText, build_constraints
from webapp.catalogue.corrections import save_correction
from webapp.catalogue.photo_queue import queue_photos

pytestmark = pytest.mark.usefixtures("extractor")


def import_gallery(shop, *photo_names, external_id="p", **fields):
    import_and_index(shop, [make_product_record(external_id, *map(SAMPLE_PHOTOS.get, photo_names), **fields)])


def get_regions(shop):
    return list(shop.garments.order_by("photo").values_list("region", flat=True))


@pytest.mark.parametrize(
    ("photo_names", "expected_region"),
    [(("u1", "l1", "l3"), "lower"), (("l1", "u1"), "lower"), (("u1", "l1"), "upper")],
)
def test_majority_and_then_first_photo_decides_the_region(shop, photo_names, expected_region):
    import_gallery(shop, *photo_names)

    assert get_regions(shop) == [expected_region] * len(photo_names)


def test_photo_shared_by_a_top_and_trousers_keeps_its_region(shop):
    import_gallery(shop, "u1", external_id="top")
    import_gallery(shop, "l1", "l3", "u1")

    assert get_regions(shop) == ["upper", "lower", "lower"]


def test_correction_overrides_the_majority(shop):
    import_gallery(shop, "l1", "l3", "u1")
    save_correction(shop.photos.latest("pk"), region="upper")
    queue_photos(shop.photos.all())

    process_pending_photos()

    assert get_regions(shop) == ["lower", "lower", "upper"]


def test_text_decides_for_a_photo_that_was_stored_without_a_declared_region(shop):
    import_gallery(shop, "l3")
    shop.products.update(category="button-ups")
    queue_photos(shop.photos.all())

    process_pending_photos()

    assert get_regions(shop) == ["upper"]


def test_title_decides_the_garment_type_also_after_a_change(shop):
    for title, expected_type in ("Denim skirt", "skirt"), ("Shorts", "shorts"):
        import_gallery(shop, "l1", title=title)

        assert name_attributes(shop.garments.get().attributes)["lower_kind"].value == expected_type


@pytest.mark.parametrize(
    ("title", "category", "tags", "expected_types"),
    [
        ("Tommy Jeans denim skirt", "", [], {"skirt"}),
        ("Skirt", "Jeans", [], {"skirt"}),
        ("Slim pants", "Jeans", [], {"jeans"}),
        ("Skirt", "", ["type: shorts"], {"shorts"}),
        ("The Margot", "Skirts", [], {"skirt"}),
        ("Hot pants", "", [], {"shorts"}),
        ("Skirt and shorts", "", [], None),
        ("Kurze Hose", "", [], None),
    ],
)
def test_garment_type_from_title_category_and_tags(title, category, tags, expected_types):
    constraints = build_constraints([ProductText("p", title, tags, category, colours=[])], {})

    assert constraints.get("lower_kind") == expected_types
