from playwright.sync_api import expect

from tests.support.synthetic_images import make_garment_jpeg


def test_reference_page_runs_search_without_external_requests(page, stack):
    api_key, requested_urls = stack.run("key", "create", "reference").stdout.strip(), []
    page.on("request", lambda request: requested_urls.append(request.url))
    policy = page.goto(f"{stack.url}/api/v1/docs").headers["content-security-policy"]
    assert "script-src 'self';" in policy and "unsafe" not in policy

    page.get_by_role("button", name="Authorize", exact=True).click()
    page.get_by_label("auth-bearer-value").fill(api_key)
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close").last.click()
    page.get_by_text("Search by photo, by text, or by both").click()
    page.get_by_role("button", name="Try it out").click()
    image_row = page.locator("tr[data-property-name=image]")
    image_row.get_by_role("button", name="Add").click()
    photo = {"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": make_garment_jpeg()}
    image_row.locator("input[type=file]").last.set_input_files(photo)
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"region": "upper"')
    assert all(url.startswith((stack.url, "data:")) for url in requested_urls)
