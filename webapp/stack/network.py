"""The stack's TCP ports, and the directory for its Unix sockets."""

import errno
import http.client
import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from webapp.stack.errors import StackError
from webapp.stack.processes import get_home_id

# Socket paths are limited to 107 bytes. S2S_HOME and TMPDIR may be too long, or closed to PostgreSQL's user.
SOCKET_PARENT_DIRECTORY = Path("/tmp")

_LOOPBACK_BY_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class ReservedPort:
    """A socket that is bound early in startup. gunicorn inherits it, so requests queue during a restart."""

    def __init__(self, listen_address: str, number: int, option_name: str = "--port") -> None:
        self.listen_address, self.number, self._option_name = listen_address, number, option_name
        is_ipv6 = ":" in listen_address
        self.socket = socket.socket(socket.AF_INET6 if is_ipv6 else socket.AF_INET)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with self._translate_errors():
            self.socket.bind((listen_address, number))
        self.number = self.socket.getsockname()[1]
        self._connect_address = _LOOPBACK_BY_WILDCARD.get(listen_address, listen_address)
        self.url_host = f"[{self._connect_address}]" if is_ipv6 else self._connect_address
        self.url = f"http://{self.url_host}:{self.number}"

    def listen(self) -> None:
        with self._translate_errors():
            self.socket.listen()

    def is_serving(self, path: str) -> bool:
        """Return whether a GET request for `path` returns status 200."""
        try:
            connection = http.client.HTTPConnection(self._connect_address, self.number, timeout=1)
            with closing(connection):
                connection.request("GET", path)
                return connection.getresponse().status == 200
        except OSError, http.client.HTTPException:
            return False

    def close(self) -> None:
        self.socket.close()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.close()
            if error.errno == errno.EADDRINUSE:
                raise StackError(
                    f"Port {self.number} is in use. Choose another with {self._option_name}."
                ) from error
            raise StackError(
                f"Cannot bind port {self.number} on {self.listen_address} ({error.strerror}). "
                f"Check {self._option_name} and --listen."
            ) from error


@contextmanager
def create_socket_directory() -> Iterator[Path]:
    """Yield a directory that PostgreSQL's user can traverse. Each server creates a private one inside it."""
    prefix = f"street2shop-{get_home_id()}-"
    for stale_directory in SOCKET_PARENT_DIRECTORY.glob(f"{prefix}*"):  # left by a killed stack
        if stale_directory.lstat().st_uid == os.geteuid():
            shutil.rmtree(stale_directory)
    with TemporaryDirectory(prefix=prefix, dir=SOCKET_PARENT_DIRECTORY) as name:
        directory = Path(name)
        directory.chmod(0o711)
        yield directory
