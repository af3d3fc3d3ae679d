"""The training data of the tagger and the pseudo-class metric."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from s2s_engine.learning.tagger.constraints import AttributeConstraints
from s2s_engine.learning.validation import is_holdout_external_id
from s2s_engine.types import Features, Region


@dataclass(frozen=True)
class LabelledGarment:
    features: Features  # `attributes` holds the zero-shot probabilities; `parts` is unused
    external_id: str  # of the product
    constraints: AttributeConstraints  # may be empty
    tags: frozenset[str] = frozenset()  # all of the merchant's tags, including non-attribute tags
    corrected_attributes: frozenset[str] = frozenset()  # the attributes that an administrator set


type LabelledCatalogue = Mapping[Region, Sequence[LabelledGarment]]


def split_catalogue(
    catalogue: LabelledCatalogue, min_products: int
) -> tuple[LabelledCatalogue, LabelledCatalogue]:
    """Return the training and holdout sets, omitting regions with too few products or an empty set."""
    training_set: dict[Region, Sequence[LabelledGarment]] = {}
    holdout_set: dict[Region, Sequence[LabelledGarment]] = {}
    for region, garments in catalogue.items():
        external_ids = {garment.external_id for garment in garments}
        holdout_ids = set(filter(is_holdout_external_id, external_ids))
        if len(external_ids) >= min_products and holdout_ids and holdout_ids != external_ids:
            training_set[region] = [garment for garment in garments if garment.external_id not in holdout_ids]
            holdout_set[region] = [garment for garment in garments if garment.external_id in holdout_ids]
    return training_set, holdout_set
