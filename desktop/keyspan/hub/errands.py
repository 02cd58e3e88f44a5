"""What front ends do with a connection's server: list its tools and spaces, and try a tool."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from keyspan import background
from keyspan.errors import Problem
from keyspan.guard.calls import Call, Caller, tool_request
from keyspan.hub.attachment import Attachment
from keyspan.hub.connection import Connection
from keyspan.ipc.requests import CallTool
from keyspan.ipc.views import CallResult, ToolView
from keyspan.mcp import codec, results
from keyspan.text import one_line
from keyspan.upstream import listing
from keyspan.upstream.list_cache import ListResult
from keyspan.upstream.replies import Rejected
from keyspan.upstream.sink import MessageSink

_LIVE_SECONDS = 3


@asynccontextmanager
async def attached(
    connection: Connection, name: str = "Keyspan", front_end: object = True
) -> AsyncIterator[Attachment]:
    attachment = Attachment(connection, Caller(name=name, front_end=front_end), MessageSink())
    try:
        yield attachment
    finally:
        background.start(attachment.close())


async def live_tools(connection: Connection) -> ListResult:
    async with attached(connection) as attachment:
        try:
            return (await attachment.lists.current("tools/list", None, 0)).content
        except Rejected as rejected:
            if not await listing.lacks(attachment.link, "tools/list", rejected):
                raise
            return ListResult("tools/list", listing.empty("tools/list"))


async def tools(connection: Connection) -> list[ToolView]:
    saved = connection.shelf.latest("tools/list")
    try:
        content = await background.join(background.start(live_tools(connection)), _LIVE_SECONDS if saved else None)
    except (Problem, TimeoutError):
        if not saved:
            raise
        content = saved.content
    connection.policy.notice(content)
    return [connection.policy.view(tool) for tool in content.tools.values()]


async def call(connection: Connection, request: CallTool, front_end: object) -> CallResult:
    message = tool_request(request.tool, request.arguments.removeprefix("\ufeff").encode())
    async with attached(connection, one_line(request.caller, 80), front_end) as attachment:
        answer = await attachment.call(Call(attachment.caller, message))
    whole = codec.members(answer.line)
    return CallResult(
        is_error=answer.error is not None or answer.tool_failed,
        text=results.for_people(answer),
        json=codec.encode(whole.get("result") or {"error": answer.error}).decode(),
    )


async def refresh_spaces(connection: Connection) -> None:
    connection.spaces.source()
    async with attached(connection) as attachment:
        await connection.spaces.refresh(attachment.link)


async def choose_space(connection: Connection, typed: str) -> None:
    if not connection.spaces.match(typed):
        await refresh_spaces(connection)
    connection.spaces.choose(typed)
