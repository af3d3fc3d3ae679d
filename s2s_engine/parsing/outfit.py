"""The garments of one subject, each with a mask and an image embedding."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from s2s_engine.arrays import l2_normalize
from s2s_engine.backbone.prompts import ZeroShotClassifiers
from s2s_engine.backbone.vision import PatchTokens, VisionEncoder
from s2s_engine.parsing.masks import SegmentationMasks, segment_subject
from s2s_engine.people.framing import MASK_CELL_SIZE, compute_token_coverage
from s2s_engine.people.subjects import Subject
from s2s_engine.types import REGIONS, FloatArray, Region

# In patches. A garment with an area between the two is searched only if its region is requested.
MIN_GARMENT_AREA = 7.0
MIN_VISIBLE_AREA = 1.0
# A product photo shows all of the product. These are the odds against a truncated garment being the product.
TRUNCATION_ODDS = 5.0
# The log odds that the product is an upper garment rise by this much with the upper share of the clothing.
AREA_LOG_ODDS = 4.0
NEUTRAL_UPPER_SHARE = 0.45
# The largest connected region of an inner garment: its area in patches, and its share of the mask.
MIN_INNER_AREA, MIN_INNER_SHARE = 2.0, 0.65
# Below these log odds, a photo without a pose may show either region.
MIN_CERTAIN_LOG_ODDS = 2.5


@dataclass(frozen=True)
class GarmentSegment:
    region: Region
    mask: FloatArray  # (MASK_SIZE, MASK_SIZE)
    embedding: FloatArray  # (dim,), unit length

    @property
    def area(self) -> float:
        return _compute_area(self.mask)


@dataclass(frozen=True)
class Outfit:
    subject: Subject
    tokens: PatchTokens
    masks: SegmentationMasks
    subject_probabilities: dict[str, float]  # keyed by the subject labels of prompts.toml
    frame_embedding: FloatArray  # (dim,), unit length: pooled over all tokens
    upper: GarmentSegment
    inner: GarmentSegment
    lower: GarmentSegment  # whatever covers the legs, including the bottom of a dress or coat
    combined: GarmentSegment  # all clothing as a single garment

    @property
    def is_clothing(self) -> bool:
        """Whether clothing is the photo's subject, as opposed to a bag or hat that a model presents."""
        p_not_clothing = self.subject_probabilities["accessory"] + self.subject_probabilities["other"]
        threshold = 0.9 if self.subject.skeleton else 0.5
        return self.combined.area >= MIN_GARMENT_AREA and p_not_clothing < threshold

    @property
    def has_clothing(self) -> bool:
        """A weaker test for query photos: worn clothing counts even if an accessory is more salient."""
        if self.subject.skeleton:
            return self.combined.area >= MIN_GARMENT_AREA
        if self.combined.area < 3 * MIN_GARMENT_AREA:
            return self.is_clothing
        # In a selfie, the face or the phone takes most of the probability.
        is_likely_worn = self.masks.is_worn and self.subject_probabilities["other"] < 0.2
        return is_likely_worn or self.clothing_probability > (0.2 if self.masks.is_worn else 0.35)

    @property
    def clothing_probability(self) -> float:
        return sum(self.subject_probabilities[region] for region in REGIONS)

    @property
    def is_low_confidence(self) -> bool:
        """Whether the subject may be a print, a limb or a false detection instead of a garment."""
        return self.combined.area < MIN_GARMENT_AREA or self.subject_probabilities["other"] > 0.25

    @property
    def featured_region(self) -> Region:
        """The region of the product, assuming that this is a product photo."""
        return "upper" if self._upper_log_odds >= 0 else "lower"

    @property
    def is_region_uncertain(self) -> bool:
        """Whether the photo shows one garment, which may belong to either region."""
        is_unsure = abs(self._upper_log_odds) < MIN_CERTAIN_LOG_ODDS
        return is_unsure and not self.subject.skeleton and self._has_one_region

    @property
    def photo_type(self) -> int:
        """0 for a flat lay, 1 for a worn garment cropped too tightly to detect a pose, and 2 with a pose."""
        return self.masks.is_worn + bool(self.subject.skeleton)

    @cached_property
    def is_layered(self) -> bool:
        """Whether an inner garment is visible. Scattered regions are badges, buttons or reflections."""
        labels, region_count = ndimage.label(self.inner.mask > 0.5)
        if not region_count:
            return False
        areas = np.bincount(labels.ravel())[1:] / MASK_CELL_SIZE**2
        return bool(areas.max() >= max(MIN_INNER_AREA, MIN_INNER_SHARE * areas.sum()))

    def get_outer_segment(self, region: Region) -> GarmentSegment | None:
        """Return the outermost garment in `region`, even if it is barely visible."""
        if not self.subject.skeleton and (region == self.featured_region or self.is_region_uncertain):
            return self.get_product_segment(region)
        segment = self.upper if region == "upper" else self.lower
        is_part_of_featured = not self.subject.skeleton and self._is_single_garment
        return segment if segment.area >= MIN_VISIBLE_AREA and not is_part_of_featured else None

    def get_product_segment(self, region: Region) -> GarmentSegment:
        """Return the garment in `region`, given that the photo is known to show one."""
        segment = self.upper if region == "upper" else self.lower
        if segment.area < MIN_GARMENT_AREA or (not self.subject.skeleton and self._is_single_garment):
            return replace(self.combined, region=region)
        return segment

    def get_visible_segments(self) -> list[GarmentSegment]:
        """Return the clearly visible garments, most prominent first."""
        areas = {"upper": _compute_area(self.masks.upper), "lower": _compute_area(self.masks.lower)}
        # On a person, a top is more salient than its area implies. Otherwise the photo's label decides.
        saliency = {"upper": 2.0, "lower": 1.0} if self.subject.skeleton else self.subject_probabilities
        segments = [
            segment
            for region in sorted(REGIONS, key=lambda region: -saliency[region] * max(areas[region], 1))
            if (region == self.featured_region or not self.is_region_uncertain)
            and (segment := self.get_outer_segment(region))
            and (areas[region] >= MIN_GARMENT_AREA or segment.mask is self.combined.mask)
        ]
        return [*segments, self.inner] if self.is_layered else segments

    @cached_property
    def _upper_log_odds(self) -> float:
        upper_probability, lower_probability = (
            self.subject_probabilities[region] + 1e-9 for region in REGIONS
        )
        odds = upper_probability / lower_probability
        if self.subject.skeleton:
            odds *= TRUNCATION_ODDS if self.subject.frame.is_truncated_at_bottom(self.masks.lower) else 0.5
        upper_share = 1 - _compute_area(self.masks.lower) / (self.combined.area + 1e-6)
        return float(np.log(odds) + AREA_LOG_ODDS * (upper_share - NEUTRAL_UPPER_SHARE))

    @property
    def _has_one_region(self) -> bool:
        return self._is_single_garment or min(self.upper.area, self.lower.area) < MIN_GARMENT_AREA

    @property
    def _is_single_garment(self) -> bool:
        """Without a pose, an upper/lower split that contradicts the photo's label is a segmentation error."""
        featured_mask = self.masks.upper if self.featured_region == "upper" else self.masks.lower
        is_confident = self.subject_probabilities[self.featured_region] > 0.8
        return _compute_area(featured_mask) < 0.3 * self.combined.area or (
            is_confident and not self.masks.is_worn
        )


def parse_outfit(
    subject: Subject, tokens: PatchTokens, encoder: VisionEncoder, classifiers: ZeroShotClassifiers
) -> Outfit:
    masks = segment_subject(subject, tokens, classifiers["patch"])
    clothing_mask = masks.upper + masks.inner + masks.lower
    lower_mask = masks.lower
    if subject.skeleton and _compute_area(lower_mask) < MIN_GARMENT_AREA:
        lower_mask = clothing_mask * masks.below_hips
    # Bare arms and legs indicate a garment's length, so its embedding also attends to adjacent skin.
    arms, legs = 0.3 * masks.skin * ~masks.below_hips, 0.3 * masks.skin * masks.below_hips
    attention_masks = [
        masks.upper + arms,
        masks.inner,
        lower_mask + legs,
        clothing_mask + arms + legs,
        subject.frame.foreground,
        np.ones_like(clothing_mask),
    ]
    weights = np.stack([compute_token_coverage(mask, tokens.cells) for mask in attention_masks])
    embeddings = l2_normalize(encoder.pool_tokens(tokens, weights))
    upper, inner, lower, combined, subject_embedding, frame_embedding = embeddings
    probabilities = classifiers["subject"].predict_by_label(subject_embedding)
    return Outfit(
        subject,
        tokens,
        masks,
        subject_probabilities={label: float(probability) for label, probability in probabilities.items()},
        frame_embedding=frame_embedding,
        upper=GarmentSegment("upper", masks.upper, upper),
        inner=GarmentSegment("upper", masks.inner, inner),
        lower=GarmentSegment("lower", lower_mask, lower),
        combined=GarmentSegment("upper", clothing_mask, combined),
    )


def _compute_area(mask: FloatArray) -> float:
    """Return the area of a soft mask, in patches."""
    return float(mask.sum()) / MASK_CELL_SIZE**2
