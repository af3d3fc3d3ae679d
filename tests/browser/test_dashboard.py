"""An administrator's routine tasks, in a real browser against a real stack."""

import csv

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import has_no_horizontal_overflow, log_in
from tests.support.synthetic_images import draw_garment, encode_image, make_garment_jpeg


@pytest.fixture
def page(page):
    page.on("dialog", lambda dialog: dialog.accept())
    return page


def open_section(page, section):
    page.get_by_role("link", name=section, exact=True).click()
    assert has_no_horizontal_overflow(page)


def download_csv_rows(page, link_text):
    with page.expect_download() as download:
        page.get_by_role("link", name=link_text).click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_download_failed_rows_then_edit_correct_and_delete_products(page, stack_shop, tmp_path):
    two_garments = np.hstack([draw_garment("t-shirt", "red"), draw_garment("sweater", "green")])
    (tmp_path / "pair.jpg").write_bytes(encode_image(two_garments))
    (tmp_path / "skirt.jpg").write_bytes(make_garment_jpeg("skirt", "purple"))
    (tmp_path / "feed.csv").write_text("id,image\npair,pair.jpg\nskirt,skirt.jpg\nlost,lost.jpg\n")
    stack_shop.run("import", tmp_path / "feed.csv")
    log_in(page, stack_shop)
    (failed_row,) = download_csv_rows(page, "Download 1 failed row")
    assert (failed_row["import line"], failed_row["id"], failed_row["import error"]) == (
        "4",
        "lost",
        "lost.jpg: The file does not exist.",
    )

    open_section(page, "Products")
    page.get_by_role("searchbox").fill("PAIR")
    page.get_by_role("button", name="Find").click()
    page.get_by_role("link", name="pair").click()
    page.get_by_label("Price", exact=True).fill("19,90 €")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_label("Price", exact=True)).to_have_value("19.90")
    assert has_no_horizontal_overflow(page)

    page.get_by_role("link", name="pair.jpg").click()
    page.get_by_role("button", name="Crop", exact=True).click()
    bounds = page.locator(".annotated-photo").bounding_box()
    page.mouse.move(bounds["x"] + bounds["width"] / 2, bounds["y"] + 1)
    page.mouse.down()
    page.mouse.move(bounds["x"] + bounds["width"] + 9, bounds["y"] + bounds["height"] + 9, steps=3)
    page.mouse.up()
    page.get_by_label("Product type").select_option("upper")
    expect(page.get_by_label("Waist")).to_be_hidden()
    page.get_by_label("Material").select_option("velvet")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".attribute-list")).to_contain_text("material velvet corrected")
    expect(page.locator(".attribute-list")).to_contain_text("colour green")
    expect(page.locator("[name=right]")).to_have_value("100.0")
    assert has_no_horizontal_overflow(page)

    open_section(page, "Products")
    page.get_by_label("Select skirt").check()
    page.get_by_role("button", name="Hide", exact=True).click()
    exported_products = {
        row["id"]: (row["price"], row["hidden"]) for row in download_csv_rows(page, "Export CSV")
    }
    assert (exported_products["pair"], exported_products["skirt"]) == (("19.90", "no"), ("", "yes"))
    page.get_by_label("Select pair").check()
    page.get_by_label("This page").check()
    expect(page.locator(".selection-bar output")).to_have_text(f"{len(exported_products)} selected")
    assert has_no_horizontal_overflow(page)
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", name="No products yet")).to_be_visible()


def test_manage_auxiliary_photos_api_keys_and_invitations(page, stack_shop):
    log_in(page, stack_shop)
    open_section(page, "Auxiliary")
    photo = {"name": "street.jpg", "mimeType": "image/jpeg", "buffer": make_garment_jpeg("shirt", "navy")}
    page.get_by_label("Add auxiliary photos").set_input_files(photo)
    expect(page.locator(".tile img").last).to_have_js_property("naturalWidth", 384)
    page.get_by_label("Select street.jpg").check()
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("1 photo is deleted")).to_be_visible()

    open_section(page, "Settings")
    open_section(page, "API keys")
    page.get_by_label("What is it for?").fill("Website")
    page.get_by_role("button", name="Create a key").click()
    expect(page.locator("#secret")).to_contain_text("s2s_")
    assert has_no_horizontal_overflow(page)
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("No keys yet")).to_be_visible()

    open_section(page, "Administrators")
    page.get_by_label("Who is it for?").fill("A colleague")
    page.get_by_role("button", name="Invite").click()
    invitation_url = page.locator("#secret").inner_text()
    page.get_by_role("button", name="Log out").click()
    page.goto(invitation_url)
    page.get_by_label("Username").fill(f"colleague-of-{stack_shop.slug}")
    for field in page.locator("[type=password]").all():
        field.fill("a password of their own")
    page.get_by_role("button", name="Create my account").click()
    expect(page).to_have_url(f"{stack_shop.stack.url}/manage/{stack_shop.slug}/")
