"""A server for webhooks."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from urllib.parse import parse_qsl

from tests.findings import eventually


class Receiver(ThreadingHTTPServer):
    """Takes JSON. `status` is its answer; None makes it trickle an answer that never ends.

    `status_for` may pick the status from the request, which has `path`, `body` and `document`.
    """

    def __init__(self, host="127.0.0.1", *, listening=True):
        super().__init__((host, 0), Handler, bind_and_activate=False)
        TCPServer.server_bind(self)  # HTTPServer's own would look the host's name up
        if listening:
            self.server_activate()
        self.server_port = self.server_address[1]
        self.url = f"http://{host}:{self.server_port}"
        self.status = 200
        self.status_for = lambda request: self.status
        self.answer_headers = {}
        self.attempts = []
        self.documents = []
        self.closing = threading.Event()

    def alerts(self):
        return [alert for document in self.documents for alert in document["alerts"]]

    def wait_for_alerts(self, count):
        eventually(lambda: len(self.alerts()) >= count)
        return self.alerts()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body, self.time = self.rfile.read(int(self.headers["Content-Length"])), time.monotonic()
        is_form = "urlencoded" in self.headers.get("Content-Type", "")
        self.document = dict(parse_qsl(self.body.decode())) if is_form else json.loads(self.body)
        status = self.server.status_for(self)
        if status == 200:
            self.server.documents.append(self.document)
        self.server.attempts.append(self)
        if status is None:
            while not self.server.closing.wait(0.05):
                self.wfile.write(b"H")
            return
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        for name, value in self.server.answer_headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b'{"requestId": "1"}')

    def log_message(self, *_):
        pass
