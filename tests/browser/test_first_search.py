"""From an empty shop to its first search, in a real browser against a real stack."""

from playwright.sync_api import expect

from tests.support.browser import has_no_horizontal_overflow, make_file_payload
from tests.support.synthetic_images import make_garment_jpeg

CATALOGUE_PHOTOS = {
    "red_tee": make_garment_jpeg("t-shirt", "red"),
    "navy_shirt": make_garment_jpeg("shirt", "navy"),
    "green_sweater": make_garment_jpeg("sweater", "green"),
    "blue_trousers": make_garment_jpeg("trousers", "blue"),
}


def test_administrator_uploads_photos_and_shopper_finds_them(page, stack_shop):
    page.goto(stack_shop.url)
    page.get_by_role("link", name="log in and add photos").click()
    page.get_by_label("Username").fill(stack_shop.administrator)
    page.get_by_label("Password").fill(stack_shop.password)
    page.get_by_role("button", name="Log in").click()

    photos = [make_file_payload(content, name) for name, content in CATALOGUE_PHOTOS.items()] + [
        make_file_payload(b"text", "notes")
    ]
    page.get_by_label("Add catalogue photos").set_input_files(photos)
    expect(page.locator("#catalogue .indexed dd")).to_have_text("4")
    expect(page.get_by_role("listitem").filter(has_text="notes.jpg")).to_contain_text("not a JPEG")
    assert has_no_horizontal_overflow(page)
    page.get_by_role("link", name="navy_shirt.jpg").click()
    expect(page.locator("polygon")).to_have_count(20)

    page.get_by_role("link", name="Search", exact=True).click()
    page.get_by_label("Choose a photo").set_input_files(
        make_file_payload(make_garment_jpeg("t-shirt", "red", seed=1))
    )
    top_match = page.locator("#matches > li").first
    expect(top_match).to_contain_text("red tee")
    expect(top_match.locator(".matching-attributes")).to_contain_text("red")
    assert has_no_horizontal_overflow(page)
