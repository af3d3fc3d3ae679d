"""urllib3 connection pools that connect only to validated IP addresses and enforce a deadline.

The IP address is validated where the socket is opened, so the check covers every redirect and every pooled
connection, and a second DNS answer cannot replace a validated one.
"""

import http.client
import io
import ipaddress
import socket
import time
from collections.abc import Buffer
from contextlib import suppress
from typing import Any

from django.conf import settings
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool, PoolManager
from urllib3.connection import HTTPConnection, HTTPSConnection

from webapp.imports.errors import FailureReason, FetchError

# In seconds. A shop may generate its feed for minutes before it sends the first byte.
CONNECT_TIMEOUT = 20.0
IDLE_TIMEOUT = 300.0
MAX_IDLE_CONNECTIONS_PER_HOST = 8

_NAT64_NETWORK = ipaddress.ip_network("64:ff9b::/96")


class HostUnreachableError(FetchError):
    """A DNS failure, a connection failure or a timeout. It counts towards the circuit breaker."""


class _DeadlineReader(io.RawIOBase):
    """Applies the socket's current timeout to all reads together. A socket restarts it with every byte."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._stream = sock.makefile("rb", buffering=0)
        self._deadline = time.monotonic() + (sock.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int | None:
        if (remaining_time := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._socket.settimeout(min(remaining_time, IDLE_TIMEOUT))
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()


class _DeadlineResponse(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp.close()
        self.fp = io.BufferedReader(_DeadlineReader(sock))


class _GuardedHttpConnection(HTTPConnection):
    response_class = _DeadlineResponse

    def _new_conn(self) -> socket.socket:
        timeout = self.timeout if isinstance(self.timeout, float) else CONNECT_TIMEOUT
        return _open_socket(self._dns_host, self.port, timeout)


class _GuardedHttpsConnection(_GuardedHttpConnection, HTTPSConnection):
    pass


class _GuardedHttpPool(HTTPConnectionPool):
    ConnectionCls = _GuardedHttpConnection


class _GuardedHttpsPool(HTTPSConnectionPool):
    ConnectionCls = _GuardedHttpsConnection


def create_pool_manager() -> PoolManager:
    """Return a thread-safe pool manager. Its connections close when it is garbage-collected."""
    manager = PoolManager(maxsize=MAX_IDLE_CONNECTIONS_PER_HOST)
    manager.pool_classes_by_scheme = {"http": _GuardedHttpPool, "https": _GuardedHttpsPool}
    return manager


def _open_socket(host: str, port: int, timeout: float) -> socket.socket:
    """Connect to the validated IP addresses rather than to the host name, to prevent DNS rebinding."""
    ip_addresses = resolve_host(host)
    if not all(map(_is_allowed_ip, ip_addresses)):
        raise FetchError(FailureReason.PRIVATE_NETWORK, host=host)
    candidates = ip_addresses[:4]
    for ip_address in candidates:
        with suppress(OSError):
            connect_timeout = min(CONNECT_TIMEOUT, timeout / len(candidates))
            tcp_socket = socket.create_connection((ip_address, port), connect_timeout)
            tcp_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return tcp_socket
    raise HostUnreachableError(FailureReason.CONNECTION_FAILED, host=host)


def resolve_host(host: str) -> list[str]:
    """Return the host's IP addresses."""
    try:
        results = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, ValueError) as error:
        raise HostUnreachableError(FailureReason.DNS_FAILURE, host=host) from error
    return [str(socket_address[0]) for *_, socket_address in results]


def _is_allowed_ip(ip_address: str) -> bool:
    ip = ipaddress.ip_address(ip_address)
    if isinstance(ip, ipaddress.IPv6Address):
        nat64_ip = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64_NETWORK else None
        ip = ip.ipv4_mapped or ip.sixtofour or nat64_ip or ip
    if any(ip in network for network in settings.FETCH_PRIVATE_NETWORKS):
        return True
    is_local = ip.is_multicast or ip.is_reserved or getattr(ip, "is_site_local", False)
    return ip.is_global and not is_local
