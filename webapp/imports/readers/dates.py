"""Parses the dates at which a sale starts and ends."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from django.utils import timezone
from django.utils.dateparse import parse_datetime

_LOCAL_DATE = re.compile(
    r"(?P<first>\d\d?)(?P<separator>[./-]) ?(?P<second>\d\d?)(?P=separator) ?(?P<year>\d{4}|\d\d)"
    r"(?:,?\s+(?P<hour>\d\d?)(?P<minutes>:\d\d(?::\d\d)?)\s*(?P<period>[AaPp][Mm])?)?"
)
_YEAR_FIRST_DATE = re.compile(r"\A(\d{4})[./-](\d\d?)[./-](\d\d?)")
_MAX_MONTH = 12


@lru_cache(4096)
def parse_sale_time(text: str, is_end: bool) -> datetime:
    """Parse an ISO date or time, or a local one that has a single reading. An end date includes its day."""
    iso_text = convert_to_iso_date(text, infer_day_first([text]))
    if match := _LOCAL_DATE.fullmatch(iso_text):
        raise ValueError(
            f'The sale date "{match[0]}" is ambiguous: the day or the month may be first. '
            "Write it as an ISO date such as 2030-01-31."
        )
    try:
        if value := parse_datetime(iso_text.removesuffix(" UTC")):
            value += timedelta(days=is_end and ":" not in iso_text)
            return (value if value.tzinfo else timezone.make_aware(value)).astimezone(UTC)
    except ValueError, OverflowError:
        pass
    raise ValueError(f'The sale date "{text[:50]}" is not an ISO date such as 2030-01-31.')


def infer_day_first(texts: Iterable[str]) -> bool | None:
    """Return whether the day precedes the month in the dates of one file, or None if that is ambiguous."""
    orders = set()
    for match in filter(None, map(_LOCAL_DATE.fullmatch, texts)):
        if int(match["first"]) > _MAX_MONTH or match["separator"] == ".":
            orders.add(True)
        elif int(match["second"]) > _MAX_MONTH:
            orders.add(False)
    return orders.pop() if len(orders) == 1 else None


def convert_to_iso_date(text: str, is_day_first: bool | None) -> str:
    """Return `text` unchanged if it is no local date, or if its order matters and `is_day_first` is None."""
    if not (match := _LOCAL_DATE.fullmatch(text)):
        return _YEAR_FIRST_DATE.sub(lambda date: f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}", text)
    month, day = int(match["first"]), int(match["second"])
    if is_day_first is None and month != day:
        return text
    if is_day_first:
        month, day = day, month
    date = f"{'20' * (len(match['year']) == 2)}{match['year']}-{month:02}-{day:02}"
    if not match["hour"]:
        return date
    hour = int(match["hour"])
    if match["period"]:
        hour = hour % 12 + 12 * (match["period"].lower() == "pm")
    return f"{date} {hour:02}{match['minutes']}"
