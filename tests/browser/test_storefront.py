"""The storefront in a real browser, at phone and desktop sizes."""

import base64
import csv
import io
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest
import skimage.data
from axe_playwright_python.sync_playwright import Axe
from PIL import ExifTags, Image
from playwright.sync_api import expect

from s2s_engine.arrays import resize_image
from tests.support.browser import has_no_horizontal_overflow, log_in, make_file_payload
from tests.support.http_server import StubHttpServer
from tests.support.stack import StackShop
from tests.support.synthetic_images import draw_garment, draw_landscape, encode_image, make_garment_jpeg

DEVICES = {
    "phone": {"is_mobile": True, "has_touch": True},
    "desktop": {"viewport": {"width": 1280, "height": 800}},
}
UPPER_GARMENT_NAMES = [
    *(f"{colour} t-shirt" for colour in ("red", "green", "white", "black")),
    *("navy shirt", "green sweater", "orange sweater", "yellow dress", "pink dress"),
]
# The price, size, department and in_stock columns of each brand's products.
BRAND_COLUMNS = {
    "Alder": (20, "S", "women", "yes"),
    "Tern": (40, "M", "men", "yes"),
    "Vela": (60, "M", "women", "no"),
}
RED_T_SHIRT = make_file_payload(make_garment_jpeg("t-shirt", "red", seed=1))
ASTRONAUT = skimage.data.astronaut()[:, :400]
SMALL_ASTRONAUT = np.pad(resize_image(ASTRONAUT, 340, 435), ((77, 0), (0, 0), (0, 0)), "edge")
TWO_PEOPLE = np.hstack([SMALL_ASTRONAUT, ASTRONAUT])


@pytest.fixture(scope="module")
def merchant_site():
    """The shop's own website, which product links point to."""
    with StubHttpServer() as server:
        yield server


@pytest.fixture(scope="module")
def shop(stack, merchant_site, tmp_path_factory):
    """Every brand sells every garment, so ten garments give more than one page of upper-body products."""
    directory, shop = tmp_path_factory.mktemp("catalogue"), StackShop(stack)
    rows = [["id", "image", "title", "url", "currency", "brand", "price", "size", "department", "in_stock"]]
    for name in *UPPER_GARMENT_NAMES, "blue trousers":
        colour, shape = name.split()
        for index, (brand, columns) in enumerate(BRAND_COLUMNS.items()):
            # Each brand's photo is slightly darker, because a result shows identical pictures once.
            pixels, file_name = draw_garment(shape, colour).clip(index) - index, f"{brand} {name}.jpg"
            (directory / file_name).write_bytes(encode_image(pixels))
            rows.append([f"{brand} {name}", file_name, name, merchant_site.url, "EUR", brand, *columns])
    with (directory / "feed.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    shop.run("import", directory / "feed.csv")
    return shop


@pytest.fixture(params=DEVICES)
def page(request, new_page, shop):
    """The shop's home page. The test fails if the page makes a request to any other host."""
    page, hosts = new_page(reduced_motion="reduce", **DEVICES[request.param]), set()
    page.on("request", lambda request: hosts.add(urlsplit(request.url.removeprefix("blob:")).netloc))
    page.goto(shop.url)
    yield page
    assert hosts == {urlsplit(shop.url).netloc}


@contextmanager
def wait_for_navigation(page):
    previous_content = page.locator("main > *").element_handle()
    yield
    previous_content.wait_for_element_state("hidden")


def upload_photos(page, *photos, label="Choose a"):
    with wait_for_navigation(page):
        page.get_by_label(label).set_input_files(photos)


def click_and_wait(page, locator):
    with wait_for_navigation(page):
        locator.click()


def select_filter(page, menu_name, option_label):
    page.locator(f"#open-{menu_name}").click()
    click_and_wait(page, page.locator(f"#menu-{menu_name}").get_by_text(option_label, exact=True))


def submit_text_query(page, text):
    page.get_by_role("searchbox").fill(text)
    with wait_for_navigation(page):
        page.get_by_role("searchbox").press("Enter")


def get_match_ids(page):
    links = page.locator("#matches [data-product]")
    return links.evaluate_all("links => links.map(link => link.dataset.product)")


def get_first_match_name(page):
    return get_match_ids(page)[0].split(maxsplit=1)[1]


def get_match_brands(page):
    return {match_id.split()[0] for match_id in get_match_ids(page)}


def get_box(page):
    return [float(value) for value in page.locator("[data-box]").get_attribute("data-box").split(",")]


def drag_on_photo(page, start, end):
    """Drag between two points in fractions of the photo, by touch if the device supports it."""
    bounds = page.locator(".annotated-photo").bounding_box()
    first, middle, last = (
        {"x": bounds["x"] + x * bounds["width"], "y": bounds["y"] + y * bounds["height"]}
        for x, y in np.linspace(start, end, 3).tolist()
    )
    if page.evaluate("navigator.maxTouchPoints"):
        session = page.context.new_cdp_session(page)
        for phase, points in ("Start", [first]), ("Move", [middle]), ("Move", [last]), ("End", []):
            session.send("Input.dispatchTouchEvent", {"type": f"touch{phase}", "touchPoints": points})
    else:
        page.mouse.move(**first)
        page.mouse.down()
        page.mouse.move(**last, steps=2)
        page.mouse.up()


def dispatch_file_event(page, event_type, content):
    """Drop or paste a file."""
    script = """([type, encoded]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([Uint8Array.from(atob(encoded), (char) => char.charCodeAt())], "photo"));
        const EventClass = type === "drop" ? DragEvent : ClipboardEvent;
        const options = { bubbles: true, dataTransfer: transfer, clipboardData: transfer };
        document.body.dispatchEvent(new EventClass(type, options));
    }"""
    with wait_for_navigation(page):
        page.evaluate(script, [event_type, base64.b64encode(content).decode()])


def assert_accessible(page):
    assert has_no_horizontal_overflow(page)
    results = Axe().run(page)
    assert results.violations_count == 0, results.generate_report()


def test_photo_search_with_pagination_filters_history_and_click(page):
    assert_accessible(page)
    upload_photos(page, RED_T_SHIRT)
    first_page_ids = get_match_ids(page)
    assert (get_first_match_name(page), len(first_page_ids)) == ("red t-shirt", 24)
    expect(page.get_by_role("status")).to_have_text("24 matches shown")
    expect(page.locator('[data-product="Alder red t-shirt"]')).to_contain_text("€20.00")
    for image in page.get_by_alt_text("Your photo"), page.locator("#matches img").first:
        expect(image).not_to_have_js_property("naturalWidth", 0)
    assert_accessible(page)

    page.get_by_role("link", name="Show more").click()
    expect(page.locator("#matches > li")).to_have_count(27)
    all_ids = get_match_ids(page)
    assert all_ids[:24] == first_page_ids and len(set(all_ids)) == 27

    select_filter(page, "colour", "Green")
    assert get_first_match_name(page) == "green t-shirt"
    assert all("green" in match_id for match_id in get_match_ids(page))
    expect(page.locator("#open-colour")).to_be_focused()
    select_filter(page, "brand", "Tern")
    click_and_wait(page, page.locator("#menu-brand").get_by_text("Vela"))
    assert get_match_brands(page) == {"Tern", "Vela"}
    assert_accessible(page)
    page.keyboard.press("Escape")
    click_and_wait(page, page.get_by_text("In stock"))
    filtered_ids = get_match_ids(page)
    assert filtered_ids == ["Tern green t-shirt", "Tern green sweater"]

    page.reload()
    assert get_match_ids(page) == filtered_ids
    expect(page.get_by_alt_text("Your photo")).not_to_have_js_property("naturalWidth", 0)
    with wait_for_navigation(page):
        page.evaluate("history.go(-4)")
    assert get_match_ids(page) == all_ids
    with page.expect_response("**/clicks") as click_response, page.expect_popup():
        page.locator("[data-product]").last.click()
    assert click_response.value.status == 204


def test_text_search_with_filters_and_similar_products(page):
    submit_text_query(page, "yellow dress")
    assert get_first_match_name(page) == "yellow dress"
    page.locator("#open-price").click()
    page.get_by_label("From", exact=True).fill("30")
    click_and_wait(page, page.get_by_role("button", name="Apply"))
    assert get_match_brands(page) == {"Tern", "Vela"}
    select_filter(page, "size", "S")
    page.keyboard.press("Escape")
    click_and_wait(page, page.get_by_role("link", name="Clear filters"))
    select_filter(page, "department", "Men")
    page.locator("#menu-department").get_by_label("Close").click()
    assert get_match_brands(page) == {"Tern"}

    similar_link = page.get_by_role("link", name="More like red t-shirt")
    similar_link.scroll_into_view_if_needed()
    text_match_ids, scroll_top = get_match_ids(page), page.evaluate("scrollY")
    click_and_wait(page, similar_link)
    expect(page.get_by_role("heading", level=1)).to_be_focused()
    expect(page.locator(".example-product")).to_contain_text("red t-shirt")
    assert "t-shirt" in get_match_ids(page)[0] and "Tern red t-shirt" not in get_match_ids(page)
    assert_accessible(page)
    submit_text_query(page, "in black")
    assert get_match_ids(page)[0] == "Tern black t-shirt"
    with wait_for_navigation(page):
        page.evaluate("history.go(-2)")
    assert (get_match_ids(page), page.evaluate("scrollY")) == (text_match_ids, scroll_top)


def test_hotspots_box_and_parts_refine_without_another_upload(page):
    upload_photos(page, make_file_payload(encode_image(TWO_PEOPLE)))
    uploads = []
    page.on("request", lambda request: request.url.endswith("/search") and uploads.append(request))
    assert get_box(page)[0] > 0.4
    click_and_wait(page, page.locator(".hotspot").last)
    assert get_box(page)[2] < 0.6
    expect(page.locator(".garments a").last).to_have_attribute("aria-current", "true")

    with wait_for_navigation(page):
        drag_on_photo(page, (0.98, 0.98), (0.46, 0.25))
    assert get_box(page) == pytest.approx([0.46, 0.25, 0.98, 0.98], abs=0.02)
    assert "orange" in get_match_ids(page)[0]
    click_and_wait(page, page.get_by_role("button", name="Look for trousers or a skirt"))
    assert get_first_match_name(page) == "blue trousers"
    page.locator("#box").focus()
    with wait_for_navigation(page):
        for key in "ArrowLeft", "Shift+ArrowUp", "Enter":
            page.keyboard.press(key)
    assert get_box(page) == pytest.approx([0.44, 0.25, 0.96, 0.96], abs=0.02)
    expect(page.locator("#box")).to_be_focused()
    page.get_by_label("collar", exact=True).focus()
    with wait_for_navigation(page):
        page.keyboard.press("Space")
    expect(page.get_by_label("collar", exact=True)).to_be_checked()
    assert uploads == []

    upload_photos(page, RED_T_SHIRT, label="Add a photo")
    first_example, second_example = page.locator(".example").all()
    click_and_wait(page, second_example.get_by_text("sleeves"))
    assert "part=0.collar&part=1.sleeves" in page.url
    assert_accessible(page)
    click_and_wait(page, second_example.get_by_text("collar"))
    expect(first_example.get_by_label("collar")).not_to_be_checked()
    click_and_wait(page, page.get_by_label("Remove photo 2"))
    assert "other=" not in page.url

    click_and_wait(page, page.get_by_label("Delete my photo now"))
    page.go_back()
    expect(page.get_by_text("You can go on with these results")).to_be_visible()


def test_large_photo_is_downscaled_upright_and_undecodable_photo_is_sent_unchanged(page):
    page.evaluate("""() => {
        const originalFetch = fetch;
        window.fetch = (url, options) => {
            window.uploadSize = options.body?.get("image")?.size ?? window.uploadSize;
            return originalFetch(url, options);
        };
    }""")
    exif, jpeg_buffer = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(draw_garment("dress", "pink"))).resize((3200, 2400)).save(
        jpeg_buffer, "JPEG", exif=exif, quality=98
    )
    dispatch_file_event(page, "drop", jpeg_buffer.getvalue())
    assert get_first_match_name(page) == "pink dress"
    assert page.evaluate("uploadSize") < len(jpeg_buffer.getvalue()) / 5
    expect(page.get_by_alt_text("Your photo")).to_have_js_property("naturalHeight", 1024)

    tiff_buffer = io.BytesIO()
    Image.fromarray(draw_garment("trousers", "blue")).save(tiff_buffer, "TIFF")
    tiff = tiff_buffer.getvalue()
    dispatch_file_event(page, "paste", tiff)
    assert (get_first_match_name(page), page.evaluate("uploadSize")) == ("blue trousers", len(tiff))


def test_loading_state_and_error_messages(page):
    page.get_by_label("Choose a photo").set_input_files(make_file_payload(b"text"))
    expect(page.get_by_role("alert")).to_contain_text("Try a JPEG")

    page.get_by_label("Choose a photo").set_input_files([RED_T_SHIRT] * 5)
    expect(page.get_by_role("alert")).to_contain_text("up to 4 photos")
    noise = np.random.default_rng(0).integers(0, 255, (900, 900, 3), np.uint8)
    page.get_by_label("Choose a photo").set_input_files(make_file_payload(encode_image(noise)[:400_000]))
    expect(page.get_by_role("alert")).to_contain_text("cut short")

    pending_routes = []
    page.route("**/search", lambda route: pending_routes.append(route), times=1)
    with page.expect_request("**/search"):
        picker_label = "Take a photo" if page.evaluate("navigator.maxTouchPoints") else "Choose a photo"
        page.get_by_label(picker_label).set_input_files(make_file_payload(encode_image(draw_landscape())))
    expect(page.get_by_role("status")).to_have_text("Looking at your photo…")
    expect(page.locator("#preview")).to_be_visible()
    pending_routes[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("Check your connection")
    click_and_wait(page, page.get_by_role("button", name="Try again"))
    expect(page.get_by_role("heading", name="No clothing found")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()

    previous_box = get_box(page)
    drag_on_photo(page, previous_box[2:], (0.95, 0.95))
    expect(page.get_by_role("alert")).to_contain_text("no clothing in that box")
    assert get_box(page) == previous_box
    assert_accessible(page)
    submit_text_query(page, "navy shirt")
    assert get_first_match_name(page) == "navy shirt"


@pytest.mark.parametrize("device", DEVICES)
def test_photo_search_and_filter_work_without_javascript(new_page, shop, device):
    page = new_page(java_script_enabled=False, **DEVICES[device])
    page.goto(shop.url)
    page.get_by_label("Choose a photo").set_input_files(RED_T_SHIRT)
    page.get_by_role("button", name="Search with this photo").click()
    expect(page.locator("#matches > li").first).to_contain_text("red t-shirt")
    expect(page.get_by_role("img", name="Your photo", exact=True)).to_be_visible()
    page.locator("#open-colour").click()
    page.get_by_role("button", name="Green").click()
    expect(page.locator("#matches > li").first).to_contain_text("green t-shirt")


def test_embed_script_works_without_cookies_and_only_on_allowed_origins(new_page, shop, merchant_site):
    origin, admin_page = f"http://localhost:{merchant_site.port}", new_page()
    log_in(admin_page, shop)
    admin_page.goto(f"{shop.stack.url}/manage/{shop.slug}/settings/embedding/")
    admin_page.get_by_label("Origins").fill(origin)
    admin_page.get_by_role("button", name="Save").click()
    markup = '<meta name="viewport" content="width=device-width">' + admin_page.locator("#tag").inner_text()
    merchant_site.add_route("/", (200, {"Content-Type": "text/html"}, markup.encode()))

    for options in DEVICES.values():
        page = new_page(**options)
        page.goto(origin)
        page.get_by_role("button", name="Search by photo").click()
        frame, history_length = page.frame_locator("iframe"), page.evaluate("history.length")
        upload_photos(frame, RED_T_SHIRT)
        expect(frame.get_by_alt_text("Your photo")).not_to_have_js_property("naturalWidth", 0)
        select_filter(frame, "colour", "Green")
        assert get_first_match_name(frame) == "green t-shirt"
        click_and_wait(frame, frame.get_by_role("button", name="Back"))
        assert get_first_match_name(frame) == "red t-shirt"
        assert (page.context.cookies(), page.evaluate("history.length")) == ([], history_length)
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_be_hidden()

    page.evaluate("document.querySelector('[data-street2shop]').dataset.street2shop = 'Tern pink dress'")
    page.get_by_role("button", name="Search by photo").click()
    expect(frame.locator(".example-product")).to_contain_text("pink dress")

    page.goto(merchant_site.url)
    with page.expect_console_message(lambda message: "frame-ancestors" in message.text):
        page.get_by_role("button", name="Search by photo").click()
    expect(frame.get_by_label("Choose a photo")).to_have_count(0)
