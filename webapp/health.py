from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse

from webapp.catalogue.models import Shop
from webapp.core.middleware import Handler


def check_health(request: HttpRequest) -> HttpResponse:
    """Check the database only. A search also needs the extractor, but that loads before any request."""
    try:
        Shop.objects.exists()
    except DatabaseError:
        return JsonResponse({"status": "the database cannot be reached"}, status=503)
    return JsonResponse({"status": "ok"})


def health_check_middleware(get_response: Handler) -> Handler:
    """Serve /healthz before the TLS redirect and host validation: load balancers probe by IP over HTTP."""
    return lambda request: (check_health if request.path == "/healthz" else get_response)(request)
