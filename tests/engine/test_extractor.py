import numpy as np
import pytest
import skimage.data

from s2s_engine.arrays import resize_image
from s2s_engine.attributes import ATTRIBUTES, name_attributes
from s2s_engine.layout import FEATURE_SLICES, PART_BLOCK_SLICE
from s2s_engine.parsing.parts import PART_GROUPS, PART_NAMES
from s2s_engine.people.framing import frame_subject
from s2s_engine.people.subjects import Subject
from tests.support.synthetic_images import GARMENT_SHAPES, draw_garment, draw_landscape

ASTRONAUT = skimage.data.astronaut()


def get_attribute_values(garment):
    return {
        name: prediction.value for name, prediction in name_attributes(garment.features.attributes).items()
    }


def compute_similarity(first, second):
    return (
        first.features.feature_vector[FEATURE_SLICES["backbone"]]
        @ second.features.feature_vector[FEATURE_SLICES["backbone"]]
    )


def test_attribute_and_part_counts_match_the_paper():
    assert len(ATTRIBUTES) == 15
    assert {region: len(set(parts)) for region, parts in PART_NAMES.items()} == {"upper": 20, "lower": 10}


@pytest.mark.parametrize(
    ("kind", "colour", "pattern", "expected"),
    [
        ("t-shirt", "red", "plain", {"upper_kind": "t-shirt", "sleeve_length": "short"}),
        ("sweater", "green", "plain", {"sleeve_length": "long"}),
        ("dress", "yellow", "plain", {"upper_kind": "dress"}),
        ("tank top", "black", "plain", {"upper_kind": "tank top", "sleeve_length": "sleeveless"}),
        ("skirt", "pink", "plain", {"lower_kind": "skirt"}),
        ("shorts", "blue", "plain", {"lower_kind": "shorts"}),
    ],
)
def test_flat_lay_region_and_attributes_are_predicted(extractor, kind, colour, pattern, expected):
    garment = extractor.extract_product_garment(draw_garment(kind, colour, pattern))

    assert garment.region == GARMENT_SHAPES[kind].region
    assert get_attribute_values(garment).items() >= {"colour": colour, "pattern": pattern, **expected}.items()
    assert all(garment.region in ATTRIBUTES[name].regions for name in get_attribute_values(garment))


def test_name_attributes_omits_unconfident_and_excluded_attributes():
    def get_confident_names(**values):
        probabilities = np.zeros(ATTRIBUTES["detail"].columns.stop, np.float32)
        for name, (value, probability) in values.items():
            probabilities[ATTRIBUTES[name].columns][ATTRIBUTES[name].values.index(value)] = probability
        return set(name_attributes(probabilities))

    assert get_confident_names(colour=("red", 0.3), pattern=("plain", 0.55)) == {"pattern"}
    assert get_confident_names(upper_kind=("t-shirt", 0.9), neckline=("v-neck", 0.9)) == {
        "upper_kind",
        "neckline",
    }
    assert get_confident_names(upper_kind=("coat", 0.9), neckline=("v-neck", 0.9)) == {"upper_kind"}


def test_explicit_region_overrides_predicted_region(extractor):
    assert extractor.extract_product_garment(draw_garment("skirt"), "upper").region == "upper"


def test_flat_lay_top_has_no_lower_garment(extractor):
    photo = draw_garment("sweater")
    assert [garment.region for garment in extractor.street(photo)] == ["upper"]
    assert extractor.street(photo, "lower") == []


def test_product_and_street_extraction_give_identical_features(extractor):
    for photo in (ASTRONAUT, draw_garment("trousers", "grey")):
        product = extractor.extract_product_garment(photo)
        np.testing.assert_array_equal(
            extractor.street(photo, product.region)[0].features.feature_vector,
            product.features.feature_vector,
        )


@pytest.mark.parametrize(
    "photo",
    [
        pytest.param(draw_landscape(), id="landscape"),
        pytest.param(skimage.data.chelsea(), id="pet"),
        pytest.param(np.full((300, 200, 3), 255, np.uint8), id="blank"),
        pytest.param(np.zeros((1, 1, 3), np.uint8), id="one pixel"),
        pytest.param(np.random.default_rng(0).integers(0, 255, (3, 900, 3), np.uint8), id="noise strip"),
    ],
)
def test_photo_without_clothing_has_no_garments(extractor, photo):
    assert extractor.street(photo) == []
    assert extractor.extract_product_garment(photo) is None


def test_worn_top_has_box_below_face_and_correct_colour(extractor):
    garment = extractor.street(ASTRONAUT)[0]
    left, top, right, bottom = garment.box

    assert (garment.region, get_attribute_values(garment)["colour"]) == ("upper", "orange")
    assert left < 0.2 and 0.25 < top < 0.45 and 0.55 < right < 0.8 and bottom > 0.9


def test_mirrored_photo_has_mirrored_box_and_viewer_relative_parts(extractor):
    original, mirrored = (
        extractor.street(photo, "upper")[0] for photo in (ASTRONAUT, ASTRONAUT[:, ::-1].copy())
    )
    left, top, right, bottom = original.box

    np.testing.assert_allclose(mirrored.box, (1 - right, top, 1 - left, bottom), atol=0.08)
    for garment in (original, mirrored):
        left_shoulder, right_shoulder = garment.part_corners[list(PART_GROUPS["upper"]["shoulders"])].mean(
            axis=1
        )
        assert left_shoulder[0] < right_shoulder[0]


def test_parts_rotate_with_the_person(extractor):
    upright, rotated = (
        extractor.street(photo, "upper")[0] for photo in (ASTRONAUT, np.rot90(ASTRONAUT).copy())
    )
    chest = list(PART_GROUPS["upper"]["chest"])
    x, y = upright.part_corners[chest].T

    np.testing.assert_allclose(rotated.part_corners[chest].T, [y, 1 - x], atol=0.12)


def test_part_outside_photo_has_zero_features(extractor):
    garment = extractor.street(ASTRONAUT[:260], "upper")[0]
    is_below = (garment.part_corners[..., 1] > 1).all(axis=1)

    assert garment.features.parts[list(PART_GROUPS["upper"]["chest"])].any()
    assert is_below.any() and not garment.features.parts[is_below].any()


def test_flat_lay_parts_are_on_garment_and_skin_below_short_sleeve(extractor):
    short_sleeved, long_sleeved = (
        extractor.extract_product_garment(draw_garment(kind)) for kind in ("t-shirt", "sweater")
    )
    collar, hem, sleeves = (list(PART_GROUPS["upper"][group]) for group in ("collar", "hem", "sleeves"))
    _, top, _, bottom = long_sleeved.box

    assert long_sleeved.part_corners[collar, :, 1].mean() == pytest.approx(top, abs=0.08)
    assert long_sleeved.part_corners[hem, :, 1].mean() == pytest.approx(bottom, abs=0.12)
    assert long_sleeved.features.parts[sleeves[-1], PART_BLOCK_SLICE.stop :].any()
    assert short_sleeved.features.parts[sleeves[-1], PART_BLOCK_SLICE].any()
    assert not short_sleeved.features.parts[sleeves[-1], PART_BLOCK_SLICE.stop :].any()


def test_upper_and_lower_garment_fit_in_64_kilobytes(extractor):
    def count_bytes(garment):
        features = garment.features
        arrays = features.feature_vector, features.attributes, features.parts, garment.part_corners
        return sum(2 * array.size for array in arrays) + len(features.descriptors.to_bytes())

    garments = [extractor.extract_product_garment(draw_garment(kind)) for kind in ("shirt", "trousers")]
    assert sum(map(count_bytes, garments)) < 64_000


@pytest.mark.parametrize("bar_value", [0, 255])
def test_letterboxed_photo_gives_same_garment(extractor, bar_value):
    photo = (draw_garment("shirt", "blue") * 0.85).astype(np.uint8)
    screenshot = np.pad(photo, ((160, 160), (0, 0), (0, 0)), constant_values=bar_value)
    (original,), (letterboxed,) = extractor.street(photo), extractor.street(screenshot)

    assert compute_similarity(original, letterboxed) > 0.85
    assert letterboxed.box[1] * len(screenshot) == pytest.approx(original.box[1] * len(photo) + 160, abs=20)


def test_garment_on_textured_background_is_detected(extractor):
    garment = draw_garment("t-shirt", "red")
    background = resize_image(np.dstack([skimage.data.grass()] * 3), *garment.shape[1::-1]) // 3 + 140
    is_garment = garment[..., :1].astype(int) - garment[..., 1:2] > 40
    (detected,) = extractor.street(np.where(is_garment, garment, background))

    assert get_attribute_values(detected).items() >= {"colour": "red", "upper_kind": "t-shirt"}.items()


def test_two_people_are_ordered_by_size(extractor):
    smaller = np.pad(resize_image(ASTRONAUT[:, :400], 340, 435), ((77, 0), (0, 0), (0, 0)), "edge")
    garments = extractor.street(np.hstack([smaller, ASTRONAUT[:, :400]]))
    centres = [(garment.box[0] + garment.box[2]) / 2 for garment in garments]

    assert centres[0] > 0.5 > centres[-1]


def test_crowd_is_limited_to_max_people(extractor):
    crowd = np.tile(resize_image(ASTRONAUT[:, :400], 200, 256), (4, 5, 1))
    outfits = extractor.parse_outfits(crowd, 3)

    assert 1 <= len(outfits) <= 3
    assert all(outfit.subject.skeleton for outfit in outfits)


def test_person_without_visible_head_is_detected(extractor):
    assert get_attribute_values(extractor.street(ASTRONAUT[215:, :400], "upper")[0])["colour"] == "orange"


def test_real_outfits_have_regions_and_layers_and_dresses_have_no_lower_garment(extractor, load_real_photos):
    outfits = [extractor.street(photo, people=1) for photo in load_real_photos("auxiliary", 16)]
    regions = [[garment.region for garment in garments] for garments in outfits]
    dresses = [
        garments
        for garments in outfits
        if any(get_attribute_values(garment).get("upper_kind") == "dress" for garment in garments)
    ]

    assert all("upper" in outfit_regions for outfit_regions in regions)
    assert sum("lower" in outfit_regions for outfit_regions in regions) >= 8
    assert any(outfit_regions.count("upper") == 2 for outfit_regions in regions)
    assert dresses and all(garment.region == "upper" for garments in dresses for garment in garments)


@pytest.mark.parametrize(
    ("text", "kind"), [("红色连衣裙", "dress"), ("something warm to wear in winter", "sweater")]
)
def test_text_embedding_retrieves_garment_without_attribute_keywords(extractor, text, kind):
    kinds = ["t-shirt", "sweater", "dress"]
    feature_vectors = np.stack(
        [
            extractor.extract_product_garment(draw_garment(candidate, "red")).features.feature_vector
            for candidate in kinds
        ]
    )
    assert (
        kinds[np.argmax(feature_vectors[:, FEATURE_SLICES["backbone"]] @ extractor.embed_text(text))] == kind
    )
    assert not extractor.embed_text("").any() and extractor.embed_text("long " * 200).any()


def test_badges_on_a_suit_are_not_an_inner_garment(extractor):
    assert [garment.region for garment in extractor.street(ASTRONAUT)] == ["upper"]


def test_person_printed_on_a_garment_is_not_the_subject(extractor, monkeypatch):
    photo = draw_garment("t-shirt", "white")
    print_mask = np.pad(np.ones((8, 8), np.float32), 46)
    photo[resize_image(print_mask, *photo.shape[1::-1]) > 0.5] = 0
    false_subject = Subject(frame_subject(photo, print_mask), None, is_segmented=True)
    monkeypatch.setattr("s2s_engine.extractor.detect_subjects", lambda *_: [false_subject])

    (garment,) = extractor.street(photo)

    assert garment.box[2] - garment.box[0] > 0.5


def test_garment_of_uncertain_region_is_returned_for_either_region(extractor, monkeypatch):
    photo = draw_garment("t-shirt")
    assert [garment.region for garment in extractor.street(photo, both_regions=True)] == ["upper"]

    monkeypatch.setattr("s2s_engine.parsing.outfit.MIN_CERTAIN_LOG_ODDS", np.inf)

    assert [garment.region for garment in extractor.street(photo)] == ["upper"]
    assert [garment.region for garment in extractor.street(photo, "lower")] == ["lower"]
    both = extractor.street(photo, both_regions=True)
    assert [(garment.region, garment.is_region_uncertain) for garment in both] == [
        ("upper", True),
        ("lower", True),
    ]
