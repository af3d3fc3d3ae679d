import gettext
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
from django.core.management import call_command
from django.utils.translation.trans_real import DjangoTranslation

from s2s_engine.attributes import ATTRIBUTES
from s2s_engine.parsing.parts import PART_GROUPS
from tests.support.factories import (
    LANDSCAPE_JPEG,
    SAMPLE_PHOTOS,
    import_and_index,
    make_product_record,
    make_upload,
)
from tests.support.storefront_client import FETCH_HEADERS, StorefrontClient
from tests.support.wheel import PROJECT_ROOT
from webapp.catalogue.models import Department
from webapp.storefront import messages

GERMAN_HEADERS = {"Accept-Language": "de-CH,de;q=0.9"}
TEXT_ATTRIBUTES = ("alt", "title", "placeholder", "aria-label", "data-summary")


class UserTextParser(HTMLParser):
    """Collects all text that a page displays or exposes to a screen reader."""

    def __init__(self, html):
        super().__init__()
        self.texts = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.texts += [value for name, value in attributes if name in TEXT_ATTRIBUTES]

    def handle_data(self, data):
        if self.lasttag == "script" and data.strip():
            # The values of the JSON object that holds the JavaScript's messages.
            self.texts += re.findall(r': "([^"]+)"', data.encode().decode("unicode_escape"))
        else:
            self.texts.append(data)


def read_compiled_messages(path):
    with path.open("rb") as file:
        return {key: value for key, value in gettext.GNUTranslations(file)._catalog.items() if key}


def test_every_attribute_value_part_and_department_has_a_label():
    assert messages.ATTRIBUTE_LABELS.keys() == ATTRIBUTES.keys()
    assert {name: set(labels) for name, labels in messages.VALUE_LABELS.items()} == {
        name: set(attribute.values) for name, attribute in ATTRIBUTES.items()
    }
    assert set(messages.PART_LABELS) == {part for parts in PART_GROUPS.values() for part in parts}
    assert set(messages.DEPARTMENT_LABELS) == {*Department.values, "adults"}


def test_all_page_text_is_translated(shop, extractor, monkeypatch):
    """Every translation is wrapped in guillemets, and no letter may appear outside them."""
    for name in "gettext", "ngettext":
        original = getattr(DjangoTranslation, name)
        monkeypatch.setattr(DjangoTranslation, name, lambda *args, original=original: f"«{original(*args)}»")
    shop.name = "1"
    shop.save()
    storefront = StorefrontClient(**GERMAN_HEADERS)
    fields = {"price": 9, "sale_price": 5, "currency": "EUR", "in_stock": False, "url": "https://a.example"}
    records = [
        make_product_record(str(index), SAMPLE_PHOTOS[name], brand=str(index), **fields)
        for index, name in enumerate(["u1", "u5", "l1"])
    ]
    import_and_index(shop, records)
    results_page = storefront.search(SAMPLE_PHOTOS["u1"])
    pages = [
        storefront.landing_page,
        storefront.get("/shops/main/embed"),
        storefront.search(b""),
        storefront.search(LANDSCAPE_JPEG),
        results_page,
        storefront.search(SAMPLE_PHOTOS["l1"]),
        storefront.get_results(like="0", max_price=8),
        storefront.refine(results_page, neckline="v-neck", department="men", min_price=1),
        storefront.post(results_page.get_form_action("add-photo"), image=make_upload(SAMPLE_PHOTOS["u3"])),
    ]
    texts = {text for page in pages for text in UserTextParser(page.response.text).texts}
    assert {"«Farbe»", "«rot»"} <= {phrase for text in texts for phrase in re.findall("«.*?»", text)}
    assert [text for text in texts if re.search(r"[^\W\d]", re.sub("«.*?»", "", text))] == []


def test_scripts_contain_no_user_visible_sentences():
    script_paths = list((PROJECT_ROOT / "static/storefront").glob("*.js"))
    assert script_paths
    for path in script_paths:
        assert not re.findall(r'["`][A-Z][a-z]+ [a-z]', path.read_text()), path


def test_storefront_uses_browser_language_but_dashboard_stays_english(shop, extractor, shop_admin_client):
    import_and_index(shop, [make_product_record("a", SAMPLE_PHOTOS["u1"], price=1234.5, currency="EUR")])
    page = StorefrontClient(**GERMAN_HEADERS).search(SAMPLE_PHOTOS["u1"])
    for expected_text in 'lang="de"', "1.234,50\N{NO-BREAK SPACE}€", "kurzärmelig":
        assert expected_text in page.text
    assert page.box == StorefrontClient().search(SAMPLE_PHOTOS["u1"]).box
    error_response = StorefrontClient(**GERMAN_HEADERS, **FETCH_HEADERS).search(b"").response
    assert "Datei ist leer" in error_response.json()["error"]["message"]
    assert "Mit Foto suchen" in shop_admin_client.get("/shops/main/embed.js", headers=GERMAN_HEADERS).text
    assert "Choose a photo" in StorefrontClient(**{"Accept-Language": "fi"}).landing_page.text
    settings_response = shop_admin_client.post("/manage/main/settings/", {"name": ""}, headers=GERMAN_HEADERS)
    assert "field is required" in settings_response.text


@pytest.mark.skipif(not shutil.which("xgettext"), reason="xgettext is not on PATH")
def test_compiled_messages_are_complete_and_up_to_date(tmp_path, monkeypatch, settings):
    for directory in "locale", "templates/storefront", "webapp/demo", "webapp/storefront":
        shutil.copytree(PROJECT_ROOT / directory, tmp_path / directory)
    settings.LOCALE_PATHS = [tmp_path / "locale"]
    monkeypatch.chdir(tmp_path)
    call_command("makemessages", all=True, extension=["html,py,js"], verbosity=0)
    for language_directory in Path("locale").iterdir():
        po_path = language_directory / "LC_MESSAGES/django.po"
        recompiled_path = po_path.with_name("recompiled.mo")
        command = ["msgfmt", "--check-format", "--statistics", "-o", recompiled_path, po_path]
        environment = {"LC_ALL": "C", "PATH": os.environ["PATH"]}
        process = subprocess.run(command, capture_output=True, text=True, env=environment)
        assert re.fullmatch(r"\d+ translated messages.\n", process.stderr)
        assert read_compiled_messages(recompiled_path) == read_compiled_messages(po_path.with_suffix(".mo"))
