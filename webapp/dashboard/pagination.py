from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest

PAGE_SIZE = 60


def get_page(request: HttpRequest, object_list: Any) -> Page[Any]:
    """Return the page that the `page` query parameter names, or the nearest valid page."""
    return Paginator(object_list, PAGE_SIZE).get_page(request.GET.get("page"))
