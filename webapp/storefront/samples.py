"""Offers the demo's sample photos in a shop that has the products that they show."""

from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from webapp.catalogue.models import Product, Shop
from webapp.demo.samples import SAMPLES, Sample, draw_sample_jpeg


def get_available_samples(shop: Shop) -> dict[str, Sample]:
    """Return the samples whose products are all searchable in `shop`, by name."""
    products = Product.objects.filter(
        shop=shop,
        external_id__in=[external_id for sample in SAMPLES.values() for external_id in sample.product_ids],
        hidden=False,
        withdrawn=False,
        photos__garments__isnull=False,
    )
    external_ids = set(products.values_list("external_id", flat=True))
    return {name: sample for name, sample in SAMPLES.items() if external_ids.issuperset(sample.product_ids)}


@require_safe
@cache_control(public=True, max_age=3600)
def serve_sample_image(request: HttpRequest, name: str) -> HttpResponse:
    if name not in SAMPLES:
        raise Http404
    return HttpResponse(draw_sample_jpeg(name), content_type="image/jpeg")
