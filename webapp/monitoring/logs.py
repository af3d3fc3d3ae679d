"""Logging configuration: JSON Lines for the stack's processes, and plain text for interactive commands."""

import json
import logging
import os
import re
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from django.db import InterfaceError, OperationalError, ProgrammingError

from webapp.core.config import get_host_id
from webapp.core.errors import StorageUnavailableError

request_id: ContextVar[str] = ContextVar("request_id", default="")

_PROGRAM_NAME = os.environ.get("S2S_PROGRAM", "")  # set by the stack for its child processes
_SENSITIVE_PATTERN = re.compile(
    r"""(?<=\bs2s_)[\w-]{20,}  # an API key
    | (?<=://)[^\s/@]*:\S*(?=@)  # the credentials in a URL
    | (?<=\w\?)[^\s"']+  # a query string
    | (?<=^Invalid\ request)(?s:.*) | (?<=^Error\ handling\ request)(?s:.*)  # gunicorn quotes the request
    """,
    re.VERBOSE,
)
# The messages of these errors describe code or infrastructure. Any other may quote request data.
_SAFE_ERROR_TYPES = (
    *(AttributeError, ImportError, NameError, TypeError),
    *(InterfaceError, OperationalError, ProgrammingError, StorageUnavailableError),
)


class JsonFormatter(logging.Formatter):
    """Redacts secrets, and writes only `extra["fields"]`: libraries put entire requests in other extras."""

    def __init__(self) -> None:
        super().__init__()
        self._process_fields = {"host": get_host_id(), "program": _PROGRAM_NAME}

    def format(self, record: logging.LogRecord) -> str:
        # Django's message quotes the URL path, which may contain an invitation token or a search id.
        message = "A request failed" if record.name == "django.request" else record.getMessage()
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": _redact_secrets(message),
            **self._process_fields,
            "pid": record.process,
            **({"request_id": request_id.get()} if request_id.get() else {}),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            is_safe = isinstance(error, _SAFE_ERROR_TYPES) or not (request_id.get() or _PROGRAM_NAME == "web")
            entry["error"] = type(error).__name__
            entry["detail"] = _redact_secrets(str(error).partition("\n")[0]) if is_safe else "…"
            entry["traceback"] = "".join(traceback.format_tb(error.__traceback__))
        return json.dumps(entry)


def _redact_secrets(text: str) -> str:
    return _SENSITIVE_PATTERN.sub("…", text)


def _has_traceback(record: logging.LogRecord) -> bool:
    return bool(record.exc_info)


_INFO_LOGGER = {"level": "INFO", "propagate": True}
_PLAIN_HANDLER = {"class": "logging.StreamHandler", "formatter": "plain"}
_JSON_HANDLER = {"class": "logging.StreamHandler", "formatter": "json", "stream": "ext://sys.stdout"}

LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"},
        "json": {"()": JsonFormatter},
    },
    "handlers": {"console": _JSON_HANDLER if _PROGRAM_NAME else _PLAIN_HANDLER},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        **{name: _INFO_LOGGER for name in ("celery.apps", "gunicorn.error", "webapp") if _PROGRAM_NAME},
        # These two log IP addresses and URL paths. The record_requests middleware logs requests instead.
        "gunicorn.access": {"level": "ERROR"},
        "django.security.csrf": {"level": "ERROR"},
        "django.request": {"filters": [_has_traceback]},
    },
}
