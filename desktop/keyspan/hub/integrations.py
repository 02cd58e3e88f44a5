"""Serves an assistant every connection, behind two tools."""

import asyncio
import itertools
from contextlib import suppress

from msgspec import Raw

from keyspan import background
from keyspan.errors import NeedsUser, Problem, Refused
from keyspan.guard import search
from keyspan.guard.calls import Call
from keyspan.hub.attachment import Attachment
from keyspan.hub.conversation import Conversation
from keyspan.hub.failures import failure, tool_result
from keyspan.hub.hub import Hub
from keyspan.hub.status import connection_view
from keyspan.relay import codec, messages, welcomes
from keyspan.relay.lists import PATIENCE_SECONDS
from keyspan.relay.messages import Message
from keyspan.relay.protocol import (
    COMPLETE,
    IDENTITY,
    METHOD_NOT_FOUND,
    MODERN_VERSION,
    SERVER_KEY,
    UNCACHED,
    changed_feature,
)
from keyspan.relay.shelf import Content
from keyspan.relay.tools import Tool
from keyspan.text import one_line

_BEST = 20
_BROWSED = 50
_NAMED = 500
_INTEGRATION = {"type": "string", "description": "An integration's name, as list_integration_tools gives it."}
_TOOLS = [
    {
        "name": "list_integration_tools",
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
        "name": "call_integration_tool",
        "description": "Call a tool that list_integration_tools returned. The user may be asked to approve it first.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "integration": _INTEGRATION,
                "tool": {"type": "string", "description": "The tool's name."},
                "arguments": {"type": "object", "description": "As the tool's input schema describes."},
            },
            "required": ["integration", "tool"],
        },
        "annotations": {"readOnlyHint": False, "openWorldHint": True},
    },
]


class Integrations:
    name = "all connections"

    def __init__(self, hub: Hub, conversation: Conversation) -> None:
        self._hub = hub
        self._conversation = conversation
        self._attachments: dict[str, Attachment] = {}

    async def answer(self, request: Message) -> Message:
        modern = UNCACHED if request.modern_version else {}
        match request.method:
            case "tools/call":
                return await self._run(request)
            case "initialize":
                self._conversation.keep([request])
                return messages.result(request, welcomes.invented(request, IDENTITY["name"], ("tools",)))
            case "server/discover":
                offer = {"supportedVersions": [MODERN_VERSION], "capabilities": {"tools": {}}}
                return messages.result(request, {**UNCACHED, **offer, "_meta": {SERVER_KEY: IDENTITY}})
            case "tools/list":
                return messages.result(request, {**modern, "tools": _TOOLS})
            case "ping":
                return messages.result(request, {})
        return messages.error(request.id, METHOD_NOT_FOUND, "Method not found")

    async def hear(self, message: Message) -> None:
        """Only a server's own requests are answered, and those go through `Conversation.ask`."""
        if message.method == "notifications/roots/list_changed":
            await asyncio.gather(*(attachment.link.send(message) for attachment in self._attachments.values()))

    def resume(self, earlier: list[Message]) -> None:
        return None

    async def close(self) -> None:
        await asyncio.gather(*(attachment.close() for attachment in self._attachments.values()))

    async def _run(self, request: Message) -> Message:
        name, arguments = codec.text(request.params.get("name")), codec.members(request.params.get("arguments"))
        integration = codec.text(arguments.get("integration"))
        if name == "list_integration_tools":
            found = await self._find(codec.text(arguments.get("query")), integration)
            return tool_result(request, codec.encode(found).decode())
        if name != "call_integration_tool":
            raise Refused(f"There is no tool named '{one_line(name)}'.", "Use call_integration_tool.")
        attachment = self._attachment(integration)
        try:
            answer = (await self._call(attachment, request, arguments)).answering(request)
        except Problem as problem:
            return failure(request, problem, integration)
        return (
            answer.replace(result={**answer.result(), **COMPLETE})
            if request.modern_version and not answer.error
            else answer
        )

    async def _call(self, attachment: Attachment, origin: Message, arguments: dict[str, Raw]) -> Message:
        given = bytes(arguments.get("arguments", b"null"))
        if given.startswith(b'"'):  # Models often write an object as a string.
            given = codec.text(given).encode() or b"null"
        if given != b"null" and not isinstance(codec.decode(given), dict):
            raise Refused("`arguments` must be a JSON object.", "Correct the call.")
        params: dict[str, object] = {"name": codec.text(arguments.get("tool"))}
        params["arguments"] = {} if given == b"null" else Raw(given.replace(b"\n", b" ").replace(b"\r", b" "))
        if "progressToken" in origin.meta:
            params["_meta"] = {"progressToken": origin.meta["progressToken"]}
        request = messages.request("tools/call", params)
        try:
            return await attachment.call(Call(attachment.caller, request, origin))
        except asyncio.CancelledError:
            background.start(
                attachment.link.send(messages.notification("notifications/cancelled", {"requestId": Raw(request.id)}))
            )
            raise

    async def _find(self, query: str, integration: str) -> dict[str, object]:
        self._hub.reload()
        attachments = [self._attachment(name) for name in ([integration] if integration else self._hub.connections)]
        contents = await asyncio.gather(*(self._tools(each, may_wait=bool(integration)) for each in attachments))
        offered = [
            [(each.connection.profile.name, tool) for tool in each.connection.policy.offered(content)]
            if content
            else []
            for each, content in zip(attachments, contents, strict=True)
        ]
        tools = [entry for row in itertools.zip_longest(*offered) for entry in row if entry]
        tools, shown = (search.rank(query, tools), _BEST) if query.strip() else (tools, _BROWSED)
        found: dict[str, object] = {
            "tools": [self._described(*entry) for entry in tools[:shown]],
            "integrations": [_summary(each, content) for each, content in zip(attachments, contents, strict=True)],
        }
        if len(tools) > shown:
            found["more"] = [
                f"{name}/{tool.name}" for name, tool in tools[shown : shown + (_BROWSED if query else _NAMED)]
            ]
            found["note"] = f"{len(tools) - shown:,} more tools match. Search for one by name to get its schema."
        return found

    async def _tools(self, attachment: Attachment, *, may_wait: bool) -> Content | None:
        """Only an integration that was asked for by name is waited for, or may open a sign-in."""
        try:
            attachment.connection.keeper.check_not_revoked()
            if may_wait:
                return await attachment.listed("tools/list", None)
            content = await attachment.lists.soon("tools/list", None)
            return (
                content
                or (await asyncio.wait_for(attachment.lists.current("tools/list", None), PATIENCE_SECONDS)).content
            )
        except (Problem, TimeoutError) as problem:
            if may_wait and isinstance(problem, Problem):
                raise problem if isinstance(problem, NeedsUser) else Refused(problem.what, problem.remedy) from None
            return None

    def _described(self, integration: str, tool: Tool) -> dict[str, object]:
        policy = self._attachments[integration].connection.policy
        fields = codec.members(codec.encode(policy.adapted(tool)))
        kept: dict[str, Raw] = {
            name: fields[name] for name in ("name", "title", "description", "inputSchema") if name in fields
        }
        return {"integration": integration, **kept, "annotations": tool.annotations}

    def _attachment(self, name: str) -> Attachment:
        try:
            connection = self._hub.connection(name)
        except Problem as problem:
            raise Refused(problem.what, "list_integration_tools names the integrations.") from None
        attachment = self._attachments.get(name)
        if not attachment or attachment.connection is not connection:
            if attachment:
                background.start(attachment.close())
            caller = self._conversation.caller
            outlet = self._conversation.outlet(lambda message: self._from_server(name, message))
            attachment = self._attachments[name] = Attachment(connection, caller, outlet)
            attachment.link.hello = caller.hello
        return attachment

    def _from_server(self, name: str, message: Message) -> None:
        attachment = self._attachments[name]
        if feature := changed_feature(message.method):
            attachment.connection.shelf.outdate(feature)
        elif message.id:
            background.start(self._put_to_assistant(attachment, message))
        elif message.method == "notifications/progress":
            self._conversation.write(message)

    async def _put_to_assistant(self, attachment: Attachment, request: Message) -> None:
        """Under an id of Keyspan's own, since two servers may use the same."""
        answer = messages.result(request, {})
        if request.method != "ping":
            answer = await self._conversation.ask(request.replace(id=messages.own_id()))
        with suppress(Problem):
            await attachment.link.send(answer.answering(request))


def _summary(attachment: Attachment, content: Content | None) -> dict[str, object]:
    view = connection_view(attachment.connection)
    summary = {"name": view.name, "title": view.title, "state": view.state, "account": view.account}
    summary["space"] = view.space.name if view.space else ""
    if content is None:
        summary["problem"] = view.detail or "Its tools could not be listed just now. Ask for it by name."
    return {key: value for key, value in summary.items() if value}
