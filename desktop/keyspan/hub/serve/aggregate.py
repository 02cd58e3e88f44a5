"""`keyspan-bridge --all`: serves every connection behind three tools: to find a tool, to read, and to call."""

import asyncio

from msgspec import Raw

from keyspan import background
from keyspan.errors import Problem, Refused
from keyspan.guard.caller import Caller
from keyspan.guard.rules import access_of
from keyspan.hub.connection import Connection
from keyspan.hub.hub import Hub
from keyspan.hub.serve import search
from keyspan.hub.serve.call import call_tool
from keyspan.hub.serve.client import Call, ConnectionClient
from keyspan.hub.serve.session import AssistantSession, failure
from keyspan.mcp import codec, initialize, messages, results
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import COMPLETE, IDENTITY, MODERN_VERSION, SERVER_KEY, UNCACHED, changed_feature
from keyspan.mcp.tools import tool_request
from keyspan.model import Access
from keyspan.text import one_line, suggestion
from keyspan.upstream import stateless

_FIND = "list_integration_tools"
_READ = "read_integration_tool"
_CALL = "call_integration_tool"

_INTEGRATION = {"type": "string", "description": f"An integration's name, as {_FIND} gives it."}
_CALL_PARAMETERS = {
    "integration": _INTEGRATION,
    "tool": {"type": "string", "description": "The tool's name."},
    "arguments": {"type": "object", "description": "As the tool's input schema describes."},
}
_CALL_SCHEMA = {"type": "object", "properties": _CALL_PARAMETERS, "required": ["integration", "tool"]}
_TOOLS = [
    {
        "name": _FIND,
        "description": "Search the tools of every service that the user has connected, best match first. Returns "
        "each tool's integration, name, description, input schema and annotations, and the integrations themselves.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "A few words on what to do, or a tool's name."},
                "integration": _INTEGRATION,
            },
        },
        "annotations": {"readOnlyHint": True},
    },
    {
        "name": _READ,
        "description": f"Call a tool that {_FIND} returned with readOnlyHint true. Any other is refused.",
        "inputSchema": _CALL_SCHEMA,
        "annotations": {"readOnlyHint": True, "openWorldHint": True},
    },
    {
        "name": _CALL,
        "description": f"Call a tool that {_FIND} returned. The user may be asked to approve it first.",
        "inputSchema": _CALL_SCHEMA,
        "annotations": {"readOnlyHint": False, "openWorldHint": True},
    },
]
_ABOUT_A_CALL = ("notifications/progress", "notifications/elicitation/complete")
_DISCOVERY_SECONDS = 5


class Aggregate:
    """The `Service` behind `--all`. It makes a client for each connection as that is needed."""

    name = "all connections"

    def __init__(self, hub: Hub, session: AssistantSession) -> None:
        self._hub = hub
        self._session = session
        self._clients: dict[str, ConnectionClient] = {}

    async def answer(self, request: Message) -> Message:
        match request.method:
            case "tools/call":
                return await self._run(request)
            case "initialize":
                self._session.keep([request])
                return self._introduction(request, initialize.default_result(request, IDENTITY["name"], ("tools",)))
            case "server/discover":
                abilities = {"supportedVersions": [MODERN_VERSION], "capabilities": {"tools": {}}}
                return self._introduction(request, {**UNCACHED, **abilities, "_meta": {SERVER_KEY: IDENTITY}})
            case "tools/list":
                return messages.result(request, {**(UNCACHED if request.modern_version else {}), "tools": _TOOLS})
            case "ping":
                return messages.result(request, {})
        return messages.unknown_method(request)

    async def notify(self, message: Message) -> None:
        if message.method == "notifications/roots/list_changed":
            await asyncio.gather(*(client.upstream.notify(message) for client in self._clients.values()))

    def resume(self, earlier: list[Message]) -> None:
        """Do nothing, since the session holds the handshake and there is no other state."""

    async def close(self) -> None:
        await asyncio.gather(*(client.close() for client in self._clients.values()))

    def _introduction(self, request: Message, result: dict[str, object]) -> Message:
        """Name the connections in the instructions, since some assistants distrust a tool whose description changes."""
        names = self._connections()
        connected = f"The user has connected {', '.join(names)}, and may add more. " if names else ""
        instructions = f"{connected}Find a service's tools with {_FIND}. Run reads with {_READ}, others with {_CALL}."
        return messages.result(request, result | {"instructions": instructions})

    async def _run(self, request: Message) -> Message:
        name, arguments = codec.text(request.params.get("name")), codec.members(request.params.get("arguments"))
        if name not in (_FIND, _READ, _CALL):
            raise Refused(f"There is no tool named '{one_line(name)}'.", f"Use {_CALL}.")
        self._hub.registry.follow_config()
        for removed in [key for key, client in self._clients.items() if client.connection.is_removed]:
            background.start(self._clients.pop(removed).close())
        integration = codec.text(arguments.get("integration"))
        if name != _FIND:
            return await _call(self._client(integration), request, arguments, must_read=name == _READ)
        clients = [*map(self._client, [integration] if integration else self._connections())]
        found = await search.find(clients, codec.text(arguments.get("query")).strip(), wait=bool(integration))
        return results.tool_result(request, codec.encode(found).decode())

    def _connections(self) -> dict[str, Connection]:
        """Return the connections that are not off for this assistant."""
        assistant, everyone = self._session.assistant, self._hub.registry.connections.items()
        caller = Caller(assistant.id, is_verified=assistant.is_verified)
        return {name: each for name, each in everyone if access_of(each.config.entry, caller) is not Access.OFF}

    def _client(self, name: str) -> ConnectionClient:
        if name not in (connections := self._connections()):
            if mistake := self._hub.registry.mistake_for(name):
                raise mistake
            what = f"There is no integration named '{one_line(name)}'.{suggestion(name, connections)}"
            raise Refused(what, f"{_FIND} names the integrations.")
        if name not in self._clients:
            self._clients[name] = ServerMessageRouter(self._hub, self._session, connections[name]).client
        return self._clients[name]


class ServerMessageRouter:
    """Passes what one server sends unasked to an assistant whose session is shared among many servers."""

    def __init__(self, hub: Hub, session: AssistantSession, connection: Connection) -> None:
        self._session = session
        self._questions: dict[bytes, asyncio.Task[None]] = {}
        self.client = ConnectionClient(hub, connection, session.assistant, session.sink_for(self._route))

    def _route(self, message: Message) -> None:
        if message.id:
            key = messages.key(message.id)
            self._questions[key] = background.start(self._answer(message))
            self._questions[key].add_done_callback(lambda _: self._questions.pop(key, None))
        elif question := self._questions.get(message.cancels):
            question.cancel()
        elif message.method in _ABOUT_A_CALL:
            self._session.write(message)
        elif feature := changed_feature(message.method):
            self.client.connection.account.lists.outdate(feature)

    async def _answer(self, request: Message) -> None:
        if request.method == "ping":
            answer = messages.result(request, {})
        elif self._session.assistant.initialize_request is initialize.OWN_REQUEST:  # A modern one takes no requests.
            answer = messages.unknown_method(request)
        else:  # Under an id of Keyspan's own, since two servers may use the same.
            answer = await self._session.ask(request.replace(id=messages.own_id()))
        await self.client.upstream.notify(answer.answering(request))


async def _call(client: ConnectionClient, origin: Message, given: dict[str, Raw], *, must_read: bool) -> Message:
    """Unwrap a call, and run it like any other."""
    try:
        request = _unwrapped(origin, given)
        if origin.modern_version and await _is_modern(client, origin):
            request = origin.with_params(**request.params)  # Whole, so that the server can ask the assistant for input.
        elif "progressToken" in origin.meta:
            request = request.with_params(_meta={"progressToken": origin.meta["progressToken"]})
        try:
            answer = await call_tool(client, Call(request, origin, must_read=must_read))
        except asyncio.CancelledError:
            if not request.modern_version:
                background.start(client.upstream.notify(messages.cancellation(request)))
            raise
    except Problem as problem:
        return failure(origin, problem, client.connection.name)
    if origin.modern_version and not request.modern_version and answer.error is None:
        return answer.replace(result={**COMPLETE, **answer.result()})
    return answer


def _unwrapped(origin: Message, given: dict[str, Raw]) -> Message:
    """Return the inner call, under the assistant's own id so that a large answer need not be written out again."""
    if strays := [name for name in given if name not in _CALL_PARAMETERS]:  # Dropping one would change the call.
        raise Refused(f"There is no parameter '{one_line(strays[0])}'.", "Put the tool's own in `arguments`.")
    arguments = bytes(given.get("arguments", b"null"))
    if arguments.startswith(b'"'):  # Models often write an object as a string.
        arguments = codec.text(arguments).encode()
    return tool_request(codec.text(given.get("tool")), arguments, origin.id)


async def _is_modern(client: ConnectionClient, context: Message) -> bool:
    """Whether the server takes modern requests. If in doubt it does not, since a legacy call reaches every server."""
    try:
        saved = await asyncio.wait_for(client.lists.current("server/discover", context), _DISCOVERY_SECONDS)
    except (Problem, TimeoutError):
        return False
    return stateless.is_offered(saved.result.members)
