"""Importing an export and its photos, in a real browser against a real stack."""

import os

from playwright.sync_api import expect

from tests.support.browser import has_no_horizontal_overflow, log_in
from tests.support.feeds import make_zip
from tests.support.sample_feeds import SHOPIFY_CSV
from tests.support.synthetic_images import make_garment_jpeg


def test_shopify_export_and_large_zip_become_searchable_variants(page, stack_shop, tmp_path):
    designs = {"red": ("shirt", "red"), "green": ("shirt", "green"), "back": ("shirt", "navy")}
    photos = {f"{name}.jpg": make_garment_jpeg(*design) for name, design in designs.items()}
    photos["skirt.jpg"] = make_garment_jpeg("skirt", "purple")
    # The padding makes the upload span two chunks.
    (tmp_path / "photos.zip").write_bytes(make_zip({"padding.bin": os.urandom(9_000_000), **photos}))
    (tmp_path / "export.csv").write_text(SHOPIFY_CSV)
    (tmp_path / "street.jpg").write_bytes(photos["green.jpg"])

    log_in(page, stack_shop)
    page.get_by_role("navigation", name="Sections").get_by_role("link", name="Import").click()
    page.locator("[name=files]").set_input_files([tmp_path / "export.csv", tmp_path / "photos.zip"])
    expect(page.get_by_text("Read as: Shopify export")).to_be_visible()
    expect(page.get_by_text("Red, Green · S, M")).to_be_visible()
    assert has_no_horizontal_overflow(page)
    page.get_by_label("Which currency").fill("chf")
    page.get_by_label("your shop's URL").fill("my.example")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator(".badge.done")).to_be_visible()

    page.goto(stack_shop.url)
    page.locator("[type=file]").first.set_input_files(tmp_path / "street.jpg")
    match = page.locator("[data-product=shirt]")
    expect(match).to_contain_text("59.00 CHF")
    expect(match).to_contain_text("Green · S")
    expect(match).to_have_attribute("href", "https://my.example/products/shirt")


def test_table_dropped_on_overview_is_previewed_imported_and_undone(page, stack_shop, tmp_path):
    (tmp_path / "top.jpg").write_bytes(make_garment_jpeg("shirt", "red"))
    (tmp_path / "catalogue.csv").write_text("id,image,title,price,currency\ntop,top.jpg,Shirt,19.90,EUR\n")
    (tmp_path / "prices.csv").write_text("id,price\ntop,1990\n")
    stack_shop.run("import", tmp_path / "catalogue.csv")
    products_url = f"{stack_shop.stack.url}/manage/{stack_shop.slug}/products/"

    log_in(page, stack_shop)
    page.get_by_label("Add catalogue photos").set_input_files(tmp_path / "prices.csv")
    expect(page.get_by_role("list", name="Changed")).to_contain_text("price 19.90 → 1990.00")
    expect(page.get_by_role("alert")).to_contain_text("10-fold")
    assert has_no_horizontal_overflow(page)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator(".badge.done")).to_be_visible()
    assert "19.90" not in page.request.get(products_url).text()

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("status")).to_contain_text("1 product restored")
    assert "19.90" in page.request.get(products_url).text()
