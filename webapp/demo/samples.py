"""The sample photos that the search page offers in a shop that has the demo's products."""

from dataclasses import dataclass
from functools import cache
from io import BytesIO

from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from webapp.demo.catalogue import load_products
from webapp.demo.scenes import BedScene, StreetScene


@dataclass(frozen=True)
class Sample:
    label: str | Promise
    product_ids: tuple[str, ...]  # the products in the photo, outermost first
    scene: StreetScene | BedScene


SAMPLES = {
    "striped-top": Sample(
        _("A striped top with jeans"),
        ("demo-breton-top", "demo-high-rise-skinny-jeans"),
        StreetScene("#ecbf9f", "#6a3d22", True, "#e3c3ad", "#3f7563"),
    ),
    "dotted-dress": Sample(
        _("A red dress with dots"),
        ("demo-polka-dot-midi-dress",),
        StreetScene("#a56c48", "#1f1714", True, "#dfe0d5", "#35527d"),
    ),
    "denim-jacket": Sample(
        _("A denim jacket on a bed"), ("demo-denim-trucker-jacket",), BedScene("#ead9cf", angle=11)
    ),
    "checked-shirt": Sample(
        _("A checked shirt with cargo trousers"),
        ("demo-flannel-check-shirt", "demo-cargo-trousers"),
        StreetScene("#d9a27b", "#2b201a", False, "#e9dfc9", "#c58a2e"),
    ),
    "pleated-skirt": Sample(
        _("A yellow sweater with a pleated skirt"),
        ("demo-merino-sweater", "demo-pleated-midi-skirt"),
        StreetScene("#f1cdb2", "#a4502a", True, "#d5dde2", "#9c4040"),
    ),
    "floral-dress": Sample(
        _("A floral dress on a bed"), ("demo-daisy-sundress",), BedScene("#cdd8e0", angle=-13)
    ),
}


@cache
def draw_sample_jpeg(name: str) -> bytes:
    """Draw the photo of SAMPLES[name]. Each web host draws its own, so hosts need no shared file."""
    sample, products = SAMPLES[name], load_products()
    photo = sample.scene.draw_photo([products[external_id] for external_id in sample.product_ids])
    photo.save(buffer := BytesIO(), "JPEG", quality=85)
    return buffer.getvalue()
