"""The engine's entry point: detects the garments in a photo and computes their features."""

import threading
from dataclasses import replace
from pathlib import Path

import numpy as np

from s2s_engine.arrays import crop_image, uncrop_garment
from s2s_engine.attributes import name_attributes
from s2s_engine.backbone.prompts import build_classifiers
from s2s_engine.backbone.vision import VisionEncoder
from s2s_engine.description.garments import describe_garment
from s2s_engine.description.statistics import BUILT_IN_STATISTICS_PATH, FeatureStatistics
from s2s_engine.parsing.outfit import GarmentSegment, Outfit, parse_outfit
from s2s_engine.people.framing import frame_detail
from s2s_engine.people.pose import PoseEstimator
from s2s_engine.people.subjects import Subject, detect_subjects, frame_entire_photo
from s2s_engine.ranking.details import reduce_to_detail
from s2s_engine.text.encoder import TextQueryEncoder
from s2s_engine.types import REGIONS, Box, FloatArray, Garment, GarmentOverrides, ImageArray, Region
from s2s_engine.version import STATISTICS_FILE, VOCABULARY_FILE

MAX_PEOPLE = 3
# A low-confidence subject is compared with the entire photo if its frame covers a smaller fraction of it.
MAX_LOW_CONFIDENCE_FRAME_AREA = 0.6


class Extractor:
    """Runs the models that `install_models` wrote to `models_directory`. Thread-safe, but not fork-safe.

    `backbone` is a directory of `BACKBONE_FILES` that replaces the built-in SigLIP 2.
    """

    def __init__(self, models_directory: Path, threads: int, backbone: Path | None = None) -> None:
        backbone_directory = backbone or models_directory
        self._pose_estimator = PoseEstimator(models_directory, threads)
        self._backbone = VisionEncoder(backbone_directory, threads)
        self._classifiers = build_classifiers(np.load(backbone_directory / VOCABULARY_FILE))
        self._statistics = FeatureStatistics.load(
            backbone / STATISTICS_FILE if backbone else BUILT_IN_STATISTICS_PATH
        )
        self._text_query_encoder = TextQueryEncoder(
            None if backbone else models_directory, self._statistics, threads
        )
        # Photos are processed one at a time, because one already uses all inference threads.
        self._lock = threading.Lock()

    def street(
        self,
        photo: ImageArray,
        region: Region | None = None,
        people: int = MAX_PEOPLE,
        both_regions: bool = False,
    ) -> list[Garment]:
        """Return the garments of up to `people` people in a street photo, most prominent first.

        If `region` is set, return only the most prominent person's garments in that region. With
        `both_regions`, a garment of uncertain region is returned for each region, the more likely one first.
        """
        garments: list[Garment] = []
        for outfit in self.parse_outfits(photo, 1 if region else people):
            if not outfit.has_clothing:
                continue
            if region:
                garments += self._describe_region(photo, outfit, region)
            elif both_regions and outfit.is_region_uncertain:
                regions = sorted(REGIONS, key=lambda other: other != outfit.featured_region)
                garments += [self._describe_product(photo, outfit, other) for other in regions]
            else:
                garments += self._describe_visible_garments(photo, outfit)
        return garments

    def extract_auxiliary_garments(self, photo: ImageArray) -> list[Garment]:
        """Return the most prominent person's outermost garment in each region."""
        return list({garment.region: garment for garment in reversed(self.street(photo, people=1))}.values())

    def extract_product_garment(self, photo: ImageArray, region: Region | None = None) -> Garment | None:
        """Return the garment that a catalogue photo advertises, or None if the product is not clothing.

        `region`, if known from the product's metadata, overrides the predicted region.
        """
        return self.extract_garment_with_overrides(photo, GarmentOverrides(region))

    def extract_garment_with_overrides(
        self, photo: ImageArray, overrides: GarmentOverrides
    ) -> Garment | None:
        """Like `extract_product_garment`. Coordinates refer to the full photo, even with `overrides.crop`."""
        image, crop_box = crop_image(photo, overrides.crop) if overrides.crop else (photo, None)
        (outfit,) = self.parse_outfits(image, 1)
        if not (overrides.is_clothing or outfit.is_clothing):
            return None
        garment = self._describe_product(image, outfit, overrides.region)
        return uncrop_garment(garment, crop_box) if crop_box else garment

    def extract_garment_in_box(
        self, photo: ImageArray, box: Box, region: Region | None = None
    ) -> Garment | None:
        """Return the garment inside a box that a shopper selected, or None if the box has no clothing."""
        image, crop_box = crop_image(photo, box)
        (outfit,) = self.parse_outfits(image, 1)
        if not outfit.has_clothing:
            return None
        return replace(uncrop_garment(self._describe_product(image, outfit, region), crop_box), box=box)

    def extract_detail(self, photo: ImageArray, box: Box, region: Region) -> Garment:
        """Return the logo or print at `box`, which is inside a garment of `region`."""
        image, crop_box = crop_image(photo, box)
        frame = frame_detail(image)
        with self._lock:
            outfit = self._parse_subject(Subject(frame, None, is_segmented=True))
        segment = GarmentSegment(region, frame.foreground, outfit.frame_embedding)
        garment = uncrop_garment(self.describe_segment(image, outfit, segment), crop_box)
        return Garment(region, box, reduce_to_detail(garment.features), garment.part_corners)

    def embed_text(self, text: str) -> FloatArray:
        """Embed a query in the backbone columns of the feature vector.

        The result is zero for empty text, and for a custom backbone, which has no text encoder.
        """
        return self._text_query_encoder.embed_text(text)

    def parse_outfits(self, photo: ImageArray, max_people: int) -> list[Outfit]:
        """Return between 1 and `max_people` outfits, most prominent first."""
        with self._lock:
            outfits = list(map(self._parse_subject, detect_subjects(photo, self._pose_estimator, max_people)))
            frame_area = np.prod(outfits[0].subject.frame.extent) / np.prod(photo.shape[:2])
            # The detectors mistake a cartoon for a person, and a print on plain fabric for a flat lay.
            if (
                len(outfits) == 1
                and outfits[0].is_low_confidence
                and frame_area < MAX_LOW_CONFIDENCE_FRAME_AREA
            ):
                outfit = self._parse_subject(frame_entire_photo(photo))
                is_more_likely = outfit.clothing_probability > outfits[0].clothing_probability
                if outfit.is_clothing and (is_more_likely or not outfits[0].has_clothing):
                    return [outfit]
            return outfits

    def describe_segment(self, photo: ImageArray, outfit: Outfit, segment: GarmentSegment) -> Garment:
        return describe_garment(photo, outfit, segment, self._classifiers, self._statistics)

    def _parse_subject(self, subject: Subject) -> Outfit:
        tokens = self._backbone.encode_patches(subject.frame.image, subject.frame.cells)
        return parse_outfit(subject, tokens, self._backbone, self._classifiers)

    def _describe_product(self, photo: ImageArray, outfit: Outfit, region: Region | None) -> Garment:
        segment = outfit.get_product_segment(region or outfit.featured_region)
        return self.describe_segment(photo, outfit, segment)

    def _describe_region(self, photo: ImageArray, outfit: Outfit, region: Region) -> list[Garment]:
        inner_layer = outfit.inner if region == "upper" and outfit.is_layered else None
        segments = [outfit.get_outer_segment(region), inner_layer]
        return [self.describe_segment(photo, outfit, segment) for segment in segments if segment]

    def _describe_visible_garments(self, photo: ImageArray, outfit: Outfit) -> list[Garment]:
        garments = [
            self.describe_segment(photo, outfit, segment) for segment in outfit.get_visible_segments()
        ]
        kinds = [name_attributes(garment.features.attributes).get("upper_kind") for garment in garments]
        has_dress = any(kind and kind.value == "dress" for kind in kinds)
        return [garment for garment in garments if garment.region == "upper" or not has_dress]
