"""The catalogue export imports again without loss, after any edit or spreadsheet round trip."""

import csv
import io
import re
import shutil
import subprocess
import zipfile
from decimal import Decimal

import pytest

from tests.support.factories import SAMPLE_PHOTOS, create_product, import_products, make_product_record
from tests.support.feeds import get_failure_messages, run_import
from webapp.catalogue.models import Product, Role, Variant
from webapp.imports import export
from webapp.imports.editing import edit_product

FEED = """\
id,image,title,brand,price,sale_price,currency,url,in_stock,variant,colour,size,barcode,sale_ends_at,tags
007,u2.jpg|u1.jpg,"=SUM(""x""); 'é', 衬衫",@h,1299.00,0.90,EUR,"https://a.example/?a=1,2",1,,,,,,=a;1-2
dress,u5.jpg,Dress,+plus,12.05,,GBP,https://shop.example/y,no,4006381333931,yellow,10-12,0012345678905,,
dress,u6.jpg,,,25.00,20.00,,,yes,1E5,green,8.5,,2099-01-31T23:00:00+01:00,
dress,u6.jpg,,,26.00,,,,yes,,green,"9,5",,,
1.10,u3.jpg,TRUE,1.000,1.2550,1.2000,KWD,,yes,,,3/4,,,50%
1.1,u4.jpg,12:30,,1200,,JPY,,yes,,,,,,
lost,gone.jpg,Lost,,5.00,,USD,,,,,,,,
"""
LOCALE_SETTING = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Setup/L10N">
<prop oor:name="ooSetupSystemLocale"><value>{}</value></prop></item>
</oor:items>"""


def get_catalogue(shop):
    links = Product.photos.through.objects.filter(product__shop=shop).order_by("product", "pk")
    return {
        "products": list(shop.products.order_by("pk").values()),
        "photos": list(links.values_list("product", "photo")),
        "variants": list(Variant.objects.filter(product__shop=shop).order_by("pk").values()),
    }


def write_rows(path, rows, delimiter=","):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


def assert_import_changes_nothing(shop, path):
    catalogue = get_catalogue(shop)
    job = run_import(shop, path)
    assert list(job.failed_rows.values_list("external_id", flat=True)) == ["lost"]  # Its photo is missing.
    assert (get_catalogue(shop), job.products_unchanged) == (catalogue, 6)


@pytest.fixture
def export_path(shop_admin_client, shop, other_shop, extractor, tmp_path, monkeypatch):
    for name, photo in SAMPLE_PHOTOS.items():
        (tmp_path / f"{name}.jpg").write_bytes(photo)
    (tmp_path / "feed.csv").write_text(FEED, "utf-8")
    run_import(shop, tmp_path / "feed.csv")
    variants = [{"size": "S", "withdrawn": True}, {"size": "M"}]
    create_product(shop, "bare", variants, title="'=quoted", in_stock=False, withdrawn=True, hidden=True)
    create_product(other_shop, "foreign")
    monkeypatch.setattr(export, "_PRODUCT_BATCH_SIZE", 4)
    (tmp_path / "export.csv").write_bytes(
        shop_admin_client.get("/manage/main/products/export.csv").getvalue()
    )
    return tmp_path / "export.csv"


@pytest.fixture
def rows(export_path):
    return list(csv.DictReader(io.StringIO(export_path.read_text("utf-8-sig"))))


def test_export_has_one_row_per_variant_and_each_value_once(rows):
    assert [(row["id"], row["title"][:5], row["price"], row["currency"]) for row in rows] == [
        ("'007", "'=SUM", "1299.00", "EUR"),
        ("dress", "Dress", "12.05", "GBP"),
        ("dress", "", "25.00", ""),
        ("dress", "", "26.00", ""),
        ("'1.10", "'TRUE", "1.255 KWD", "KWD"),
        ("'1.1", "'12:3", "1200", "JPY"),
        ("lost", "Lost", "5.00", "USD"),
        ("bare", "''=qu", "", ""),
        ("bare", "", "", ""),
    ]
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@"))]


def test_importing_the_export_or_any_one_row_changes_nothing(shop, export_path, rows):
    assert_import_changes_nothing(shop, export_path)
    catalogue = get_catalogue(shop)
    for row in rows:
        assert run_import(shop, write_rows(export_path, [row])).products_unchanged == 1, row
        assert get_catalogue(shop) == catalogue, row


@pytest.mark.parametrize("row_index", [1, 2, 3])
def test_one_edited_row_changes_only_its_variant(shop, export_path, rows, row_index):
    catalogue = get_catalogue(shop)
    run_import(shop, write_rows(export_path, [rows[row_index] | {"price": "99.50", "in_stock": "no"}]))
    catalogue["variants"][row_index] |= {"price": Decimal("99.50"), "in_stock": False}
    assert get_catalogue(shop) == catalogue


@pytest.mark.parametrize(
    "table",
    [
        "id,sku,price\ndress,1E5,30",
        "variant,price\n1E5,30",
        "sku,price\n1E5,30",
        "ean,price\n0012345678905,30",
    ],
)
def test_sku_or_barcode_column_identifies_one_variant(shop, export_path, table):
    catalogue = get_catalogue(shop)
    export_path.write_text(table + "\n")
    assert get_failure_messages(run_import(shop, export_path)) == []
    catalogue["variants"][1 if table.startswith("ean") else 2]["price"] = 30
    assert get_catalogue(shop) == catalogue


def test_conflicting_cells_fail_their_product(shop, export_path, rows):
    catalogue = get_catalogue(shop)
    conflicts = {
        "brand": [rows[1], rows[2] | {"brand": "Other"}],
        "price": [rows[2], rows[2] | {"price": "24"}],
    }
    for column, conflicting_rows in conflicts.items():
        (message,) = get_failure_messages(run_import(shop, write_rows(export_path, conflicting_rows)))
        assert f"different values for {column}" in message
    assert get_catalogue(shop) == catalogue


def test_price_typed_into_the_export_replaces_a_manual_edit(shop, export_path):
    product = shop.products.get(external_id="007")
    edit_product(product, {}, {product.variants.get().pk: {"price": Decimal(5)}}, author="admin")
    run_import(shop, export_path)
    assert product.variants.get().price == 1299


def test_export_with_photos_creates_the_same_catalogue_in_another_shop(
    export_path, shop_admin_client, shop, other_shop
):
    def get_rows(shop):
        return [row for row in export.iter_catalogue_rows(shop) if row[0] not in ("lost", "bare", "foreign")]

    import_products(shop, [make_product_record("street", SAMPLE_PHOTOS["l1"])], Role.AUXILIARY)
    archive_path = export_path.with_suffix(".zip")
    archive_path.write_bytes(shop_admin_client.get("/manage/main/products/export.zip").getvalue())
    with zipfile.ZipFile(archive_path) as archive:
        assert len(archive.namelist()) == 1 + 6
    run_import(other_shop, archive_path)
    assert len(get_rows(shop)) == 6
    assert get_rows(other_shop) == get_rows(shop)


@pytest.mark.parametrize(("decimal_mark", "group_mark", "delimiter"), [(".", ",", ","), (",", ".", ";")])
def test_export_survives_a_spreadsheets_conversions(
    shop, export_path, rows, decimal_mark, group_mark, delimiter
):
    """A spreadsheet drops zeros and group marks, rounds long numbers, and converts dates and booleans."""
    number = re.compile(rf"(\d+|\d{{1,3}}([{group_mark}]\d{{3}})+)([{decimal_mark}]\d+)?(E\d+)?")

    def convert_cell(cell):
        if number.fullmatch(cell):
            value = float(cell.replace(group_mark, "").replace(decimal_mark, "."))
            return f"{value:.11G}".replace(".", decimal_mark)
        return "46000" if re.fullmatch(r"\d+([-/:]\d+)+|TRUE|\d+%", cell) else cell

    saved_rows = [{column: convert_cell(cell) for column, cell in row.items()} for row in rows]
    assert_import_changes_nothing(shop, write_rows(export_path, saved_rows, delimiter))


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice Calc is not installed.")
@pytest.mark.parametrize(("locale", "language_id", "delimiter"), [("en-US", 1033, ","), ("de-DE", 1031, ";")])
def test_export_survives_libreoffice_calc(shop, export_path, tmp_path, locale, language_id, delimiter):
    profile_directory, output_directory = tmp_path / "profile", tmp_path / "saved"
    (profile_directory / "user").mkdir(parents=True)
    (profile_directory / "user/registrymodifications.xcu").write_text(LOCALE_SETTING.format(locale))
    # Comma, double quote, UTF-8, from line 1. Quoted cells and special numbers are converted too.
    input_filter = f"CSV:44,34,76,1,,{language_id},false,true"
    output_filters = {"csv": f"csv:Text - txt - csv (StarCalc):{ord(delimiter)},34,76", "xlsx": "xlsx"}
    for extension, output_filter in output_filters.items():
        options = [
            f"-env:UserInstallation={profile_directory.as_uri()}",
            "--headless",
            f"--infilter={input_filter}",
        ]
        subprocess.run(
            ["soffice", *options, "--convert-to", output_filter, "--outdir", output_directory, export_path],
            check=True,
            timeout=120,
        )
        assert_import_changes_nothing(shop, output_directory / f"export.{extension}")
