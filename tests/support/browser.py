"""Playwright helpers shared by the browser tests."""


def log_in(page, shop):
    page.goto(f"{shop.stack.url}/manage/{shop.slug}/")
    page.get_by_label("Username").fill(shop.administrator)
    page.get_by_label("Password").fill(shop.password)
    page.get_by_role("button", name="Log in").click()


def has_no_horizontal_overflow(page):
    page.wait_for_load_state()
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def make_file_payload(content, name="photo"):
    """Return an argument for `set_input_files`."""
    return {"name": f"{name}.jpg", "mimeType": "image/jpeg", "buffer": content}
