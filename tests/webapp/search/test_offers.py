from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from tests.support.factories import create_product
from webapp.catalogue.filters import NO_FILTERS, Filters
from webapp.catalogue.models import Photo
from webapp.core.db import fetch_rows
from webapp.search.offers import find_offers
from webapp.storefront.cards import format_price

SALE_START, SALE_END = datetime(2030, 1, 1, tzinfo=UTC), datetime(2030, 2, 1, tzinfo=UTC)
SECOND = timedelta(seconds=1)


@pytest.fixture
def photos(shop):
    return [
        Photo.objects.create(shop=shop, digest=digest, status_changed_at=timezone.now())
        for digest in ("red", "blue")
    ]


def get_offer(photo, filters=NO_FILTERS):
    offers = find_offers([photo.pk], {}, filters)[photo.pk]
    return offers[0] if offers else None


def is_listed(filters):
    condition, params = filters.build_sql_condition(for_listing=True)
    return bool(fetch_rows(f"SELECT id FROM catalogue_product AS product WHERE {condition}", params))


def test_sale_starts_and_ends_on_time_in_offers_and_filters(shop, photos, monkeypatch):
    period = {"sale_starts_at": SALE_START, "sale_ends_at": SALE_END}
    create_product(shop, "a", price=100, sale_price=40, **period).photos.set(photos)
    for now, is_on_sale in [
        (SALE_START - SECOND, False),
        (SALE_START, True),
        (SALE_END - SECOND, True),
        (SALE_END, False),
    ]:
        monkeypatch.setattr(timezone, "now", lambda now=now: now)
        offer = get_offer(photos[0])
        assert (offer.price, offer.regular_price) == ((40, 100) if is_on_sale else (100, None)), now
        for filters, is_expected in [
            (Filters(max_price=Decimal(40)), is_on_sale),
            (Filters(min_price=Decimal(100)), not is_on_sale),
        ]:
            assert is_listed(filters) == bool(get_offer(photos[0], filters)) == is_expected, (now, filters)


def test_sizes_match_by_key_and_are_shown_as_written_in_ascending_order(shop, photos):
    sizes = ["X-Large", "small", "2XL", "M"]
    create_product(shop, "a", [{"size": size} for size in sizes]).photos.set(photos)
    assert get_offer(photos[0], Filters(sizes=("xl",))).sizes == ["small", "M", "X-Large", "2XL"]
    assert get_offer(photos[0], Filters(sizes=("L",))) is None


def test_withdrawn_variant_is_not_offered_but_its_photo_still_identifies_the_colour(shop, photos):
    red_photo, blue_photo = photos
    variants = [
        {"colour": "Red", "size": "S", "price": 5, "photo": red_photo, "withdrawn": True},
        {"colour": "Red", "size": "M", "price": 20},
        {"colour": "Blue", "size": "M", "price": 10, "photo": blue_photo},
    ]
    product = create_product(shop, "a", variants)
    product.photos.set(photos)
    offer = get_offer(red_photo)
    assert (offer.colour, offer.price, offer.sizes) == ("Red", 20, ["M"])
    assert not is_listed(Filters(sizes=("S",)))
    assert not is_listed(Filters(max_price=Decimal(5)))

    product.variants.filter(colour="Red").update(withdrawn=True)
    assert (get_offer(red_photo), get_offer(blue_photo).price) == (None, 10)
    # If no offered colour has a photo, the product must stay findable.
    product.variants.filter(colour="Blue").update(photo=None)
    assert get_offer(red_photo).colour == "Blue"
    product.variants.update(withdrawn=True)
    assert get_offer(red_photo) is get_offer(blue_photo) is None


@pytest.mark.parametrize(
    ("amount", "currency", "expected_text"),
    [("1.25", "KWD", "1.250 KWD"), ("1200", "JPY", "1,200 JPY"), ("19.9000", "EUR", "€19.90")],
)
def test_price_has_the_decimals_of_its_currency(amount, currency, expected_text):
    assert format_price(Decimal(amount), currency) == expected_text
