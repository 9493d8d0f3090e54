"""A web server on loopback that records what is posted to it, and serves a few files."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class WebServer(ThreadingHTTPServer):
    """`status` is its answer to a POST. `pages` maps a path to (status, headers, body)."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status = 200
        self.pages = {}
        self.accepted = []
        self.refused = []
        self.headers_seen = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def events(self, run_id):
        """What it was told of a run, with repeats left out as a receiver should."""
        by_id = {body["id"]: body for body in self.accepted}
        return [body["event"] for body in by_id.values() if body["run"]["id"] == run_id]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        (self.server.accepted if status == 200 else self.server.refused).append(body)
        self._answer(status, {"Location": "/elsewhere"}, b"")

    def do_GET(self):
        self._answer(*self.server.pages.get(self.path, (404, {}, b"")))

    def _answer(self, status, headers, body):
        self.server.headers_seen.append(self.headers)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
