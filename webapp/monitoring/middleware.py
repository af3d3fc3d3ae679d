import logging
import secrets
import time
from http import HTTPMethod

from django.http import HttpRequest, HttpResponse

from webapp.core.middleware import Handler
from webapp.monitoring.logs import request_id
from webapp.monitoring.metrics import REQUEST_SECONDS, REQUESTS

logger = logging.getLogger("webapp.requests")


def record_requests(get_response: Handler) -> Handler:
    """Log and count requests by URL pattern, so that no client input reaches a log line or a metric label."""

    def middleware(request: HttpRequest) -> HttpResponse:
        start_time = time.perf_counter()
        with request_id.set(secrets.token_hex(8)):
            response = get_response(request)
            duration = time.perf_counter() - start_time
            labels = {
                "route": f"/{request.resolver_match.route}" if request.resolver_match else "other",
                "method": request.method if request.method in HTTPMethod.__members__ else "other",
                "status": response.status_code,
            }
            REQUESTS.labels(**labels).inc()
            REQUEST_SECONDS.labels(labels["route"]).observe(duration)
            logger.info("Request handled", extra={"fields": labels | {"ms": round(1000 * duration, 1)}})
            response["X-Request-ID"] = request_id.get()
            return response

    return middleware
