"""Splits lists of sizes, normalises sizes for filtering, and sorts them from small to large."""

import re
import unicodedata
from functools import lru_cache

_LETTER_SIZE = re.compile(r"(?:(?P<count>[1-9])x|(?P<extras>(?:x|extra)*))(?P<base>s|sm|small|l|lg|large)")
_PLUS_SIZE = re.compile(r"[1-9]x")
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_HALF = re.compile(r"(?<=\d)(?: ?½| 1/2)")
_DECIMAL_COMMA = r"(?<=\d),(?=(?:\d|25|33|67|75)(?!\d))"
_LIST_SEPARATOR = re.compile(rf"[|;]|(?!{_DECIMAL_COMMA}),")
_ONE_SIZE = re.compile(r"o/?s|osf[am]|one[ -]?size(?: fits (?:all|most))?|einheitsgrösse|taille unique")
_MONTHS = re.compile(r"\d ?(?:m|mos?|months?|monate|mois)\b")
# "S/M" and "32/34" are single sizes, so a slash separates only this many sizes or more.
_MIN_SLASH_LIST_LENGTH = 3


@lru_cache(4096)
def split_sizes(text: str) -> tuple[str, ...]:
    """Split a list such as "S, M", "38,40,42" or "S/M/L". A decimal comma, as in "9,5", is no separator."""
    sizes: list[str] = []
    # Several commas between digits, as in "6,7,8", separate integers.
    is_integer_list = re.fullmatch(r"\d+(?:,\d+){2,}", text)
    for item in text.split(",") if is_integer_list else _LIST_SEPARATOR.split(text):
        parts = [part.strip() for part in item.split("/")]
        is_list = len(parts) >= _MIN_SLASH_LIST_LENGTH and (
            all(_get_letter_step(part.casefold()) is not None for part in parts)
            or all(_NUMBER.fullmatch(part.replace(",", ".")) for part in parts)
        )
        sizes += parts if is_list else [item.strip()]
    return tuple(dict.fromkeys(filter(None, sizes)))


@lru_cache(4096)
def normalize_size(size: str) -> str:
    """Return a key that is equal for all spellings of `size`, such as "xl" for "X-Large".

    Keys are stored in `Variant.size_key`, so a change to them needs a data migration.
    """
    text = " ".join(unicodedata.normalize("NFKC", _HALF.sub(".5", size)).casefold().split())
    if _ONE_SIZE.fullmatch(text):
        return "one size"
    return "/".join(_normalize_part(part.strip()) for part in text.split("/"))


def _normalize_part(text: str) -> str:
    if (step := _get_letter_step(text)) is not None:
        return "x" * (abs(step) - 1) + ("s" if step < 0 else "l") if step else "m"
    text = re.sub(_DECIMAL_COMMA, ".", text)
    text = re.sub(r"^(uk|us|eu|fr|it|de)(?=\d)", r"\1 ", text)
    return re.sub(r"(?<=\d)\.0\b| ?([-–]) ?", lambda match: "-" if match[1] else "", text)


def get_size_sort_key(size: str) -> tuple[int, list[float], str]:
    """Sort letter sizes first, then ages in months, then other numeric sizes, then all others."""
    key = normalize_size(size)
    if _PLUS_SIZE.fullmatch(key):
        return 0, [int(key[0]) + 1.5], key
    # The first words of "S/M" or "XL Tall" place it.
    steps = [_get_letter_step(word) for word in re.split(r"[/ -]", key)]
    if steps[0] is not None:
        return 0, [step for step in steps if step is not None], key
    numbers = [float(number) for number in _NUMBER.findall(key)]
    return 1 if _MONTHS.search(key) else 2 if numbers else 3, numbers, key


def _get_letter_step(text: str) -> int | None:
    """Return the signed distance of a letter size from M, or None for any other size."""
    if text in ("m", "med", "medium"):
        return 0
    if text == "s-m" or not (match := _LETTER_SIZE.fullmatch(re.sub(r"[ -]", "", text))):
        return None
    distance = 1 + (int(match["count"]) if match["count"] else match["extras"].count("x"))
    return -distance if match["base"].startswith("s") else distance
