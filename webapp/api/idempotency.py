"""Idempotent writes: a request with an Idempotency-Key header takes effect once, however often it is sent."""

import hashlib
import json
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, cast

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models.functions import Now
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.api.keys import ApiKeyCredentials
from webapp.api.models import IdempotencyRecord
from webapp.api.serializers import InvalidItem
from webapp.core.db import fetch_rows
from webapp.core.errors import RequestError
from webapp.limits import concurrency

KEY_HEADER = "Idempotency-Key"
MAX_KEY_LENGTH = 255
RECORD_TTL = timedelta(hours=24)

_TRY_LOCK_SQL = "SELECT pg_try_advisory_xact_lock(hashtextextended(%s, %s))"


def run_idempotent_write(
    request: Request, validated_data: Mapping[str, Any], write: Callable[[], Any], status: int = 200
) -> Response:
    """Call `write` and respond with the JSON value that it returns, or replay the response to an earlier try.

    The write and its IdempotencyRecord commit together, so a crash leaves both or neither.
    """
    with concurrency.WRITE_LIMITER.acquire_slot():
        key = request.headers.get(KEY_HEADER)
        if not key:
            return Response(write(), status)
        if len(key) > MAX_KEY_LENGTH or "\0" in key:
            message = f"{KEY_HEADER} must have at most {MAX_KEY_LENGTH} characters, and no null character."
            raise RequestError(400, "invalid", message)
        shop_id = cast(ApiKeyCredentials, request.auth).shop_id
        digest = compute_request_digest(request.path, validated_data)
        IdempotencyRecord.objects.filter(created_at__lt=Now() - RECORD_TTL).delete()
        with transaction.atomic():
            ((acquired,),) = fetch_rows(_TRY_LOCK_SQL, [key, shop_id])
            if not acquired:
                raise RequestError(
                    409, "in_progress", f"A request with {KEY_HEADER} {key!r} is in progress.", 1
                )
            record = IdempotencyRecord.objects.filter(shop_id=shop_id, idempotency_key=key).first()
            if record is None:
                body = write()
                IdempotencyRecord.objects.create(
                    shop_id=shop_id,
                    idempotency_key=key,
                    request_digest=digest,
                    response_body=json.dumps(body),
                )
                return Response(body, status)
    # Migration 0002 stores the URL path in place of a digest that cannot be recomputed.
    if record.request_digest not in (digest, request.path):
        message = f"{KEY_HEADER} {key!r} was used for a different request."
        raise RequestError(422, "idempotency_key_reused", message)
    return Response(json.loads(record.response_body), status, headers={"Idempotent-Replayed": "true"})


def compute_request_digest(path: str, validated_data: Mapping[str, Any]) -> str:
    """Return the SHA-256 of the request as canonical JSON.

    Digests are stored, so they must be equal in every process and release. `validated_data` must therefore
    have the API's field names as keys, and only values that JSON or `_encode_value` can represent.
    """
    canonical_json = json.dumps([path, validated_data], sort_keys=True, default=_encode_value)
    return hashlib.sha256(canonical_json.encode()).hexdigest()


def _encode_value(value: Any) -> Any:
    match value:
        case Decimal():
            return str(value)  # DecimalField has normalised the number of decimal places.
        case datetime():
            return value.isoformat()
        case set() | frozenset():
            return sorted(value)
        case InvalidItem():
            return {"invalid": value.data}
        case UploadedFile():
            content_digest = hashlib.sha256(value.read()).hexdigest()
            value.seek(0)
            return f"{value.name} {content_digest}"
    raise TypeError(f"{type(value).__name__} has no canonical JSON representation.")
