"""The built-in catalogue and its sample photos. tests/stack/test_lifecycle.py imports the whole catalogue."""

import csv

from tests.support.factories import import_and_index, make_product_record
from tests.support.storefront_client import StorefrontClient
from webapp.demo.catalogue import load_products, write_catalogue


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_catalogue_is_deterministic_and_lists_each_photo(tmp_path):
    products = [load_products()[name] for name in ("demo-flannel-check-shirt", "demo-slim-jeans")]
    write_catalogue(products, tmp_path / "first")
    write_catalogue(products, tmp_path / "second")
    files = read_files(tmp_path / "first")
    assert files == read_files(tmp_path / "second")
    rows = list(csv.DictReader(files.pop("catalogue.csv").decode().splitlines()))
    assert {row["image"] for row in rows} == files.keys()
    assert len(set(files.values())) == 4


def test_sample_is_offered_only_in_shop_with_its_product(shop, other_shop, extractor, tmp_path):
    external_id = "demo-polka-dot-midi-dress"
    write_catalogue([load_products()[external_id]], tmp_path)
    photo = (tmp_path / f"{external_id}-red.jpg").read_bytes()
    import_and_index(shop, [make_product_record(external_id, photo)])

    storefront = StorefrontClient(**{"Accept-Language": "de"})
    page = storefront.landing_page
    assert page.get_attribute_values('name="sample" value') == ["dotted-dress"]
    assert "Ein rotes Kleid mit Punkten" in page.text
    assert storefront.get("/samples/dotted-dress.jpg").response["Content-Type"] == "image/jpeg"
    assert storefront.get("/samples/unknown.jpg").status_code == 404
    assert storefront.post(page.get_form_action("sample"), sample="dotted-dress").product_ids == [external_id]
    assert storefront.post(page.get_form_action("sample"), sample="unknown").status_code == 404

    other_storefront = StorefrontClient("other")
    assert 'name="sample"' not in other_storefront.landing_page.text
    assert other_storefront.post("/shops/other/sample", sample="dotted-dress").status_code == 404
