"""An HTTP server on loopback that answers as a test tells it to, and remembers what it was sent."""

import json
import ssl
import threading
import time
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG_UP = object()


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    connection: int
    time: float

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def key(self):
        return self.headers["Idempotency-Key"]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        length = int(self.headers.get("Content-Length", 0))
        request = Request(self.command, self.path, self.headers, self.rfile.read(length), self.client_address[1],
                          time.monotonic())
        if len(request.body) < length:
            return
        self.server.requests.append(request)
        reply = self.server.answer(request)
        if reply is HANG_UP:
            self.close_connection = True
            return
        status, body, headers = (*reply, {})[:3] if isinstance(reply, tuple) else (reply, b"", {})
        if not isinstance(body, bytes):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json; charset=utf-8", **headers}
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *args):
        pass


class Backend(ThreadingHTTPServer):
    """`answer(request)` returns a status, (status, body), (status, body, headers) or HANG_UP.

    A body that is not bytes is sent as JSON.
    """

    request_queue_size = 256

    def __init__(self, certificate=None, key=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests = []
        self.answer = lambda request: 200
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, key)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients that are killed, or that refuse the certificate, break their connections."""
