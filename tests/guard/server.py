"""An MCP server that lists exactly the definitions it is given, and records exactly what reaches it."""

import asyncio
import json

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from keyspan.demo.loopback import LoopbackServer, listen
from tests.support.assistant import LEGACY, MODERN

READS = {"readOnlyHint": True}
WRITES = {"readOnlyHint": False, "destructiveHint": False}
DESTROYS = {"readOnlyHint": False, "destructiveHint": True}


def tool(name, annotations=None, description="", schema=None):
    definition = {"name": name, "description": description, "inputSchema": schema or {"type": "object"}}
    return definition | ({"annotations": annotations} if annotations else {})


def scoped(argument):
    return {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}


def as_text(value, **more):
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}], **more}


class Server:
    def __init__(self, tools=None, *, eras=(LEGACY, MODERN), page=10_000):
        default = [tool("read", READS), tool("write", WRITES), tool("destroy", DESTROYS), tool("unlabelled")]
        self.tools = default if tools is None else tools
        self.results = {}
        """By tool: its result, or a function of the call's params. The default is the text "ran"."""
        self.is_silent = False
        self.bodies = []
        self._eras = eras
        self._page = page
        listener = listen()
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        self._running = LoopbackServer(self._serve, listener, interface="asgi3", lifespan="off")

    def stop(self):
        self.is_silent = False
        self._running.stop()

    def define(self, definition):
        self.tools = [*(other for other in self.tools if other["name"] != definition["name"]), definition]

    def received(self, method):
        messages = map(json.loads, list(self.bodies))
        return [message.get("params", {}) for message in messages if message.get("method") == method]

    def calls(self, name):
        return [params.get("arguments") for params in self.received("tools/call") if params["name"] == name]

    @property
    def listings(self):
        return sum("cursor" not in params for params in self.received("tools/list"))

    async def _serve(self, scope, receive, send):
        response = Response(status_code=405)
        if scope["method"] == "POST":
            self.bodies.append(body := await Request(scope, receive).body())
            while self.is_silent:
                await asyncio.sleep(0.02)
            response = self._respond(json.loads(body))
        await response(scope, receive, send)

    def _respond(self, message):
        if "id" not in message or "method" not in message:
            return Response(status_code=202)
        params, envelope = message.get("params", {}), {"jsonrpc": "2.0", "id": message["id"]}
        era = params.get("_meta", {}).get("io.modelcontextprotocol/protocolVersion", LEGACY)
        if era not in self._eras:
            return JSONResponse(envelope | {"error": {"code": -32600, "message": "Unsupported"}}, 400)
        stamp = {"resultType": "complete"} if era == MODERN else {}
        return JSONResponse(envelope | {"result": stamp | self._result(message["method"], params)})

    def _result(self, method, params):
        capabilities = {"capabilities": {"tools": {}}}
        match method:
            case "initialize":
                return capabilities | {"protocolVersion": LEGACY, "serverInfo": {"name": "server", "version": "1"}}
            case "server/discover":
                return capabilities | {"supportedVersions": [MODERN], "ttlMs": 0, "cacheScope": "private"}
            case "tools/list":
                start = int(params.get("cursor", 0))
                end = start + self._page
                return {"tools": self.tools[start:end]} | ({"nextCursor": str(end)} if end < len(self.tools) else {})
            case "tools/call":
                result = self.results.get(params["name"], as_text("ran"))
                return result(params) if callable(result) else result
        return {}
