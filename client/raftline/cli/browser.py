"""Opens a link that holds a secret, without putting it on the browser's command line."""

import secrets
import threading
import webbrowser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_BROWSER_WAIT_S = 30.0


def open_privately(link: str) -> bool:
    """The browser is sent to a loopback address that redirects to the link once. True if it came."""
    path = f"/{secrets.token_urlsafe()}"
    unused, ended, came = threading.Lock(), threading.Event(), threading.Event()

    class Redirect(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path != path or not unused.acquire(blocking=False):
                self.send_error(404)
                return
            self.send_response(303)
            self.send_header("Location", link)
            self.send_header("Content-Length", "0")
            self.end_headers()
            came.set()
            ended.set()

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Redirect) as server:

        def launch() -> None:  # In a thread, since some browsers return only when they are closed.
            if not webbrowser.open(f"http://127.0.0.1:{server.server_port}{path}"):
                ended.set()

        for work in (server.serve_forever, launch):
            threading.Thread(target=work, daemon=True).start()
        ended.wait(_BROWSER_WAIT_S)
        server.shutdown()
    return came.is_set()
