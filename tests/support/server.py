"""An MCP server that shares no code with Keyspan or the SDK, records what reaches it, and misbehaves to order."""

import itertools
import json
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.assistant import MODERN
from tests.support.waiting import wait_until

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId"
ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
JSON = {"Content-Type": "application/json"}
EVENTS = {"Content-Type": "text/event-stream"}

READS = {"readOnlyHint": True}
WRITES = {"readOnlyHint": False, "destructiveHint": False}
DESTROYS = {"readOnlyHint": False, "destructiveHint": True}


def tool(name, annotations=None, description="", schema=None, **fields):
    """A tool's definition."""
    definition = {"name": name, "description": description, "inputSchema": schema or {"type": "object"}, **fields}
    return definition | ({"annotations": annotations} if annotations else {})


def requiring(argument):
    """An input schema with one required string."""
    return {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}


def text_result(value, **fields):
    """A tool's result with one text, which is JSON unless the value is a string."""
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}], **fields}


def encoded(value):
    return value if isinstance(value, bytes) else json.dumps(value).encode()


class Server:
    """Speaks Streamable HTTP on loopback. Unless told otherwise, a tool returns its `text` argument, or "ran"."""

    def __init__(self, *eras, tools=None):
        self.eras = eras or ("legacy", "modern")
        self.capabilities = {"tools": {}, "prompts": {}, "resources": {"subscribe": True}, "logging": {}}
        self.tools = [tool("echo", READS), tool("work", WRITES)] if tools is None else tools
        self.page_size = 10_000
        self.on = {}
        """By tool, JSON-RPC method or HTTP verb: a result, or a function of the Exchange, which may also reply."""
        self.before = lambda exchange: None
        """Sees every Exchange first, and may reply in the server's place."""
        self.lose = lambda exchange: exchange.reply(404)
        self.sessions = set()
        self.bodies = []
        """Of every request, even one that was refused or is not JSON."""
        self.exchanges = []
        """The requests that got past `before` and the checks of era and session."""
        self.streams = []
        """The open GET streams and subscriptions, oldest first."""
        self._ignored = []
        self.port = 0
        self._numbers = itertools.count(1)
        self.start()
        self.url = f"http://127.0.0.1:{self.port}/mcp"

    def define(self, definition):
        """Add a tool, or replace the one of that name."""
        self.tools = [*(other for other in self.tools if other["name"] != definition["name"]), definition]

    def seen(self, what):
        """The exchanges for a tool, JSON-RPC method or HTTP verb. A client's response is an "answer"."""
        return [each for each in list(self.exchanges) if what in (each.what, each.params.get("name"))]

    def calls(self, name):
        """The arguments of each call of a tool."""
        return [call.params.get("arguments") for call in self.seen("tools/call") if call.params["name"] == name]

    def wait_for(self, what, count=1):
        """Return the `count`th such exchange."""
        return wait_until(lambda: self.seen(what)[count - 1 :], f"{what} number {count}")[0]

    def stream(self, count=1):
        """Wait for the `count`th of `streams`, and return it."""
        return wait_until(lambda: self.streams[count - 1 :], f"stream number {count}")[0]

    def ignore(self, exchange):
        """Never reply. For `before` or `on`."""
        self._ignored.append(exchange)
        exchange.hang()

    def is_awaited(self):
        """Whether the client is still waiting on the first request that was ignored."""
        return not wait_until(lambda: self._ignored, "a request to ignore")[0].was_hung_up_on

    def start(self):
        self._listener = _Listener(self)
        self.port = self._listener.server_port
        threading.Thread(target=self._listener.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        """Drop every connection, and forget every session."""
        self._listener.shutdown()
        self._listener.server_close()
        self.sessions.clear()
        for connection in list(self._listener.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def serve(self, exchange):
        self.before(exchange)
        if exchange.has_replied:
            return None
        is_modern = exchange.headers.get("MCP-Protocol-Version") == MODERN
        if is_modern and "modern" not in self.eras:
            return exchange.refuse(400, -32000, "Bad Request: Server not initialized")
        if not is_modern and "legacy" not in self.eras:
            return exchange.refuse(400, -32022, "Unsupported protocol version", data={"supported": [MODERN]})
        if not is_modern and exchange.what != "initialize" and exchange.session not in self.sessions:
            return self.lose(exchange)
        self.exchanges.append(exchange)
        script = self.on.get(exchange.params.get("name")) or self.on.get(exchange.what) or self.usual
        result = script(exchange) if callable(script) else script
        if not exchange.has_replied:
            exchange.answer({"resultType": "complete", **result} if is_modern else result)
        return None

    def usual(self, exchange):
        """Do what a well-behaved server would."""
        match exchange.what:
            case "initialize":
                self.sessions.add(session := f"session-{next(self._numbers)}")
                about = {"capabilities": self.capabilities, "serverInfo": {"name": "scripted", "version": "1"}}
                version = {"protocolVersion": exchange.params["protocolVersion"]}
                return exchange.answer(version | about, {"Mcp-Session-Id": session})
            case "server/discover":
                return {"supportedVersions": [MODERN], "capabilities": self.capabilities}
            case "GET" | "subscriptions/listen":
                return self._hold(exchange)
            case "tools/list":
                start = int(exchange.params.get("cursor", 0))
                end = start + self.page_size
                return {"tools": self.tools[start:end]} | ({"nextCursor": str(end)} if end < len(self.tools) else {})
            case "prompts/list":
                return {"prompts": [{"name": "greet"}]}
            case "tools/call":
                return text_result(exchange.params["arguments"].get("text", "ran"))
            case _ if exchange.id is None or exchange.what == "answer":
                return exchange.reply(202)
            case "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe":
                return {}
        return exchange.refuse(200 if exchange.session else 404, -32601, "Method not found")

    def _hold(self, exchange):
        exchange.stream()
        if exchange.id is not None:
            agreed = {"notifications": exchange.params["notifications"], "_meta": {SUBSCRIPTION_KEY: exchange.id}}
            exchange.notify(ACKNOWLEDGED, agreed)
        self.streams.append(exchange)
        exchange.hang()


class Exchange:
    """One HTTP request, with control over every byte of its reply."""

    def __init__(self, handler, body):
        self.verb, self.path, self.headers = handler.command, handler.path, handler.headers
        self.body = body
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


class _Listener(ThreadingHTTPServer):
    request_queue_size = 2048

    def __init__(self, script):
        self.script = script
        self.connections = set()
        super().__init__(("127.0.0.1", script.port), _Handler)

    def process_request(self, request, address):
        self.connections.add(request)
        super().process_request(request, address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError, ValueError):  # The client has gone, perhaps in the middle of its request.
            super().handle()

    def do_POST(self):
        self.server.script.bodies.append(body := self.rfile.read(int(self.headers.get("Content-Length", 0))))
        self.server.script.serve(Exchange(self, body))

    do_GET = do_DELETE = do_POST
