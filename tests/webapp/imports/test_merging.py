"""A file changes the values that it names, and nothing else."""

from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from tests.support.catalogue_state import (
    INITIAL_TABLE,
    finish_without_analysis,
    get_catalogue_state,
    get_photo_values,
    get_variant_values,
    import_text,
)
from tests.support.feeds import get_failure_messages, start_import
from webapp.catalogue.models import Variant
from webapp.catalogue.products import delete_products
from webapp.core.csv_export import generate_csv_chunks
from webapp.imports import jobs, runner
from webapp.imports.editing import edit_product
from webapp.imports.errors import MergeError
from webapp.imports.export import iter_catalogue_rows
from webapp.imports.failed_rows import get_failed_row_table
from webapp.imports.formats.native import EXPORT_COLUMNS
from webapp.imports.readers.sources import open_source
from webapp.imports.summary import summarize_import
from webapp.imports.types import ImportOptions
from webapp.imports.uploads import save_chunk
from webapp.storage.base import storage


def render_csv(headers, rows):
    return b"".join(generate_csv_chunks(headers, rows)).decode()


def get_export_rows(shop):
    return [dict(zip(EXPORT_COLUMNS, row, strict=True)) for row in iter_catalogue_rows(shop)]


def render_export(rows):
    return render_csv(EXPORT_COLUMNS, [list(row.values()) for row in rows])


@pytest.mark.parametrize(
    ("table", "indices", "changes"),
    [
        ("id,colour,size,in_stock\na,blue,s,0", [0], {"in_stock": False}),
        ("id,image,colour,price\na,,Blue,8", [0, 1], {"price": 8}),
        ("id,size,price\na,Medium,8", [1, 2], {"price": 8}),
        ("id,price\na,8", [0, 1, 2], {"price": 8}),
        ("id,in_stock\na,0", [0, 2], {"in_stock": False}),
        ("id,price,in_stock\na,,1", [1], {"in_stock": True}),
        ("sku,in_stock\na-1,0\na-3,0", [0, 2], {"in_stock": False}),
        ("id,price\na-2,8", [1], {"price": 8}),
        ("id,variant,colour\na,a-3,Ruby", [2], {"colour": "Ruby"}),
        ("id,variant,colour,size\na,r-1,Red,M", [2], {"external_id": "r-1"}),
        ("id,image,title,brand,variant,price\na,red.jpg,,,a-3,8", [2], {"price": 8}),
        ("id,image,title,brand,sale_price\na,,,,8", [0, 1, 2], {"sale_price": 8}),
    ],
)
def test_table_changes_only_the_named_values(shop, import_table, table, indices, changes):
    expected = get_catalogue_state(shop)
    for index in indices:
        expected["a"]["variants"][index] |= changes
    job = import_table(table + "\n")
    assert (get_failure_messages(job), job.products_changed) == ([], 1)
    assert get_catalogue_state(shop) == expected


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,Tint,size,in_stock\na,Blue,M,1\na,Red,M,0", 'unread column "Tint"'),
        ("id,Tint,size,price\na,Red,M,5", 'unread column "Tint"'),
        ("id,Tint,price\na,Red,5", 'unread column "Tint"'),
        ("id,price\na,5\na,6", "different values for price"),
        ("id,colour,size,price\na,Blue,,5\na,Blue,S,6", "different values for price"),
        ("id,variant,price\na,,5\na,a-1,40", "different values for price"),
        ("id,title\na,One\na,Two", "different values for title"),
        ("id,size,price\na,XL,5", "specify its colour"),
        ("id,sale_price\na,45", "sale price (45) exceeds the price (40)"),
        ("id,variant,price\na,a-1,5 USD", "other variants are priced in EUR"),
        ("sku,in_stock\nunknown,1", "No product has this id or SKU"),
    ],
)
def test_ambiguous_or_invalid_row_fails_and_changes_nothing(shop, import_table, table, message):
    expected = get_catalogue_state(shop)
    (failure,) = get_failure_messages(import_table(table + "\n"))
    assert message in failure
    assert get_catalogue_state(shop) == expected


def test_sku_of_two_products_fails(shop, import_table):
    import_table("id,variant\nb,a-1\n")
    job = import_table("sku,price\na-1,5\na-2,6\n")
    assert get_failure_messages(job) == [
        'Line 2: "a-1" identifies both "a" and "b". Add a column with the product id.'
    ]
    assert get_variant_values(shop, "a", "price") == [40, 6, 50]


def test_sku_column_is_the_product_id_beside_a_variant_column(shop, import_table):
    for price in 5, 6:
        import_table(f"sku,image,variant,price\nc,new.jpg,c,{price}\nc,new.jpg,c-2,7\n")
    assert get_variant_values(shop, "c", "external_id", "price") == [("c", 6), ("c-2", 7)]


def test_new_variant_inherits_from_its_colour_and_replaces_the_default_variant(shop, import_table):
    import_table('id,colour,size\na,Red,L\nb,,"S, M"\n')
    assert get_variant_values(shop, "a", "price", "url", "photo__name")[3] == (
        50,
        "https://shop.example/red",
        "red.jpg",
    )
    assert get_variant_values(shop, "b", "size", "price") == [("S", 30), ("M", 30)]


def test_only_a_complete_file_withdraws_and_withdrawn_rows_keep_their_data(shop, import_table):
    expected = get_catalogue_state(shop)
    table = "id,variant\na,a-1\na,a-2\n"
    import_table(table)
    assert get_catalogue_state(shop) == expected
    assert import_table(table, is_complete=True).products_withdrawn == 1
    expected["b"]["withdrawn"] = expected["a"]["variants"][2]["withdrawn"] = True
    assert get_catalogue_state(shop) == expected
    import_table(INITIAL_TABLE, is_complete=True)
    expected["b"]["withdrawn"] = expected["a"]["variants"][2]["withdrawn"] = False
    assert get_catalogue_state(shop) == expected


def test_table_uploaded_without_its_photos_changes_only_the_price(shop, import_table):
    expected = get_catalogue_state(shop)
    job = jobs.create_upload_draft(shop, "catalogue", "table.csv")
    save_chunk(job, "table.csv", INITIAL_TABLE.replace(",50,", ",55,").encode())
    jobs.start_job(job, ImportOptions())
    expected["a"]["variants"][2]["price"] = 55
    assert get_failure_messages(finish_without_analysis(job)) == []
    assert get_catalogue_state(shop) == expected


def test_photos_of_unnamed_variants_are_kept(shop, import_table):
    import_table("id,image,colour\na,new.jpg,Red\n")
    product = shop.products.get(external_id="a")
    assert get_photo_values(product, "name") == ["blue.jpg", "back.jpg", "new.jpg"]
    import_table("id,image\na,plain.jpg\n")
    assert get_photo_values(product, "name") == ["plain.jpg", "blue.jpg", "new.jpg"]
    assert get_variant_values(shop, "a", "photo__name") == ["blue.jpg", "blue.jpg", "new.jpg"]


@pytest.mark.parametrize("index", range(3))
def test_export_cut_down_to_one_row_changes_only_that_variant(shop, import_table, index):
    expected = get_catalogue_state(shop)
    row = next(row for row in get_export_rows(shop) if row["variant"] == f"a-{index + 1}")
    import_table(render_export([row | {"price": "12"}]))
    expected["a"]["variants"][index]["price"] = 12
    assert get_catalogue_state(shop) == expected


def test_edit_outlasts_its_source_but_not_a_typed_value(shop, import_table):
    product = shop.products.get(external_id="b")
    edit_product(product, {}, {product.variants.get().pk: {"price": Decimal(25)}}, author="ann")
    import_table(render_export(get_export_rows(shop)))
    import_table(INITIAL_TABLE)
    assert get_variant_values(shop, "b", "price") == [25]
    import_table(render_export([row | {"price": "30"} for row in get_export_rows(shop) if row["id"] == "b"]))
    assert get_variant_values(shop, "b", "price") == [30]


def test_invalid_edit_is_refused(shop, import_table):
    product = shop.products.get(external_id="a")
    first_pk = product.variants.first().pk
    for changes, message in [
        ({first_pk: {"sale_price": Decimal(41)}}, "exceeds the price"),
        ({-1: {"external_id": "a-1", "colour": "blue", "size": "S"}}, "same SKU, colour and size"),
    ]:
        with pytest.raises(MergeError, match=message):
            edit_product(product, {}, changes, author="ann")


def test_new_sale_price_is_not_confined_to_a_period_that_has_ended(shop, import_table):
    Variant.objects.update(sale_price=20, sale_ends_at=timezone.now() - timedelta(days=1))
    import_table("id,sale_price\nb,25\n")
    assert get_variant_values(shop, "b", "sale_price", "sale_ends_at") == [(25, None)]


def test_stated_department_outlasts_a_new_title(shop, import_table):
    import_table("id,gender\na,female\n")
    import_table("id,title\na,Men's shirt\nb,Men's kilt\n")
    assert dict(shop.products.values_list("external_id", "department")) == {"a": "women", "b": "men"}


@pytest.mark.parametrize("writer", ["edit", "table", "export", "earlier release"])
def test_title_decides_the_region_whoever_sets_it(shop, import_table, writer):
    product = shop.products.get(external_id="a")
    if writer == "edit":
        edit_product(product, {"title": "Linen trousers"}, author="ann")
    elif writer == "earlier release":
        shop.products.filter(pk=product.pk).update(
            title="Trousers", overridden_source_values={"title": "Linen shirt"}
        )
        import_table("id,brand\na,Acme\n")
    elif writer == "table":
        import_table("id,title\na,Linen trousers\n")
    else:
        import_table(render_export(get_export_rows(shop)).replace("Linen shirt", "Linen trousers"))
    assert get_photo_values(product, "declared_region") == ["lower"] * 3
    assert get_variant_values(shop, "a", "photo__name") == ["blue.jpg", "blue.jpg", "red.jpg"]
    assert shop.photos.count() == 4


def test_product_deleted_during_an_import_is_imported_whole(
    shop, import_table, monkeypatch, django_capture_on_commit_callbacks
):
    expected, commit_batch = get_catalogue_state(shop), runner._commit_batch

    def delete_and_commit(*args):
        with django_capture_on_commit_callbacks(execute=True):
            delete_products(shop, shop.products.all())
        return commit_batch(*args)

    monkeypatch.setattr(runner, "_commit_batch", delete_and_commit)
    assert import_table(INITIAL_TABLE).products_new == 2
    assert get_catalogue_state(shop) == expected
    assert all(storage.exists(photo.original_path) for photo in shop.photos.all())


@pytest.mark.parametrize(
    ("validator", "condition"), [("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")]
)
def test_new_image_at_a_known_url_is_found_by_revalidation(shop, tmp_path, http_server, validator, condition):
    version, statuses = "Mon, 04 Jan 2027 10:00:00 GMT", []

    def respond(request):
        statuses.append(304 if request.headers[condition] == version else 200)
        return statuses[-1], {validator: version}, version.encode() if statuses[-1] == 200 else b""

    table = f"id,image\na,{http_server.add_route('/a.jpg', respond)}\n"
    changed_counts = [import_text(shop, tmp_path, table).products_changed for _ in range(2)]
    version = "Tue, 05 Jan 2027 10:00:00 GMT"
    changed_counts += [import_text(shop, tmp_path, table).products_changed for _ in range(2)]
    assert (statuses, changed_counts) == ([200, 304, 200, 304], [0, 0, 1, 0])
    http_server.add_route("/a.jpg", (404, {}))
    assert get_failure_messages(import_text(shop, tmp_path, table)) == []
    with storage.open(shop.photos.get().original_path) as file:
        assert file.read() == version.encode()


def test_summary_shows_the_plan_and_saves_nothing(shop, import_table, tmp_path):
    expected = get_catalogue_state(shop)
    (tmp_path / "plain.jpg").write_bytes(b"another photo")
    (tmp_path / "next.csv").write_text(
        "id,image,category,gender,variant,price\n"
        "a,,,,a-1,4000\na,,,,a-2,40\nb,plain.jpg,,,,30\nc,new.jpg,Women > Tops,male,,5\nd,,,,,5\n"
    )
    job = start_import(shop, tmp_path / "next.csv", is_complete=True)
    with open_source(job) as source:
        summary = summarize_import(job, source)
    assert get_catalogue_state(shop) == expected
    assert {name: count for name, count in summary["counts"].items() if count} == {
        "new": 1,
        "changed": 2,
        "failed": 1,
        "variants_withdrawn": 1,
    }
    assert [tuple(change.values()) for change in summary["changes"]] == [
        ("changed", "a", "Blue / S", "price", "40.00", "4000.00"),
        ("changed", "b", "", "photos", "plain.jpg", "plain.jpg (different image)"),
        ("withdrawn", "a", "Red / M", "", "", ""),
        ("new", "c", "", "", "", ""),
    ]
    for warning, text in zip(
        summary["warnings"], ["40.00 to 4000.00", "replaced", "Women > Tops"], strict=True
    ):
        assert text in warning
    finish_without_analysis(job)
    assert (job.products_new, job.products_changed, job.failed_rows.count()) == (1, 2, 1)


def test_failed_rows_can_be_corrected_and_imported(shop, import_table):
    job = import_table(
        "id,image,size,price,note\nc,new.jpg,S,5,x\nc,new.jpg,M,five,y\nd,typo.jpg,,7,\ne,new.jpg,,8,\nb,,,9,\n"
    )
    headers, rows = get_failed_row_table(job)
    rows = list(rows)
    assert headers == ["id", "image", "size", "price", "note", "import line", "import error"]
    assert [(row[0], row[4], row[5], bool(row[6])) for row in rows] == [
        ("c", "x", "2", False),
        ("c", "y", "3", True),
        ("d", "", "4", True),
    ]
    corrected = render_csv(headers, rows).replace("five", "6").replace("typo.jpg", "red.jpg")
    assert get_failure_messages(import_table(corrected)) == []
    assert get_variant_values(shop, "c", "size", "price") == [("S", 5), ("M", 6)]
    assert get_photo_values(shop.products.get(external_id="d"), "name") == ["red.jpg"]
