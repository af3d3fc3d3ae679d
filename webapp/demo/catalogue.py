"""Writes the built-in catalogue as a directory that `street2shop import` reads: a table and its photos."""

import csv
import random
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

from django.utils.text import slugify
from PIL import Image

from webapp.demo.cuts import CUTS
from webapp.demo.fabrics import PRINT_NAMES, Fabric
from webapp.demo.rendering import GarmentRenderer, fit_viewport, paste_with_shadow

PHOTO_SIZE = 480, 640

_BACKGROUND = "#efedea"
_BRANDS = ("Alderwick", "Bruma & Tern", "Fennmoor", "Juniper Row", "Okka Studio", "Velamar")
_LETTER_SIZES = ("XS", "S", "M", "L", "XL")
_WAIST_SIZES = ("28", "30", "32", "34", "36")
_CHILD_SIZES = ("104", "116", "128", "140")
_SALE_PROBABILITY = 0.14
_SOLD_OUT_PROBABILITY = 0.05  # of a whole colourway
_SIZE_SOLD_OUT_PROBABILITY = 0.18
_TAGS_BY_PATTERN = {
    "plain": "plain", "stripes": "striped", "wide stripes": "striped", "pinstripes": "striped",
    "gingham": "checked", "tartan": "checked", "dots": "polka dot", "floral": "floral",
} | dict.fromkeys(PRINT_NAMES, "graphic")  # fmt: skip


@dataclass(frozen=True)
class DemoProduct:
    external_id: str
    title: str
    cut: str  # a key of CUTS
    department: str
    price: int
    fabrics: tuple[Fabric, ...]  # one for each colourway


@cache
def load_products() -> dict[str, DemoProduct]:
    """Return the products by id. The prefix of the ids separates them from a merchant's own products."""
    rows_by_cut = tomllib.loads(Path(__file__).with_name("products.toml").read_text(encoding="utf-8"))
    products = {}
    for cut, rows in rows_by_cut.items():
        for title, department, price, pattern, *colourways in rows:
            external_id = f"demo-{slugify(title)}"
            fabrics = tuple(Fabric(pattern, *colourway.split("/")) for colourway in colourways)
            products[external_id] = DemoProduct(external_id, title, cut, department, price, fabrics)
    return products


def write_catalogue(products: list[DemoProduct], output_directory: Path) -> None:
    """Write the table and photos of `products`. Equal products always give equal files."""
    output_directory.mkdir(parents=True, exist_ok=True)
    for cut_name, cut_products in groupby(products, lambda product: product.cut):
        shapes = CUTS[cut_name].build_shapes()
        renderer = GarmentRenderer(shapes, CUTS[cut_name].weave, fit_viewport(shapes, PHOTO_SIZE))
        for product in cut_products:
            for fabric in product.fabrics:
                photo = Image.new("RGB", PHOTO_SIZE, _BACKGROUND)
                paste_with_shadow(photo, renderer.render_garment(fabric))
                photo.save(output_directory / _get_photo_name(product, fabric), quality=92)

    # The search page features the newest products, which would otherwise all have one cut.
    shuffled_products = random.Random(0).sample(products, len(products))
    rows = [row for product in shuffled_products for row in _build_rows(product)]
    with (output_directory / "catalogue.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def _get_photo_name(product: DemoProduct, fabric: Fabric) -> str:
    return f"{product.external_id}-{slugify(_get_colour_name(fabric))}.jpg"


def _get_colour_name(fabric: Fabric) -> str:
    is_two_tone = fabric.pattern in ("stripes", "wide stripes", "pinstripes", "gingham")
    return f"{fabric.colour}/{fabric.pattern_colour}" if is_two_tone else fabric.colour


def _build_rows(product: DemoProduct) -> Iterator[dict[str, str]]:
    """Yield one row for each colour and size."""
    generator = random.Random(product.external_id)
    category, brand = CUTS[product.cut].category, generator.choice(_BRANDS)
    is_on_sale = generator.random() < _SALE_PROBABILITY
    adult_sizes = _WAIST_SIZES if category == "Jeans" else _LETTER_SIZES
    for fabric in product.fabrics:
        is_sold_out = generator.random() < _SOLD_OUT_PROBABILITY
        for size in _CHILD_SIZES if product.department == "kids" else adult_sizes:
            is_in_stock = not is_sold_out and generator.random() > _SIZE_SOLD_OUT_PROBABILITY
            yield {
                "id": product.external_id,
                "image": _get_photo_name(product, fabric),
                "title": product.title,
                "category": category,
                "brand": brand,
                "department": product.department,
                "pattern": _TAGS_BY_PATTERN.get(fabric.pattern, ""),
                "price": f"{product.price}.00",
                "sale_price": f"{round(product.price * 0.7)}.00" if is_on_sale else "",
                "currency": "EUR",
                "colour": _get_colour_name(fabric),
                "size": size,
                "in_stock": "yes" if is_in_stock else "no",
            }
