"""A web server on loopback that remembers what it was asked."""

import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from tests.support.world import PYTHON

_FETCH = """
import sys, urllib.request as r, urllib.error as e
try:
    print(r.urlopen(r.Request(sys.argv[1], headers=dict(h.split(": ") for h in sys.argv[2:]))).read().decode())
except e.HTTPError as error:
    print(error.code, error.read().decode())
except OSError as error:
    print(error)
"""


def fetch(url, *headers, through_proxy=False):
    """A shell command that prints the page, or why there is none."""
    words = " ".join(f'"{word}"' for word in (url, *headers))
    return f"{'no_proxy= NO_PROXY= ' * through_proxy}{PYTHON} -ISc '{_FETCH}' {words}"


def certificate(folder):
    """For localhost, with its key in the same file."""
    file = folder / "localhost.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -days 2"
    names = ["-addext", "subjectAltName=DNS:localhost", "-keyout", file, "-out", folder / "authority.pem"]
    subprocess.run(["/usr/bin/env", "-i", "openssl", *request.split(), *names], check=True, capture_output=True)
    file.write_text(file.read_text() + (folder / "authority.pem").read_text())
    return file


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        pass

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
        self.server.requests.append(request)
        page = self.server.pages.get(self.path.partition("?")[0])
        page = page(request) if callable(page) else page
        data = page.encode() if isinstance(page, str) else page or b""
        # Real front ends refuse HTTP/1.0, so this server does too.
        outdated = self.request_version == "HTTP/1.0" and self.command != "CONNECT"
        self.send_response(426 if outdated else 404 if page is None else 200)
        self.send_header("Content-Type", "application/json" if data.startswith(b"{") else "text/html")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
        self.close_connection &= self.command != "CONNECT"

    do_POST = do_CONNECT = do_GET


class Site(ThreadingHTTPServer):
    def __init__(self, pages=None, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages, self.requests = {"/": "the page"} if pages is None else pages, []
        self.host = f"{'localhost' if tls else '127.0.0.1'}:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, *args):
        pass

    def __exit__(self, *args):
        self.shutdown()
        self.server_close()
