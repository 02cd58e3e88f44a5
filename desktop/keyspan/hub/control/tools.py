"""What front ends do with a connection's server: list and review its tools, try one, and choose a space."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from keyspan import background
from keyspan.assistant_names import assistant_id
from keyspan.errors import Problem
from keyspan.guard.caller import Caller
from keyspan.guard.decide import decide_for_tool
from keyspan.guard.spaces import source_of, space_called
from keyspan.hub.connection import Connection
from keyspan.hub.hub import Hub
from keyspan.hub.serve.call import call_tool
from keyspan.hub.serve.client import Call, ConnectionClient
from keyspan.hub.serve.session import Assistant
from keyspan.ipc.requests import CallTool, ListTools
from keyspan.ipc.views import CallResult, ToolView
from keyspan.mcp import codec, results
from keyspan.mcp.tools import ListResult, tool_request
from keyspan.text import one_line, suggestion
from keyspan.upstream.list_fetcher import unless_unsupported
from keyspan.upstream.sink import MessageSink

_LIVE_SECONDS = 3


@contextmanager
def own_client(hub: Hub, connection: Connection, assistant: Assistant | None = None) -> Iterator[ConnectionClient]:
    """Yield a client of the connection for one request of a front end."""
    client = ConnectionClient(hub, connection, assistant or Assistant(name="Keyspan", front_end=True), MessageSink())
    try:
        yield client
    finally:
        background.start(client.close())


async def live_tools(hub: Hub, connection: Connection) -> ListResult:
    """Ask the server for its tools."""
    with own_client(hub, connection) as client:
        async with unless_unsupported(client.upstream, "tools/list"):
            return (await client.lists.current("tools/list", None, 0)).result
    return ListResult("tools/list")


async def current_tools(hub: Hub, connection: Connection) -> ListResult:
    """Return the tools: the live ones if the server answers soon, and else the saved ones."""
    saved = connection.account.lists.latest("tools/list")
    try:
        listed = await background.join(background.start(live_tools(hub, connection)), _LIVE_SECONDS if saved else None)
    except (Problem, TimeoutError):
        if not saved:
            raise
        listed = saved.result
    connection.observe(listed)
    return listed


async def list_tools(hub: Hub, connection: Connection, request: ListTools) -> list[ToolView]:
    """Describe the tools, and what happens to their calls."""
    tools, policy = (await current_tools(hub, connection)).tools.values(), connection.policy
    caller = Caller(request.assistant and assistant_id(request.assistant), request.folder)
    return [connection.account.history.view(tool, policy, decide_for_tool(policy, caller, tool)) for tool in tools]


def review(connection: Connection, name: str, *, accept: bool) -> None:
    """Accept a changed tool as it now is, or else have it ask every time."""
    tool, entry = connection.account.history.review(name, connection.config.entry, accept=accept)
    connection.save(entry)
    connection.account.history.accept(tool)


async def call(hub: Hub, connection: Connection, request: CallTool, assistant: Assistant) -> CallResult:
    """Call a tool, under the same checks as an assistant's call."""
    message = tool_request(request.tool, request.arguments.removeprefix("\ufeff").encode())
    assistant.identify(request.caller)
    with own_client(hub, connection, assistant) as client:
        answer = await call_tool(client, Call(message))
    return CallResult(
        is_error=answer.error is not None or answer.tool_failed,
        text=results.for_people(answer),
        json=codec.encode(codec.members(answer.line).get("result") or {"error": answer.error}).decode(),
    )


async def list_spaces(hub: Hub, connection: Connection) -> None:
    """Ask the server for the account's spaces."""
    with own_client(hub, connection) as client:
        await connection.list_spaces(client.upstream)


async def choose_space(hub: Hub, connection: Connection, typed: str) -> None:
    """Choose a space, listing them again if it is not among those known."""
    if not space_called(typed, connection.account.spaces or []):
        with suppress(*([Problem] if source_of(connection.config).partial else [])):
            await list_spaces(hub, connection)
    connection.choose_space(typed)


def space_id(connection: Connection, typed: str) -> str:
    """Return the id of a space. Before the spaces have been listed, what was typed is trusted to be one."""
    if not (known := connection.account.spaces):
        return typed
    if found := space_called(typed, known):
        return found.id
    if source_of(connection.config).partial:
        return typed
    close = suggestion(typed, [space.id for space in known])
    what = f"{connection.name} has no one space called '{one_line(typed)}'.{close}"
    raise Problem(what, f"`keyspan space {connection.name}` lists their ids afresh.")
