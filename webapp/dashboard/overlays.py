"""Builds the part outlines and attribute labels that the photo detail page shows."""

from dataclasses import dataclass
from typing import cast

from s2s_engine.attributes import Prediction, name_attributes
from s2s_engine.parsing.parts import PART_NAMES
from s2s_engine.ranking.models import RankingModels
from s2s_engine.types import Region
from webapp.catalogue.attributes import build_constraints, get_product_texts
from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.catalogue.features import get_active_garments, get_features
from webapp.catalogue.models import Garment, Photo, Role
from webapp.learning.registry import get_ranking_models


@dataclass(frozen=True)
class PartOutline:
    name: str
    points: str  # The `points` of an SVG polygon, as fractions of the photo's size.
    is_visible: bool


@dataclass(frozen=True)
class GarmentOverlay:
    region: str
    parts: list[PartOutline]
    attributes: dict[str, Prediction]
    sources: dict[str, str]  # A label for each attribute that is set by tags or by a correction.

    @property
    def labelled_attributes(self) -> list[tuple[str, Prediction, str]]:
        """(label, prediction, source) for each attribute."""
        return [
            (get_attribute_label(name), prediction, self.sources.get(name, ""))
            for name, prediction in self.attributes.items()
        ]


def get_attribute_label(name: str) -> str:
    return name.removeprefix("upper_").removeprefix("lower_").replace("_", " ")


def build_overlays(photo: Photo) -> list[GarmentOverlay]:
    """Return an overlay for each garment. The live tagger is applied to its attributes, as in a search."""
    ranking_models, _ = get_ranking_models(get_or_create_active_feature_version(photo.shop_id))
    garments = get_active_garments(photo.shop_id, Role(photo.role)).filter(photo=photo).order_by("pk")
    return [_build_overlay(garment, ranking_models) for garment in garments]


def _build_overlay(garment: Garment, ranking_models: RankingModels) -> GarmentOverlay:
    region = cast("Region", garment.region)
    (features,) = ranking_models.apply_tagger(
        region, [get_features(garment)], is_shop_photo=garment.role == Role.CATALOGUE
    )
    part_names = PART_NAMES[region]
    part_corners = garment.part_corners.reshape(len(part_names), 4, 2).tolist()
    parts = [
        PartOutline(
            name=name.replace("_", " "),
            points=" ".join(f"{x:.3f},{y:.3f}" for x, y in corners),
            is_visible=bool(descriptor.any()),
        )
        for name, corners, descriptor in zip(part_names, part_corners, features.parts, strict=True)
    ]
    constraints = build_constraints(get_product_texts([garment.photo_id])[garment.photo_id], {})
    sources = {name: "from your catalogue" for name, values in constraints.items() if len(values) == 1}
    sources |= dict.fromkeys(garment.corrected_attributes, "corrected")
    return GarmentOverlay(garment.region, parts, name_attributes(features.attributes), sources)
