"""Editing a product and its variants on its page."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest
from django.urls import reverse

from tests.support.factories import create_product
from tests.support.feeds import run_import

VARIANTS = [{"colour": "Navy", "size": "S", "external_id": "a-s"}, {"colour": "Navy", "size": "M"}]


@pytest.fixture
def open_form(shop_admin_client):
    """Return a function that loads a product's form and returns its submit function."""

    def load_form(product, variant=""):
        url = reverse("product", args=["main", product.pk], query={"variant": variant})
        data = {}
        for field in shop_admin_client.get(url).context["form"]:
            value = field.value()
            data[field.html_initial_name] = field.field.hidden_widget().format_value(value) or ""
            data[field.html_name] = (
                value if field.widget_type == "checkbox" else data[field.html_initial_name]
            )
        return lambda **changes: shop_admin_client.post(url, data | changes, follow=True)

    return load_form


def get_variant_rows(product):
    return list(product.variants.values())


def test_edit_changes_only_the_selected_variant(shop, open_form):
    product = create_product(shop, "a", VARIANTS, price=30, currency="EUR")
    small, medium = get_variant_rows(product)
    changes = {"url": "https://shop.example/m", "barcode": "0123", "in_stock": False}
    response = open_form(product, medium["id"])(
        sale_price="19,90", sale_ends_at="2099-01-01T12:00", **changes
    )
    changes |= {"sale_price": Decimal("19.90"), "sale_ends_at": datetime(2099, 1, 1, 12, tzinfo=UTC)}
    edited_small, edited_medium = get_variant_rows(product)
    assert edited_small == small
    assert edited_medium | {"overridden_source_values": {}} == medium | changes
    assert '19.90 EUR <s class="muted">30.00</s>' in response.text


def test_variant_is_added_withdrawn_and_restored(shop, open_form):
    product = create_product(shop, "a", VARIANTS, price=30, currency="EUR")
    add_variant = open_form(product, "new")
    assert "needs a colour, a size or a SKU" in add_variant().text
    add_variant(colour="Navy", size="X-Large")
    assert "Two variants have the same" in add_variant(colour="Navy", size="X-Large").text
    added = product.variants.get(size="X-Large")
    assert (added.price, added.in_stock, added.position) == (30, True, 2)
    for is_withdrawn in True, False:
        assert (
            ">Withdrawn</span>" in open_form(product, added.pk)(withdrawn=is_withdrawn).text
        ) == is_withdrawn
    assert product.variants.get(size="X-Large").price == 30


def test_variant_of_another_product_is_not_found(shop, other_shop, shop_admin_client):
    url = reverse("product", args=["main", create_product(shop, "a").pk])
    other_variant = create_product(other_shop, "a").variants.get()
    assert shop_admin_client.post(f"{url}?variant={other_variant.pk}", {"price": "1"}).status_code == 404


def test_stale_form_saves_only_changed_fields(shop, open_form):
    product = create_product(shop, "a", title="Tee", price=10, currency="EUR")
    submit_form = open_form(product)
    product.variants.update(price=12, in_stock=False)
    submit_form(title="Best tee")
    assert shop.products.values_list("title", "variants__price", "variants__in_stock").get() == (
        "Best tee",
        12,
        False,
    )


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"price": "cheap"}, "cheap"),
        ({"price": "9" * 20}, "too large"),
        ({"price": "£20"}, "GBP"),
        ({"price": "$20"}, "EUR"),
        ({"sale_price": "-1"}, "-1"),
        ({"sale_price": "11"}, "exceeds the price"),
        ({"sale_starts_at": "2030-02-01T00:00", "sale_ends_at": "2030-01-01T00:00"}, "before it starts"),
        ({"size": "S, M"}, "several sizes"),
        ({"url": "javascript:go()"}, "valid URL"),
        ({"brand": "\0"}, "Null"),
    ],
    ids=str,
)
def test_invalid_edit_shows_error_and_keeps_input(shop, open_form, changes, expected_message):
    product = create_product(shop, "a", title="Old", price=10, currency="EUR")
    variant_rows = get_variant_rows(product)
    response = open_form(product)(title="New", **changes)
    assert expected_message in response.context["form"].errors.as_text()
    assert 'value="New"' in response.text
    assert (shop.products.get().title, get_variant_rows(product)) == ("Old", variant_rows)


def test_price_takes_its_stated_currency_or_else_the_shops(shop, open_form):
    assert "has no currency" in open_form(create_product(shop, "none"))(price="30").text
    open_form(create_product(shop, "stated"))(price="£20")
    shop.currency = "EUR"
    shop.save()
    open_form(create_product(shop, "default"))(price="30")
    assert "GBP" in open_form(create_product(shop, "foreign"))(price="£20").context["form"].errors.as_text()
    priced_products = shop.products.exclude(variants__price=None).order_by("pk")
    assert list(priced_products.values_list("variants__price", "currency")) == [(20, "GBP"), (30, "EUR")]


def test_zero_sale_price_means_no_sale(shop, open_form):
    product = create_product(shop, "a", price=10, sale_price=5, currency="EUR")
    open_form(product)(sale_price="0")
    assert product.variants.get().sale_price is None


def test_page_names_the_import_or_person_that_last_changed_each_value(shop, open_form, tmp_path):
    product = create_product(shop, "a", price=10, currency="EUR")
    (tmp_path / "stock.csv").write_text("id,price,in_stock,brand\na,12.00,no,Acme\n")
    job = run_import(shop, tmp_path / "stock.csv")
    response = open_form(product)(price="14")
    fields = [*response.context["product_fields"], *response.context["variant_fields"]]
    assert {field.name: source.job_id or source.author for field, source in fields if source} == {
        "brand": job.pk,
        "in_stock": job.pk,
        "price": "admin-main",
    }
    assert reverse("job", args=["main", job.pk]) in response.text
