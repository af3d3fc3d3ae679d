"""Parses and formats prices. Currencies, their decimals, symbols and decimal marks come from Babel."""

import pickle
import re
import unicodedata
from collections import defaultdict
from decimal import ROUND_HALF_UP, Decimal
from functools import cache, lru_cache

from babel import localedata
from babel.core import get_global
from babel.languages import get_official_languages
from babel.numbers import (
    get_currency_precision,
    get_decimal_precision,
    get_decimal_symbol,
    get_territory_currencies,
    is_currency,
)

MAX_PRICE = Decimal(10) ** 10
MAX_PRICE_LENGTH = 50
_STORED_DECIMALS = 4

# Abbreviations that shops write and CLDR does not list as symbols.
_INFORMAL_SYMBOLS = {
    "CHF": ["fr", "sfr"],
    "CNY": ["元", "rmb"],
    "EUR": ["euro", "euros"],
    "INR": ["rs"],
    "JPY": ["円"],
    "MDL": ["lei"],
    "RON": ["lei"],
    "RUB": ["руб"],
    "TRY": ["tl"],
    "UAH": ["грн"],
}
# A symbol that a few small currencies share means the large one, unless the default currency uses it.
_DOMINANT_CURRENCIES = {"£": "GBP", "₩": "KRW", "lei": "RON"}

_PRICE = re.compile(
    r"(?P<prefix>[^\d.,\-−][^\d\-−]*)?"
    r"(?P<amount>[0-9]\.?[0-9]*[Ee][+-][0-9]{1,2}|[0-9],[0-9]+[Ee][+-][0-9]{1,2}|[.,]?[0-9][0-9.,'’ ]*?)"
    r"(?:[.,:][-–—]{1,2})?"  # as in "49,-"
    r"(?P<suffix>[^\d.,\-−][^\d\-−]*)?"
)
_AMOUNT = re.compile(
    r"(?P<integer>\d*|[1-9]\d{0,2}(?P<separator>[.,'’ ])(?:\d{2,3}(?P=separator))*\d{3})"
    r"(?:(?!(?P=separator))[.,](?P<fraction>\d+))?"
)
_THREE_DIGIT_TAIL = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def get_currency_decimals(currency: str) -> int:
    """Return 2 for a blank or unknown `currency`."""
    return get_currency_precision(currency)


def count_display_decimals(amount: Decimal, currency: str) -> int:
    """Return the currency's number of decimals, or more if `amount` would otherwise be rounded."""
    return max(get_currency_decimals(currency), get_decimal_precision(amount))


def format_amount(amount: Decimal, currency: str) -> str:
    """Return a locale-independent amount, such as "19.90" for EUR, "1.250" for KWD or "1200" for JPY."""
    return f"{amount:.{count_display_decimals(amount, currency)}f}"


@lru_cache(256)
def parse_currency(text: str, default_currency: str = "") -> str:
    """Return the code for a code or a symbol, or "" for blank text.

    A symbol that several currencies share, such as $, must be one of `default_currency`.
    If there is no default, such a symbol gives "".
    """
    currencies = _find_currencies(text)
    if default_currency in currencies:
        return default_currency
    if len(currencies) <= 1:
        return next(iter(currencies), "")
    if dominant_currency := _DOMINANT_CURRENCIES.get(_normalize_symbol(text)):
        return dominant_currency
    if default_currency:
        raise ValueError(
            f'The symbol "{text}" is not one of {default_currency}, and several other currencies use it. '
            "Write the currency's code."
        )
    return ""


@lru_cache(4096)  # A catalogue has few distinct prices, so its products share the parsed objects.
def parse_price(text: str, default_currency: str = "") -> tuple[Decimal, str]:
    """Return the amount and the stated currency (or "") of text such as `19,90`, `€1.299,00` or `15 USD`."""
    if len(text) > MAX_PRICE_LENGTH:
        raise ValueError(f"The price is longer than {MAX_PRICE_LENGTH} characters.")
    syntax_error = ValueError(f'The price "{text}" is not an amount such as 19.90.')
    if not (match := _PRICE.fullmatch(_normalize_price_text(text))):
        raise syntax_error
    symbols = [symbol for part in ("prefix", "suffix") if (symbol := (match[part] or "").strip())]
    try:
        # In "$20 CAD", the code resolves the symbol.
        symbols.sort(key=lambda symbol: len(_find_currencies(symbol)))
    except ValueError as error:
        raise syntax_error from error
    stated_currency = parse_currency(symbols[0], default_currency) if symbols else ""
    if len(symbols) > 1 and stated_currency not in _find_currencies(symbols[1]):
        raise ValueError(f'The price "{text}" states two currencies.')
    currency, digits = stated_currency or default_currency, match["amount"].strip()

    if "e" in digits.lower():
        amount = Decimal(digits.replace(",", "."))
    elif _THREE_DIGIT_TAIL.fullmatch(digits):
        currencies = {currency} if currency else _find_currencies(symbols[0] if symbols else "")
        amounts = {_parse_three_digit_tail(digits, code) for code in currencies}
        if len(amounts) != 1 or (sole_amount := amounts.pop()) is None:
            raise ValueError(
                f'The price "{text}" is ambiguous: it may have a thousands separator or three decimals. '
                "Write it with two decimals, or state a currency that has three."
            )
        amount = sole_amount
    elif amount_match := _AMOUNT.fullmatch(digits):
        amount = Decimal(re.sub(r"\D", "", amount_match["integer"]) + "." + (amount_match["fraction"] or "0"))
    else:
        raise syntax_error
    decimals = max(2, get_currency_decimals(currency)) if currency else _STORED_DECIMALS
    amount = min(amount, MAX_PRICE).quantize(Decimal(10) ** -decimals, ROUND_HALF_UP)
    if amount == MAX_PRICE:
        raise ValueError(f'The price "{text}" is too large.')
    return amount, stated_currency


def _normalize_price_text(text: str) -> str:
    """Convert full-width and non-Latin digits and separators to ASCII, and remove directional marks."""
    if not text.isascii():
        text = "".join(
            str(unicodedata.decimal(character, character))
            for character in unicodedata.normalize("NFKC", text).replace("\u066b", ".").replace("\u066c", " ")
            if unicodedata.category(character) != "Cf"
        )
    return " ".join(text.split())


def _parse_three_digit_tail(digits: str, currency: str) -> Decimal | None:
    """Interpret an amount such as "1,299" in `currency`. Return None if both readings are plausible."""
    separator, decimals = digits[-4], get_currency_decimals(currency)
    # Programs write a decimal point in any locale, and some pad it to three decimals.
    is_decimal_mark = (separator == "." and decimals > 0) or separator in _get_decimal_marks(currency)
    if not is_decimal_mark:
        # "12,500" in a currency with three decimals may come from a spreadsheet with a decimal comma.
        return None if decimals >= 3 else Decimal(digits.replace(separator, ""))
    return Decimal(digits.replace(",", ".")) if decimals >= 3 else None


@cache
def _get_decimal_marks(currency: str) -> set[str]:
    """Return the decimal mark of the issuing territory, or else those of all that use `currency`."""
    territories = _get_home_locales().get(currency, {})
    issuer = currency[:2]  # An ISO 4217 code starts with the code of its territory.
    locales = {names[0] for code, names in territories.items() if code == issuer or issuer not in territories}
    return set(map(get_decimal_symbol, locales)) or {".", ","}


@lru_cache(256)
def _find_currencies(text: str) -> frozenset[str]:
    """Return the currencies that a code or a symbol may denote."""
    if not (symbol := _normalize_symbol(text)):
        if not text.strip():
            return frozenset()
    elif len(symbol) == 3 and is_currency(symbol.upper()):
        return frozenset({symbol.upper()})
    elif currencies := _get_currencies_by_symbol().get(symbol):
        return frozenset(currencies)
    raise ValueError(f'The currency "{text[:50]}" is not a code such as EUR.')


def _normalize_symbol(text: str) -> str:
    return re.sub(r"[\s.\u200e\u200f]", "", unicodedata.normalize("NFKC", text).casefold())


@cache
def _get_home_locales() -> dict[str, dict[str, list[str]]]:
    """Return, for each current currency, the locale names of each territory that uses it."""
    available_names = set(localedata.locale_identifiers())
    locales: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for territory in get_global("territory_currencies"):
        names = [
            name
            for language in get_official_languages(territory, de_facto=True)
            for name in (f"{language}_{territory}", language)
            if name in available_names
        ]
        for currency in get_territory_currencies(territory) if names else ():
            locales[currency][territory] = names
    return locales


@cache
def _get_currencies_by_symbol() -> dict[str, set[str]]:
    """Index each currency's symbols in English and in the territories that use it."""
    load_symbols = cache(_load_currency_symbols)
    currencies = defaultdict(set)
    for currency, territories in _get_home_locales().items():
        names = {"root", "en", *(name for names in territories.values() for name in names)}
        symbols = [load_symbols(name).get(currency) for name in names]
        for symbol in filter(None, [*symbols, *_INFORMAL_SYMBOLS.get(currency, ())]):
            currencies[_normalize_symbol(symbol)].add(currency)
    return currencies


def _load_currency_symbols(locale_name: str) -> dict[str, str]:
    """Read Babel's data file directly, because `Locale` would keep hundreds of whole locales in memory."""
    with open(localedata.resolve_locale_filename(locale_name), "rb") as file:  # noqa: PTH123
        return dict(pickle.load(file).get("currency_symbols", {}))
