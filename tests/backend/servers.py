"""Small HTTP servers on loopback, in the test's own process."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


@contextmanager
def serving(answer, port=0):
    """`answer(request)` returns a status, headers and a body. Yields the port and the requests so far."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(self)
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_HEAD = do_POST = do_PATCH = do_DELETE = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_port, requests
        finally:
            server.shutdown()


class Relay:
    """Passes requests on to a real Label Studio, unless `fault` returns a status to answer with instead."""

    def __init__(self, url):
        self.client, self.fault = httpx.Client(base_url=url, timeout=60), lambda _request: None

    @contextmanager
    def failing(self, fault):
        before, self.fault = self.fault, fault
        try:
            yield
        finally:
            self.fault = before

    def __call__(self, request):
        if status := self.fault(request):
            return status, {}, b""
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        response = self.client.request(request.command, request.path, content=request.body, headers=headers)
        return response.status_code, {"Content-Type": response.headers.get("Content-Type", "")}, response.content
