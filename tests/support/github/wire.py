"""Requests, replies, and the threaded HTTP listener that carries them."""

import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl

DOCS = "https://docs.github.com/rest"


@dataclass
class Request:
    method: str
    path: str  # still percent-encoded, without the query and without /api/v3 or /api
    query: dict
    headers: object = field(repr=False)
    body: bytes = field(repr=False)
    api: str = field(repr=False)  # the REST root as this client spelled it
    json: object = field(default=None, repr=False)
    token: object = field(default=None, repr=False)
    status: int | None = None
    lists_comments: bool = field(default=False, repr=False)

    @property
    def user(self):
        return self.token.user

    @property
    def is_write(self):
        if self.path == "/graphql":
            return str((self.json or {}).get("query")).lstrip().startswith("mutation")
        return self.method != "GET"

    def accepts(self, media):
        return media in self.headers.get("Accept", "")


@dataclass
class Reply:
    body: object = None  # bytes go out as they are, anything else as JSON
    status: int = 200
    headers: dict = field(default_factory=dict)

    def encode(self):
        body = b"" if self.body is None else self.body
        if not isinstance(body, bytes):
            body = json.dumps(body, separators=(",", ":")).encode()
        headers = {"Content-Type": "application/json; charset=utf-8", **self.headers}
        headers["Content-Length"] = len(body)
        lines = [f"HTTP/1.1 {self.status} {HTTPStatus(self.status).phrase}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        return "\r\n".join([*lines, "", ""]).encode("latin-1") + body


class Refusal(Exception):
    """An error that GitHub would answer with."""

    def __init__(self, status, message, errors=None, headers=None):
        super().__init__(message)
        body = {"message": message, "documentation_url": DOCS, "status": str(status)}
        self.reply = Reply(body | ({"errors": errors} if errors else {}), status, headers or {})


def not_found():
    return Refusal(404, "Not Found")


def invalid(resource, field, message):
    error = {"resource": resource, "code": "custom", "field": field, "message": message}
    return Refusal(422, "Validation Failed", [error])


def unprocessable(message):
    """The 422 of the review endpoints, whose `errors` are strings."""
    return Refusal(422, "Unprocessable Entity", [message])


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:  # the client died while sending
            self.close_connection = True
            return
        path, _, query = self.path.partition("?")
        api = f"http://{self.headers['Host']}"
        if path == "/api/graphql":
            path, api = "/graphql", f"{api}/api/v3"
        elif path.startswith("/api/v3/") and path != "/api/v3/graphql":
            path, api = path.removeprefix("/api/v3"), f"{api}/api/v3"
        reply = self.server.answer(
            Request(self.command, path, dict(parse_qsl(query)), self.headers, body, api)
        )
        if reply is None:
            self.close_connection = True
        else:
            self.wfile.write(reply.encode())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve


class Listener:
    """Serves `answer(request) -> Reply | None` on loopback; None hangs up.

    socketserver polls for shutdown and leaves kept-alive connections open, so it is not used.
    """

    def __init__(self, answer):
        self.answer = answer
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.address = self._socket.getsockname()
        self._connections = {}
        self._closing = False
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def _accept(self):
        while not self._closing:
            connection, peer = self._socket.accept()
            thread = threading.Thread(target=self._serve, args=(connection, peer), daemon=True)
            self._connections[connection] = thread
            thread.start()

    def _serve(self, connection, peer):
        with connection, suppress(OSError):
            _Connection(connection, peer, self)
        del self._connections[connection]

    def close(self):
        self._closing = True
        with suppress(OSError):
            socket.create_connection(self.address).close()  # wakes the acceptor
        self._acceptor.join()
        self._socket.close()
        for connection, thread in self._connections.copy().items():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            thread.join(timeout=1)  # a test's hook may still be blocking it
