"""One HTTP request to the scripted server, with control over every byte of its reply."""

import json
import socket
import time
from contextlib import suppress

JSON = {"Content-Type": "application/json"}
EVENTS = {"Content-Type": "text/event-stream"}


def encoded(value):
    return value if isinstance(value, bytes) else json.dumps(value).encode()


class Exchange:
    def __init__(self, handler):
        self.verb, self.path, self.headers = handler.command, handler.path, handler.headers
        self.body = handler.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.message = json.loads(self.body or "{}")
        self.id, self.params = self.message.get("id"), self.message.get("params", {})
        self.what = self.message.get("method") or ("answer" if self.body else self.verb)
        self.session = self.headers.get("Mcp-Session-Id")
        self.time = time.monotonic()
        self.has_replied = self.was_hung_up_on = False
        self.socket = handler.connection

    def answer(self, result, headers=None):
        self.reply(200, self.result(result), headers)

    def result(self, result):
        return {"jsonrpc": "2.0", "id": self.id, "result": result}

    def refuse(self, status, code, message, **error):
        self.reply(status, {"jsonrpc": "2.0", "id": self.id, "error": {"code": code, "message": message, **error}})

    def reply(self, status, body=b"", headers=None):
        body = encoded(body)
        self._begin(status, JSON | {"Content-Length": len(body)} | (headers or {}))
        self.socket.sendall(body)

    def stream(self, headers=EVENTS, status=200):
        self._begin(status, headers | {"Transfer-Encoding": "chunked"})
        return self

    def write(self, chunk):
        self.socket.sendall(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        return self

    def event(self, data, **fields):
        head = "".join(f"{name}: {value}\n" for name, value in fields.items()).encode()
        return self.write(b"%bdata: %b\n\n" % (head, encoded(data)))

    def notify(self, method, params=None, **fields):
        return self.event({"jsonrpc": "2.0", "method": method, "params": params or {}}, **fields)

    def end(self):
        self.write(b"")

    def drop(self):
        self.has_replied = True
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def hang(self):
        """Say no more, until the connection closes."""
        self.has_replied = True
        with suppress(OSError):
            self.socket.recv(1, socket.MSG_PEEK)
        self.was_hung_up_on = True

    def _begin(self, status, headers):
        self.has_replied = True
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.socket.sendall(f"HTTP/1.1 {status} -\r\n{lines}\r\n".encode())
