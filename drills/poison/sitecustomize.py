"""On the stack's PYTHONPATH, this kills any worker that opens the poison photo, like a decoder crash."""

import os
import signal
import sys
from pathlib import Path
from typing import Any


def _crash_on_poison_photo(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and "/originals/" in str(arguments[0]):
        path = Path(arguments[0])
        if path.is_file() and path.stat().st_size == int(os.environ["DRILL_POISON_BYTES"]):
            os.kill(os.getpid(), signal.SIGKILL)


if "photos" in sys.orig_argv:  # Only the Celery workers that consume the "photos" queue.
    sys.addaudithook(_crash_on_poison_photo)
