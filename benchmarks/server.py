"""An MCP server and OAuth provider that cost almost nothing, so that what is measured is the bridge.

A URL's path lists its traits, such as /sse+oauth/mcp: `sse` replies, `oauth`, `brief` tokens, `modern` only, and
`many` tools. Run as a program, it prints its plain port and its distant TLS port.
"""

import asyncio
import functools
import json
import secrets
import ssl
import sys
import time
from typing import Any, cast
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec
import uvloop

from benchmarks import payloads
from benchmarks.distance import at_a_distance

STATIC_TOKEN = "for-peers-without-oauth"
BRIEF_SECONDS = 8

Reply = tuple[int, dict[str, str], list[bytes]]

_expiries = {STATIC_TOKEN: float("inf")}


class _Params(msgspec.Struct):
    name: str = ""
    arguments: dict[str, Any] = {}
    version: str = msgspec.field(name="protocolVersion", default="")
    meta: dict[str, Any] = msgspec.field(name="_meta", default={})


class _Message(msgspec.Struct):
    id: msgspec.Raw = msgspec.Raw()
    method: str = ""
    params: _Params = msgspec.field(default_factory=_Params)


_decode = msgspec.json.Decoder(_Message).decode


class Http(asyncio.Protocol):
    def __init__(self, scheme: str) -> None:
        self._scheme = scheme
        self._buffer = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        while (end := self._buffer.find(b"\r\n\r\n")) >= 0:
            first, *lines = self._buffer[:end].decode().split("\r\n")
            headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
            total = end + 4 + int(headers.get("content-length", 0))
            if len(self._buffer) < total:
                return
            body, self._buffer = self._buffer[end + 4 : total], self._buffer[total:]
            verb, target, _ = first.split()
            self._send(*_route(verb, f"{self._scheme}://{headers['host']}", target, headers, body))

    def _send(self, status: int, headers: dict[str, str], parts: list[bytes]) -> None:
        size = sum(map(len, parts))
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        if headers.get("Content-Type") == "text/event-stream":
            head = f"HTTP/1.1 {status} OK\r\n{lines}Transfer-Encoding: chunked\r\n\r\n{size:x}\r\n"
            parts = [*parts, b"\r\n0\r\n\r\n"]
        else:
            head = f"HTTP/1.1 {status} OK\r\n{lines}Content-Length: {size}\r\n\r\n"
        self._transport.writelines([head.encode(), *parts])


def _route(verb: str, origin: str, target: str, headers: dict[str, str], body: bytes) -> Reply:
    if "/.well-known/" in target or not target.endswith("/mcp"):
        return _oauth(origin, target, body)
    traits = target.split("/")[1].split("+")
    if "oauth" in traits and _expiries.get(headers.get("authorization", "")[7:], 0) < time.time():
        challenge = f'Bearer resource_metadata="{origin}/.well-known/oauth-protected-resource{target}"'
        return 401, {"WWW-Authenticate": challenge}, []
    return _mcp(traits, _decode(body)) if verb == "POST" else (405, {}, [])


def _mcp(traits: list[str], message: _Message) -> Reply:
    if not message.id:
        return 202, {}, []
    modern = "io.modelcontextprotocol/protocolVersion" in message.params.meta
    if modern != ("modern" in traits):
        unsupported = {"code": -32022, "message": "Unsupported version", "data": {"supported": [payloads.MODERN]}}
        error = {"code": -32601, "message": "Method not found"} if modern else unsupported
        return _json({"jsonrpc": "2.0", "id": message.id, "error": error}, 400)
    arguments = message.params.arguments
    result = _result(message.method, message.params.version, modern, "many" in traits, *arguments.items())
    parts = [b'{"jsonrpc":"2.0","id":%b,"result":' % bytes(message.id), result, b"}"]
    if "sse" in traits:
        return 200, {"Content-Type": "text/event-stream"}, [b"event: message\ndata: ", *parts, b"\n\n"]
    return 200, {"Content-Type": "application/json"}, parts


@functools.cache
def _result(method: str, version: str, modern: bool, many: bool, *arguments: tuple[str, Any]) -> bytes:
    offer = {"capabilities": {"tools": {}}}
    result: dict[str, Any] = {}
    if method == "initialize":
        result = {**offer, "protocolVersion": version, "serverInfo": {"name": "bench", "version": "1"}}
    elif method == "server/discover":
        result = {**offer, "supportedVersions": [payloads.MODERN]}
    elif method == "tools/list":
        result = {"tools": payloads.tools(10_000 if many else 60)}
    elif method == "tools/call":
        result = {"content": [{"type": "text", "text": payloads.text(**dict(arguments))}]}
    caching = {} if method == "tools/call" else {"ttlMs": 0, "cacheScope": "private"}
    return msgspec.json.encode({**result, "resultType": "complete", **caching} if modern else result)


def _oauth(origin: str, target: str, body: bytes) -> Reply:
    path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query or body.decode()))
    if (resource := path.removeprefix("/.well-known/oauth-protected-resource")) != path and "oauth" in resource:
        return _json({"resource": origin + resource, "authorization_servers": [origin]})
    if path == "/.well-known/oauth-authorization-server" and origin.split("//")[1].startswith("localhost"):
        endpoints = {f"{name}_endpoint": f"{origin}/{name}" for name in ("authorization", "token", "registration")}
        supported = {"response_types": "code", "code_challenge_methods": "S256", "token_endpoint_auth_methods": "none"}
        return _json({"issuer": origin, **endpoints, **{f"{name}_supported": [one] for name, one in supported.items()}})
    if path == "/registration":
        return _json({**json.loads(body), "client_id": secrets.token_hex(8)}, 201)
    if path == "/authorization":
        return 302, {"Location": f"{query['redirect_uri']}?{urlencode({'code': 'c', 'state': query['state']})}"}, []
    if path == "/token":
        token, lifetime = secrets.token_hex(24), BRIEF_SECONDS if "brief" in query.get("resource", "") else 3600
        _expiries[token] = time.time() + lifetime
        return _json(
            {"access_token": token, "token_type": "Bearer", "expires_in": lifetime, "refresh_token": token[::-1]}
        )
    return 404, {}, []


def _json(value: object, status: int = 200) -> Reply:
    return status, {"Content-Type": "application/json"}, [msgspec.json.encode(value)]


async def _serve(certificate: str) -> None:
    loop = asyncio.get_running_loop()
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate)
    plain = await loop.create_server(lambda: Http("http"), "127.0.0.1", 0, backlog=1024)
    secure = await loop.create_server(lambda: Http("https"), "127.0.0.1", 0, ssl=tls)
    distant = await at_a_distance(secure.sockets[0].getsockname()[1])
    print(*(server.sockets[0].getsockname()[1] for server in (plain, distant)), flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    uvloop.run(_serve(sys.argv[1]))
