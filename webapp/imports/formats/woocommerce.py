"""WooCommerce's product export, whose headers are in the shop's language."""

import html
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from typing import NamedTuple

from webapp.imports.formats.options import extract_colour_and_size, extract_option_tags
from webapp.imports.readers.dates import convert_to_iso_date, infer_day_first
from webapp.imports.readers.rows import FeedRow
from webapp.imports.readers.tables import Table, TableFormat, TableRow
from webapp.imports.readers.values import parse_boolean, split_tags
from webapp.imports.types import ImportOptions

_ATTRIBUTE_NUMBERS = range(1, 21)
# English field name -> its German, French, Spanish, Italian, Dutch and Portuguese headers.
# Other languages need a column mapping.
_HEADER_ALIASES = {
    "id": "",
    "type": "Typ|Tipo",
    "sku": "Artikelnummer|UGS|REF|COD",
    "barcode": "GTIN, UPC, EAN, or ISBN|GTIN, UPC, EAN oder ISBN|GTIN, UPC, EAN ou ISBN|GTIN, UPC, EAN o ISBN"
    "|GTIN, UPC, EAN of ISBN",
    "name": "Nom|Nombre|Nome|Naam",
    "published": "Veröffentlicht|Publié|Publicado|Pubblicato|Gepubliceerd",
    "visibility in catalog": "Visibility in catalogue|Sichtbarkeit im Katalog|Visibilité dans le catalogue"
    "|Visibilidad en el catálogo|Visibilità nel catalogo|Zichtbaarheid in catalogus|Visibilidade no catálogo",
    "in stock": "Vorrätig?|En stock ?|¿En inventario?|¿Existencias?|Op voorraad?|Em estoque?|Em stock?",
    "regular price": "Regulärer Preis|Tarif régulier|Precio normal|Prezzo di listino|Reguliere prijs"
    "|Normale prijs|Preço|Preço normal",
    "sale price": "Angebotspreis|Tarif promo|Precio rebajado|Prezzo in offerta|Actieprijs|Preço promocional",
    "date sale price starts": "Datum, an dem Angebotspreis beginnt|Date de début de promo"
    "|Día en que empieza el precio rebajado",
    "date sale price ends": "Datum, an dem Angebotspreis endet|Date de fin de promo"
    "|Día en que termina el precio rebajado",
    "categories": "Kategorien|Categorías|Categorie|Categorieën",
    "tags": "Schlagwörter|Étiquettes|Etiquetas|Tag",
    "brands": "Brand|Marken|Marques|Marcas|Marchi|Merken",
    "images": "Bilder|Imágenes|Immagini|Immagine|Afbeeldingen|Imagens",
    "parent": "Übergeordnetes Produkt|Superior|Genitore|Hoofd|Ascendente",
    "external URL": "Externe URL|URL externe|URL externa|URL esterno",
    **{
        f"attribute {number} name": f"Nom de l'attribut {number}|Attribut {number} Name"
        f"|Nombre del atributo {number}|Nome dell'attributo {number}|Naam eigenschap {number}"
        f"|Eigenschap {number} naam|Nome do atributo {number}"
        for number in _ATTRIBUTE_NUMBERS
    },
    **{
        f"attribute {number} value(s)": f"Valeur(s) de l'attribut {number}|Attribut {number} Wert(e)"
        f"|Valor(es) del atributo {number}|Valore dell'attributo {number}|Waarde eigenschap {number}"
        f"|Eigenschap {number} waarde(n)|Valores do atributo {number}"
        for number in _ATTRIBUTE_NUMBERS
    },
}
# Product types are not translated.
_PRODUCT_TYPE = re.compile(
    r"(simple|variable|variation|grouped|external)(, *(downloadable|virtual))*", re.IGNORECASE
)
_SALE_DATE_COLUMNS = {"sale_starts_at": "date sale price starts", "sale_ends_at": "date sale price ends"}
_UNSEARCHABLE_VISIBILITIES = ("hidden", "catalog")  # "catalog" is displayed as "Shop only".
_LIST_SEPARATOR = re.compile(r"(?<!\\),\s+|(?<!\\),(?=https?://)|(?i:(?<=\.jpg|\.png)|(?<=\.jpeg|\.webp)),")


class _Parent(NamedTuple):
    line: int
    id_cells: dict[str, str]
    options: dict[str, str]  # the colours and sizes that its variations choose from


def _is_woocommerce_export(fields: set[str], first_row: list[str]) -> bool:
    type_candidates = first_row if "type" in fields else first_row[1:2]
    has_product_type = any(_PRODUCT_TYPE.fullmatch(cell.strip()) for cell in type_candidates)
    return bool(fields & {"id", "sku"}) and (has_product_type or {"type", "parent", "images"} <= fields)


def _parse_rows(table: Table, options: ImportOptions) -> Iterator[FeedRow]:
    # Two passes, because a variation may precede its parent. It refers to the parent by SKU or as id:123.
    parents: dict[str, list[_Parent]] = defaultdict(list)
    first_lines: dict[str, int] = {}  # SKU of a product -> its first line
    dates: set[str] = set()
    for line, cells, _ in table.iter_rows():
        dates.update(cells.get(column, "")[:30] for column in _SALE_DATE_COLUMNS.values())
        if "variation" not in cells["type"].casefold():
            first_lines.setdefault(cells.get("sku", ""), line)
        if "variable" in cells["type"].casefold():
            id_cells = {"id": _get_post_id(cells), "sku": cells.get("sku", "")}
            parent = _Parent(line, id_cells, extract_colour_and_size(_get_attributes(cells)))
            for reference in filter(None, [f"id:{id_cells['id']}", id_cells["sku"]]):
                parents[reference].append(parent)
    is_day_first = infer_day_first(dates)

    for row in table.iter_rows():
        for column in row.cells.keys() & _SALE_DATE_COLUMNS.values():
            row.cells[column] = convert_to_iso_date(row.cells[column], is_day_first)
        is_variation = "variation" in row.cells["type"].casefold()
        reference = row.cells.get("parent", "")
        if is_variation:
            owner = next(iter(parents.get(reference, ())), _Parent(row.line, {"sku": reference}, {}))
        else:
            owner = _Parent(row.line, row.cells, {})
        external_id, sku = _get_external_id(owner.id_cells, first_lines), owner.id_cells.get("sku")
        try:
            if is_variation and len(parents.get(reference, ())) != 1:
                cause = "names several products" if reference in parents else "is not in the file"
                raise ValueError(f'The variation\'s parent "{reference[:255]}" {cause}.')
            if sku and first_lines[sku] != owner.line:
                # A distinct id fails this product alone, and not the first one with the SKU.
                external_id = f"id:{owner.id_cells.get('id') or owner.line}"
                raise ValueError(f'The SKU "{sku[:255]}" is already that of line {first_lines[sku]}.')
            if is_variation:
                yield _parse_variation(row, external_id, owner.options)
            else:
                yield _parse_product(row, external_id, options)
        except ValueError as error:
            yield FeedRow(row.line, external_id, error=row.error or str(error))


def _parse_product(row: TableRow, external_id: str, options: ImportOptions) -> FeedRow:
    cells = row.cells
    visibility = cells.get("visibility in catalog", "").casefold()
    is_searchable = _is_published(cells) and visibility not in _UNSEARCHABLE_VISIBILITIES
    product = {"title": html.unescape(cells["name"])}
    if cells.keys() & {"published", "visibility in catalog"}:
        product["withdrawn"] = "no" if is_searchable else "yes"
    if "categories" in cells:
        # The deepest category is the most specific: "Sale, Clothing > Shirts".
        categories = _split_list(cells["categories"])
        product["category"] = max(categories, key=lambda path: path.count(">"), default="")
    if cells.get("categories"):
        # Any category may specify the department: "Women, Clothing > Shirts".
        product["department"] = cells["categories"]
    if "brands" in cells:
        product["brand"] = next(iter(_split_list(cells["brands"])), "")
    if cells.get("external URL"):
        product["url"] = cells["external URL"]
    elif options.shop_url and cells.get("id"):
        product["url"] = f"{options.shop_url.rstrip('/')}/?post_type=product&p={_get_post_id(cells)}"
    attributes = _get_attributes(cells)
    # A variable product's attributes only list the values that its variations choose from.
    colour_and_size = {} if "variable" in cells["type"].casefold() else extract_colour_and_size(attributes)
    tags = split_tags(", ".join(_split_list(cells.get("tags", "")))) + extract_option_tags(attributes)
    return FeedRow(
        row.line,
        external_id,
        product=product | colour_and_size | _get_pricing_fields(cells),
        photos=_split_list(cells.get("images", "")),
        error=row.error,
        tags=tags if tags or "tags" in cells else None,
    )


def _parse_variation(row: TableRow, parent_external_id: str, parent_options: dict[str, str]) -> FeedRow:
    variant = _get_pricing_fields(row.cells) | {"external_id": _get_external_id(row.cells)}
    if attributes := _get_attributes(row.cells):
        variant |= extract_colour_and_size(attributes)
    if parent_options["size"] and not variant.get("size"):  # An empty size means "any size".
        variant["size"] = parent_options["size"]
    # A product in one colour has it on the parent alone.
    if (colour := parent_options["colour"]) and "," not in colour and not variant.get("colour"):
        variant["colour"] = colour
    if "published" in row.cells:
        variant["withdrawn"] = "no" if _is_published(row.cells) else "yes"
    photos = _split_list(row.cells.get("images", ""))
    return FeedRow(
        row.line,
        parent_external_id,
        photos=photos,
        variant=variant,
        variant_photo=photos[0] if photos else "",
        error=row.error,
    )


def _get_post_id(cells: dict[str, str]) -> str:
    return cells.get("id", "").removesuffix(
        ".0"
    )  # Data frames write an integer column with blanks as floats.


def _get_external_id(cells: dict[str, str], skus: Container[str] = ()) -> str:
    """Return the SKU, or else the ID. An ID that equals one of `skus` is prefixed to avoid a collision."""
    post_id = _get_post_id(cells)
    return cells.get("sku") or (f"id:{post_id}" if post_id and post_id in skus else post_id)


def _is_published(cells: dict[str, str]) -> bool:
    """Interpret the status: 1 is published, 0 private, -1 a draft and 2 pending review."""
    status = cells.get("published") or "1"
    return parse_boolean(status, "published") and not status.startswith("2")


def _get_pricing_fields(cells: dict[str, str]) -> dict[str, str]:
    columns = {
        "in_stock": "in stock",
        "price": "regular price",
        "sale_price": "sale price",
        "barcode": "barcode",
    }
    # An export contains only the columns that the merchant selected.
    fields = {
        name: cells[column] for name, column in (columns | _SALE_DATE_COLUMNS).items() if column in cells
    }
    return fields | dict.fromkeys(_SALE_DATE_COLUMNS, "") if fields.get("sale_price") == "" else fields


def _get_attributes(cells: dict[str, str]) -> list[tuple[str, str]]:
    return [
        (name, ", ".join(_split_list(cells.get(f"attribute {number} value(s)", ""))))
        for number in _ATTRIBUTE_NUMBERS
        if (name := cells.get(f"attribute {number} name"))
    ]


def _split_list(cell: str) -> list[str]:
    return [item.replace("\\,", ",").replace("&amp;", "&") for item in _LIST_SEPARATOR.split(cell) if item]


TABLE_FORMAT = TableFormat(
    name="WooCommerce export",
    fields={name: aliases.split("|") if aliases else [] for name, aliases in _HEADER_ALIASES.items()},
    required_fields=frozenset({"type", "name"}),
    parse_rows=_parse_rows,
    variant_fields=("parent", *(f"attribute {number} name" for number in _ATTRIBUTE_NUMBERS)),
    detector=_is_woocommerce_export,
    requires_shop_url=True,
)
