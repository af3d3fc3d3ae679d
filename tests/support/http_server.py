"""A stub HTTP server on the loopback interface."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class StubHttpServer:
    """Serves `routes`, which maps each path to a response.

    A response is a body, a tuple (status, headers[, body]), or a function of the request handler that
    returns one of these or writes the response itself.
    """

    active_addresses = set()

    def __init__(self, tls=None, keep_alive=False):
        self.routes = {}
        self.default_response = (404, {})
        self.requested_paths = []
        stub = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1" if keep_alive else "HTTP/1.0"

            def do_GET(self):
                stub.requested_paths.append(self.path)
                route = stub.routes.get(self.path.partition("?")[0], stub.default_response)
                with suppress(OSError):
                    if (response := route(self) if callable(route) else route) is not None:
                        self.write_response(
                            *((200, {}, response) if isinstance(response, bytes) else response)
                        )

            do_HEAD = do_PUT = do_DELETE = do_GET

            def write_response(self, status, headers, content=b""):
                self.send_response(status)
                for name, value in ({"Content-Length": len(content)} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

        self._server = Server(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        self.active_addresses.add(self._server.server_address)
        return self

    def __exit__(self, *_):
        self.active_addresses.remove(self._server.server_address)
        self._server.shutdown()
        self._server.server_close()

    def add_route(self, path, response):
        """Return the route's URL."""
        self.routes[path] = response
        return self.url + path
