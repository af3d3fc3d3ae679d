from decimal import Decimal

from django import template
from django.template.defaultfilters import floatformat, pluralize
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html

from webapp.catalogue.models import Variant
from webapp.catalogue.money import count_display_decimals
from webapp.catalogue.pricing import get_current_price, get_regular_price
from webapp.imports.forms import IMPORT_FILE_SUFFIXES
from webapp.imports.uploads import MAX_FILE_BYTES

register = template.Library()


@register.simple_tag(takes_context=True)
def nav_link(context: template.Context, label: str, url_name: str, *child_url_names: str) -> str:
    """Render a link to a page of the shop, marked as current on that page and on `child_url_names`."""
    is_current = context["request"].resolver_match.url_name in (url_name, *child_url_names)
    url = reverse(url_name, args=[context["shop"].slug])
    return format_html('<a href="{}" aria-current="{}">{}</a>', url, "page" if is_current else "false", label)


@register.simple_tag
def show_price(variant: Variant | None, currency: str) -> str:
    """Render the current price, followed by the regular price during a sale."""

    def format_number(amount: Decimal) -> str:
        return floatformat(amount, f"{count_display_decimals(amount, currency)}g")

    now = timezone.now()
    if variant is None or (price := get_current_price(variant, now)) is None:
        return ""
    html = format_html("{} {}", format_number(price), currency)
    if (regular_price := get_regular_price(variant, now)) is None:
        return html
    return format_html('{} <s class="muted">{}</s>', html, format_number(regular_price))


@register.simple_tag
def get_import_upload_rules() -> dict[str, object]:
    """Return the suffixes of the files that an uploader sends to the importer, and their size limit."""
    return {"suffixes": ",".join(IMPORT_FILE_SUFFIXES), "max_bytes": MAX_FILE_BYTES}


@register.filter
def format_time_left(seconds: float | None) -> str:
    """Round an estimate to 5 seconds, minutes or hours, depending on its size."""
    if seconds is None:
        return "Estimating the time left"
    if seconds < 55:
        return f"About {max(5 * round(seconds / 5), 5)} seconds left"
    count, unit = (round(seconds / 60), "minute") if seconds < 90 * 60 else (round(seconds / 3600), "hour")
    return f"About {count} {unit}{pluralize(count)} left"
