"""A company's network on loopback: a proxy with a password, and a provider that only the proxy can reach."""

import base64
import select
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import quote, urlsplit

from keyspan.demo.loopback import LoopbackServer
from tests.auth.faults import change_metadata
from tests.support.provider import WatchedProvider

USER, PASSWORD = "CORP\\ann", "p@ss:wörd/€ 0123"


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"http://{quote(USER)}@{self.address}"
        self.url_with_password = f"http://{quote(USER)}:{quote(PASSWORD, safe='')}@{self.address}"
        self.credentials = base64.b64encode(f"{USER}:{PASSWORD}".encode())
        self.secrets = [PASSWORD, quote(PASSWORD, safe=""), self.credentials.decode()]
        self.ports = {}
        """The loopback port behind each host and port that it serves. It goes nowhere else."""
        self.methods = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        with suppress(OSError, ValueError):
            method, target, version = self.rfile.readline().decode().split()
            headers = list(iter(lambda: self.rfile.readline().strip(), b""))
            self.server.methods.append(method)
            url = urlsplit(f"//{target}" if method == "CONNECT" else target)
            if b"Proxy-Authorization: Basic " + self.server.credentials not in headers:
                return self._refuse(407)
            if url.netloc not in self.server.ports:
                return self._refuse(502)
            with socket.create_connection(("127.0.0.1", self.server.ports[url.netloc])) as server:
                if method == "CONNECT":
                    self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    start = f"{method} {url._replace(scheme='', netloc='').geturl()} {version}".encode()
                    kept = [line for line in headers if not line.startswith((b"Proxy-", b"Connection:"))]
                    server.sendall(b"\r\n".join([start, *kept, b"Connection: close", b"", b""]))
                self._pump(server)
        return None

    def _refuse(self, status):
        self.wfile.write(b"HTTP/1.1 %d No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status)
        self.rfile.read()

    def _pump(self, server):
        other = {self.connection: server, server: self.connection}
        while data := (source := select.select(other, [], [])[0][0]).recv(65536):
            other[source].sendall(data)


class Inside(WatchedProvider):
    """With a proxy, its URL names a port that refuses connections, so a leg that skips the proxy fails."""

    def __init__(self, proxy=None, certificate=None):
        self._scheme = "https" if certificate else "http"
        self._certificate = certificate
        self._closed_port = socket.socket()
        self._closed_port.bind(("127.0.0.1", 0))
        self._proxy = proxy
        super().__init__()
        change_metadata(self, authorization_endpoint=f"{self._scheme}://127.0.0.1:{self.port}/authorize")
        if proxy:
            proxy.ports[urlsplit(self.origin).netloc] = self.port

    @property
    def origin(self):
        return f"{self._scheme}://127.0.0.1:{self._closed_port.getsockname()[1] if self._proxy else self.port}"

    @origin.setter
    def origin(self, _):
        """The demo provider's own is plain HTTP."""

    def __enter__(self):
        self._server = LoopbackServer(self.app(), self._listener, ssl_certfile=self._certificate)
        return self

    def __exit__(self, *_):
        super().__exit__()
        self._closed_port.close()
