"""Read an evaluation dataset: a directory of photos with catalogue_labels.csv and an optional queries.csv."""

import csv
from dataclasses import dataclass
from pathlib import Path

from s2s_engine.types import REGIONS, Region

GRADED_ATTRIBUTES = ("category", "colour", "pattern", "sleeve")


class DatasetError(ValueError):
    """The dataset is invalid. The message names the file and the error."""


@dataclass(frozen=True)
class LabelledPhoto:
    id: str
    path: Path
    region: Region
    labels: dict[str, frozenset[str]]  # attribute name -> the correct values, empty if unlabelled
    match_id: str  # for a query, the id of the exact match, if known
    category: str  # for a product, the merchant's category, if known


@dataclass(frozen=True)
class EvaluationDataset:
    products: list[LabelledPhoto]
    queries: list[LabelledPhoto]


def read_dataset(directory: Path) -> EvaluationDataset:
    queries_path = directory / "queries.csv"
    products = _read_label_file(directory / "catalogue_labels.csv")
    queries = _read_label_file(queries_path) if queries_path.exists() else []
    if unknown_ids := {query.match_id for query in queries} - {product.id for product in products} - {""}:
        raise DatasetError(f"{queries_path}: match “{min(unknown_ids)}” is not an id in the catalogue.")
    return EvaluationDataset(products, queries)


def _read_label_file(path: Path) -> list[LabelledPhoto]:
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            rows = [row for row in csv.DictReader(file, restval="") if any(row.values())]
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise DatasetError(f"{path} cannot be read as a UTF-8 CSV file: {error}") from error
    if not rows or not {"id", "image", "region"} <= rows[0].keys():
        raise DatasetError(
            f"{path} needs the comma-separated columns id, image and region, and at least one row."
        )
    return [_parse_row(path, row) for row in rows]


def _parse_row(csv_path: Path, row: dict[str, str]) -> LabelledPhoto:
    region = next((region for region in REGIONS if region == row["region"].strip().lower()), None)
    if region is None:
        raise DatasetError(f"{csv_path}: the region of {row['id']} is “{row['region']}”, not upper or lower.")
    photo_path = csv_path.parent / row["image"].strip()
    if not photo_path.is_file():
        raise DatasetError(f"{csv_path}: the image of {row['id']} is missing: {photo_path}")
    labels = {
        name: frozenset(value.strip() for value in row.get(name, "").lower().split("|")) - {""}
        for name in GRADED_ATTRIBUTES
    }
    return LabelledPhoto(
        id=row["id"].strip(),
        path=photo_path,
        region=region,
        labels=labels,
        match_id=row.get("match", "").strip(),
        category=row.get("kind", ""),
    )
