"""Renders one listing of products in each feed format."""

import csv
import io
from typing import NamedTuple
from xml.sax.saxutils import escape

import openpyxl


class ListedVariant(NamedTuple):
    sku: str
    colour: str
    size: str
    price: int
    sale_price: int | None
    in_stock: bool

    @property
    def image(self):
        return f"{self.colour}.jpg"


class ListedProduct(NamedTuple):
    external_id: str
    title: str
    variants: list[ListedVariant]


def render_table(rows, delimiter=","):
    """Render dicts as CSV bytes. A key that a row lacks gives a blank cell."""
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, dict.fromkeys(key for row in rows for key in row), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return buffer.getvalue().encode()


def _iter_variants(products):
    for product in products:
        for index, variant in enumerate(product.variants):
            yield product, variant, index == 0


def build_native_rows(products):
    return [
        {
            "id": product.external_id,
            "image": variant.image,
            "title": product.title if is_first else "",
            "variant": variant.sku,
            "colour": variant.colour,
            "size": variant.size,
            "price": variant.price,
            "sale_price": variant.sale_price,
            "in_stock": int(variant.in_stock),
        }
        for product, variant, is_first in _iter_variants(products)
    ]


def _render_workbook(products):
    rows, workbook, buffer = build_native_rows(products), openpyxl.Workbook(), io.BytesIO()
    for cells in [rows[0].keys(), *(row.values() for row in rows)]:
        workbook.active.append(list(cells))
    workbook.save(buffer)
    return buffer.getvalue()


def _render_shopify(products):
    return render_table(
        [
            {
                "Handle": product.external_id,
                "Title": product.title if is_first else "",
                "Option1 Name": "Color" if is_first else "",
                "Option1 Value": variant.colour,
                "Option2 Name": "Size" if is_first else "",
                "Option2 Value": variant.size,
                "Variant SKU": variant.sku,
                "Variant Inventory Tracker": "shopify",
                "Variant Inventory Qty": int(variant.in_stock),
                "Variant Price": variant.sale_price or variant.price,
                "Variant Compare At Price": variant.sale_price and variant.price,
                "Image Src": variant.image,
                "Variant Image": variant.image,
            }
            for product, variant, is_first in _iter_variants(products)
        ]
    )


def _render_woocommerce(products):
    parents = [
        {"Type": "variable", "SKU": product.external_id, "Name": product.title, "In stock?": 1}
        for product in products
    ]
    variations = [
        {
            "Type": "variation",
            "SKU": variant.sku,
            "Name": f"{product.title} - {variant.size}",
            "In stock?": int(variant.in_stock),
            "Regular price": variant.price,
            "Sale price": variant.sale_price,
            "Images": variant.image,
            "Parent": product.external_id,
            "Attribute 1 name": "Color",
            "Attribute 1 value(s)": variant.colour,
            "Attribute 2 name": "Size",
            "Attribute 2 value(s)": variant.size,
        }
        for product, variant, _ in _iter_variants(products)
    ]
    return render_table(parents + variations)


def _render_magento(products):
    children = [
        {
            "sku": variant.sku,
            "product_type": "simple",
            "name": f"{product.title}-{variant.size}",
            "visibility": "Not Visible Individually",
            "price": variant.price,
            "special_price": variant.sale_price,
            "base_image": f"/{variant.image}",
            "qty": int(variant.in_stock),
        }
        for product, variant, _ in _iter_variants(products)
    ]
    parents = [
        {
            "sku": product.external_id,
            "product_type": "configurable",
            "name": product.title,
            "qty": 0,
            "configurable_variations": "|".join(
                f"sku={variant.sku},color={variant.colour},size={variant.size}"
                for variant in product.variants
            ),
        }
        for product in products
    ]
    return render_table(children + parents)


def _build_merchant_rows(products, separator="_"):
    return [
        {
            "id": variant.sku,
            "item_group_id": product.external_id,
            "title": product.title,
            "image_link": variant.image,
            "color": variant.colour,
            "size": variant.size,
            "price": f"{variant.price}.00 EUR",
            "sale_price": f"{variant.sale_price}.00 EUR" if variant.sale_price else "",
            "availability": ("in stock" if variant.in_stock else "out of stock").replace(" ", separator),
        }
        for product, variant, _ in _iter_variants(products)
    ]


def _render_rss(products):
    items = "".join(
        f"<item>{''.join(f'<g:{name}>{escape(text)}</g:{name}>' for name, text in row.items())}</item>"
        for row in _build_merchant_rows(products)
    )
    return f'<rss xmlns:g="http://base.google.com/ns/1.0"><channel>{items}</channel></rss>'.encode()


RENDERERS = {
    "native": lambda products: render_table(build_native_rows(products)),
    "workbook": _render_workbook,
    "shopify": _render_shopify,
    "woocommerce": _render_woocommerce,
    "magento": _render_magento,
    "merchant table": lambda products: render_table(_build_merchant_rows(products), "\t"),
    "merchant rss": _render_rss,
    "meta": lambda products: render_table(
        [row | {"condition": "new", "fb_product_category": ""} for row in _build_merchant_rows(products, " ")]
    ),
}
