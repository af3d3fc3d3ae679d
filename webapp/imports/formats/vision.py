"""The CSV format of Google Vision Product Search: no header, and one row per reference image."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from urllib.parse import quote

from PIL import Image

from s2s_engine.photos import PhotoError, encode_jpeg, read_photo
from webapp.imports.errors import FailureReason, PhotoUnavailableError
from webapp.imports.photo_sources import PhotoResolver
from webapp.imports.readers.departments import DEPARTMENT_COLUMNS, merge_department_cells
from webapp.imports.readers.rows import FeedRow
from webapp.imports.readers.sheets import Sheet, clean_cell
from webapp.imports.readers.values import build_named_tags
from webapp.imports.types import PhotoSource

FORMAT_NAME = "Google Vision Product Search CSV"

_PRODUCT_CATEGORY = re.compile(r"(apparel|homegoods|toys|packagedgoods|general)(-v\d)?", re.IGNORECASE)
_FIELD_LABELS = ("brand", "category", "price", "currency", "url")  # labels that map to product fields
_POLYGON_COLUMN_INDEX = 7
_BOX_FRAGMENT = "#box="
_MAX_CROP_SIZE = 2048


def find_first_row(sheets: Sequence[Sheet]) -> tuple[Sheet, int] | None:
    """Return the sheet and the index of its first row in this format, or None."""
    for sheet in sheets:
        for index, cells in enumerate(sheet.leading_rows):
            if len(cells) > 4 and "." in cells[0] and _is_vision_row(cells):
                return sheet, index
    return None


def _is_vision_row(cells: list[str]) -> bool:
    # The category may be omitted, and Google's own examples swap it with the display name.
    omits_category = cells[0].startswith("gs://") and len(cells) >= _POLYGON_COLUMN_INDEX and not cells[4]
    return omits_category or any(_PRODUCT_CATEGORY.fullmatch(cell.strip()) for cell in cells[4:6])


def parse_rows(sheet: Sheet, skip_count: int) -> Iterator[FeedRow]:
    for line, raw_cells in sheet.iter_rows(skip_count):
        errors: list[str] = []
        cells = [clean_cell(cell, f"column {number}", errors) for number, cell in enumerate(raw_cells, 1)]
        cells += [""] * _POLYGON_COLUMN_INDEX
        if not any(cells + errors):
            continue
        image_uri, _, _, external_id, category, title, label_text = cells[:_POLYGON_COLUMN_INDEX]
        if _PRODUCT_CATEGORY.fullmatch(title) and not _PRODUCT_CATEGORY.fullmatch(category):
            title = category  # The two columns are swapped.
        label_parts = (label.partition("=") for label in label_text.split(","))
        labels = [(key.strip().casefold(), value.strip()) for key, _, value in label_parts]
        try:
            box_fragment = _build_box_fragment(cells[_POLYGON_COLUMN_INDEX:])
        except ValueError:
            message = "The bounding polygon is not a list of x,y coordinates that encloses an area."
            yield FeedRow(line, external_id, error=message)
        else:
            yield FeedRow(
                line,
                external_id,
                product={"title": title} | _get_product_fields(labels),
                photos=[image_uri + box_fragment] if image_uri else [],
                error=errors[0] if errors else "",
                first_value_wins=True,
                tags=build_named_tags(
                    (key, value) for key, value in labels if key not in (*_FIELD_LABELS, *DEPARTMENT_COLUMNS)
                ),
            )


def _get_product_fields(labels: list[tuple[str, str]]) -> dict[str, str]:
    # A key may repeat, as in `category=tops,category=shirts` and `style=formal,style=mens`.
    values_by_key: dict[str, list[str]] = defaultdict(list)
    for key, value in labels:
        values_by_key["gender" if key == "style" else key].append(value)
    product = {name: values_by_key[name][0] for name in _FIELD_LABELS if name in values_by_key}
    if "category" in values_by_key:
        product["category"] = " > ".join(values_by_key["category"])
    return product | merge_department_cells({key: "\n".join(values) for key, values in values_by_key.items()})


def _build_box_fragment(cells: list[str]) -> str:
    """Return the bounding box of the first polygon as a URL fragment, or "" if there is no polygon.

    The coordinates are in one cell or in one cell each. An empty cell ends the polygon.
    """
    first_polygon = ",".join(cells).strip(",").split(",,")[0]
    if not first_polygon:
        return ""
    coordinates = [float(text) for text in first_polygon.split(",")]
    xs, ys = coordinates[::2], coordinates[1::2]
    if (
        len(xs) != len(ys)
        or not all(0 <= coordinate < 1e6 for coordinate in coordinates)
        or min(xs) == max(xs)
        or min(ys) == max(ys)
    ):
        raise ValueError(f"Invalid polygon: {first_polygon}")
    return f"{_BOX_FRAGMENT}{min(xs):g},{min(ys):g},{max(xs):g},{max(ys):g}"


def wrap_resolver(resolver: PhotoResolver) -> Callable[[str], PhotoSource]:
    """Extend `resolver` with gs:// URIs and with cropping to a box fragment."""

    def resolve_photo(name: str) -> PhotoSource:
        uri, _, box = name.partition(_BOX_FRAGMENT)
        if uri.startswith("gs://"):
            source = _make_bucket_source(resolver, uri.removeprefix("gs://"))
        else:
            source = resolver(uri)
        if not box:
            return replace(source, name=name)
        return PhotoSource(
            name,
            read=lambda: _crop_photo(source.read(), box),
            get_origin=lambda: (origin := source.get_origin()) and f"{origin} {box}",
            is_remote=source.is_remote,
        )

    return resolve_photo


def _make_bucket_source(resolver: PhotoResolver, path: str) -> PhotoSource:
    """Prefer a copy of the bucket next to the CSV to the public URL, because most buckets are private."""
    local_source = resolver.resolve_path(path)
    public_source = resolver(f"https://storage.googleapis.com/{quote(path)}")

    def read_object() -> bytes:
        try:
            return local_source.read()
        except PhotoUnavailableError:
            pass
        try:
            return public_source.read()
        except PhotoUnavailableError as error:
            bucket = path.partition("/")[0]
            raise PhotoUnavailableError(
                FailureReason.BUCKET_UNAVAILABLE, error=error, bucket=bucket
            ) from error

    return replace(
        public_source,
        read=read_object,
        fetch=None,
        get_origin=lambda: local_source.get_origin() or public_source.get_origin(),
    )


def _crop_photo(content: bytes, box: str) -> bytes:
    """Crop to `box`, whose coordinates are fractions if none exceeds 1, and otherwise original pixels."""
    try:
        image = read_photo(content, _MAX_CROP_SIZE)
    except PhotoError as error:
        raise PhotoUnavailableError(FailureReason.INVALID_IMAGE, detail=str(error)) from error
    height, width = image.shape[:2]
    edges = [float(edge) for edge in box.split(",")]
    if max(edges) <= 1:
        scales = [float(width), float(height)] * 2
    else:
        scales = [max(width, height) / max(Image.open(io.BytesIO(content)).size)] * 4
    left, top, right, bottom = (round(edge * scale) for edge, scale in zip(edges, scales, strict=True))
    cropped_image = image[top:bottom, left:right]
    if not cropped_image.size:
        raise PhotoUnavailableError(FailureReason.POLYGON_OUTSIDE_IMAGE)
    return encode_jpeg(cropped_image, _MAX_CROP_SIZE)
