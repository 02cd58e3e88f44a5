"""An MCP server that shares no code with Keyspan or the SDK, and misbehaves to order."""

import itertools
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.relay.exchange import Exchange
from tests.support.assistant import MODERN
from tests.support.waiting import wait_until

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId"
ACKNOWLEDGED = "notifications/subscriptions/acknowledged"


def tool(name, **fields):
    return {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}, **fields}


def said(text):
    return {"content": [{"type": "text", "text": text}]}


class Server:
    def __init__(self, eras=("legacy", "modern")):
        self.eras = eras
        self.capabilities = {"tools": {}, "prompts": {}, "resources": {"subscribe": True}, "logging": {}}
        self.tools = [tool("echo"), tool("work")]
        self.on = {}
        """By tool, JSON-RPC method or HTTP verb: takes the Exchange. It returns a result, or replies by itself."""
        self.before = lambda exchange: None
        """Sees every Exchange first, and may reply in the server's place."""
        self.lose = lambda exchange: exchange.reply(404)
        self.sessions = set()
        self.exchanges = []
        self.streams = []
        """The open GET streams and subscriptions, oldest first."""
        self.port = 0
        self._numbers = itertools.count(1)
        self.start()
        self.url = f"http://127.0.0.1:{self.port}/mcp"

    def seen(self, what):
        return [each for each in list(self.exchanges) if what in (each.what, each.params.get("name"))]

    def wait_for(self, what, count=1):
        """Return the `count`th such exchange."""
        return wait_until(lambda: self.seen(what)[count - 1 :], f"{what} number {count}")[0]

    def stream(self, count=1):
        return wait_until(lambda: self.streams[count - 1 :], f"stream number {count}")[0]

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
        result = (self.on.get(exchange.params.get("name")) or self.on.get(exchange.what) or self.usual)(exchange)
        if not exchange.has_replied:
            exchange.answer({"resultType": "complete", **result} if is_modern else result)
        return None

    def usual(self, exchange):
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
                return {"tools": self.tools}
            case "prompts/list":
                return {"prompts": [{"name": "greet"}]}
            case "tools/call":
                return said(exchange.params["arguments"].get("text", "done"))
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
        self.server.script.serve(Exchange(self))

    do_GET = do_DELETE = do_POST
