from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webapp.catalogue.money import MAX_PRICE, parse_currency, parse_price


@pytest.mark.parametrize(
    ("text", "amount", "currency"),
    [
        ("19.90", "19.90", ""),
        ("19,90", "19.90", ""),
        ("19,9", "19.90", ""),
        ("20", "20", ""),
        (".50", "0.50", ""),
        ("0.500", "0.50", ""),
        ("19.9000", "19.90", ""),
        ("1 299", "1299", ""),
        ("1,299,000", "1299000", ""),
        ("1,29,999.00", "129999", ""),
        ("€1.299,00", "1299", "EUR"),
        ("19,90\u00a0€", "19.90", "EUR"),
        ("15.00 usd", "15", "USD"),
        ("CHF 1'299.50", "1299.50", "CHF"),
        ("$5", "5", ""),
        ("$20 CAD", "20", "CAD"),
        ("49.90 zł", "49.90", "PLN"),
        ("1 290 Kč", "1290", "CZK"),
        ("R$ 49", "49", "BRL"),
        ("4990円", "4990", "JPY"),
        ("499 Lei", "499", "RON"),
        ("49,-", "49", ""),
        ("Fr. 49.–", "49", "CHF"),
        ("£1,299", "1299", "GBP"),
        ("¥4,990", "4990", ""),
        ("12.505 KWD", "12.505", "KWD"),
        ("0.750 BHD", "0.75", "BHD"),
        ("１９．９０ ＥＵＲ", "19.90", "EUR"),
        ("١٢٫٥٠٠ KWD", "12.5", "KWD"),
        ("4.99E+01", "49.90", ""),
    ],
)
def test_price_formats_are_parsed(text, amount, currency):
    assert parse_price(text) == (Decimal(amount), currency)


@pytest.mark.parametrize(
    ("text", "default_currency", "amount", "currency"),
    [
        ("$5", "CAD", "5", "CAD"),
        ("499 kr", "SEK", "499", "SEK"),
        ("£20", "EUR", "20", "GBP"),
        ("12.500", "KWD", "12.5", ""),
        ("12,500", "TND", "12.5", ""),
        ("1,299", "USD", "1299", ""),
        ("12.990", "CLP", "12990", ""),
        ("19.9949", "EUR", "19.99", ""),
    ],
)
def test_default_currency_resolves_symbols_and_decimals(text, default_currency, amount, currency):
    assert parse_price(text, default_currency) == (Decimal(amount), currency)


@pytest.mark.parametrize(
    ("text", "default_currency", "message"),
    [
        ("$49.90", "EUR", "not one of EUR"),
        ("¥4990", "USD", "not one of USD"),
        ("€5 USD", "", "two currencies"),
        ("1.299", "USD", "ambiguous"),
        ("1,299", "EUR", "ambiguous"),
        ("12,500", "KWD", "ambiguous"),
    ],
)
def test_price_that_contradicts_its_currency_is_rejected(text, default_currency, message):
    with pytest.raises(ValueError, match=message):
        parse_price(text, default_currency)


def test_currency_code_must_exist():
    assert parse_currency("ｅｕｒ") == "EUR"
    with pytest.raises(ValueError, match="XYZ"):
        parse_currency("XYZ")


@pytest.mark.parametrize("text", ["1.234", "1,234", "€12.500"])
def test_ambiguous_separator_is_rejected(text):
    with pytest.raises(ValueError, match="is ambiguous"):
        parse_price(text)


@pytest.mark.parametrize("text", ["free", "-5", "1.2.3", "1,234,56", "NaN", "1e9", ".", "10-20", "9" * 40])
def test_invalid_price_error_quotes_the_text(text):
    with pytest.raises(ValueError, match=f'"{text}"'):
        parse_price(text)


@settings(derandomize=True)
@given(st.integers(0, 10**11), st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]), st.booleans())
def test_locale_separators_give_same_amount(cents, separators, is_grouped):
    amount = Decimal(cents) / 100
    text = f"{amount:{',' if is_grouped else ''}.2f}".translate(str.maketrans(",.", separators))
    assert parse_price(text)[0] == amount


@settings(derandomize=True)
@given(st.text("0123456789.,' €$-e", max_size=16))
def test_any_text_gives_valid_amount_or_value_error(text):
    with suppress(ValueError):
        assert 0 <= parse_price(text)[0] < MAX_PRICE
