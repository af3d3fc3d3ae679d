"""Fixtures that confine the importer's HTTP client to the test's own stub servers."""

import ipaddress
import socket

import pytest

from tests.support.http_server import StubHttpServer


@pytest.fixture(autouse=True)
def connection_attempts(monkeypatch):
    """Block DNS lookups and connections to anything but a stub server. Return the attempted addresses."""
    attempts, create_connection = [], socket.create_connection

    def connect_to_stub_server(address, *args):
        attempts.append(address)
        assert address in StubHttpServer.active_addresses, f"unexpected connection to {address}"
        return create_connection(address, *args)

    dns_records = {"127.0.0.1": ["127.0.0.1"]}
    monkeypatch.setattr("webapp.imports.http_connections.resolve_host", dns_records.__getitem__)
    monkeypatch.setattr(socket, "create_connection", connect_to_stub_server)
    return attempts


@pytest.fixture
def http_server(settings):
    settings.FETCH_PRIVATE_NETWORKS = [ipaddress.ip_network("127.0.0.1/32")]
    with StubHttpServer() as server:
        yield server
