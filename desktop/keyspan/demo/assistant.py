"""The demo's assistant: the SDK's own client, which spawns a real bridge as any assistant would."""

import asyncio
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from typing import Any

import click
import mcp
from anyio.from_thread import start_blocking_portal
from mcp.types import CallToolResult, Implementation, TextContent

from keyspan import __version__
from keyspan.ipc.client import Client
from keyspan.ipc.requests import Watch
from keyspan.ipc.views import AnyEvent, Snapshot, State
from keyspan.system.programs import executable
from keyspan.text import one_line

StartCall = Callable[[str, dict[str, Any]], Future[CallToolResult]]
NOTE = {"title": "Hello", "text": "Written through Keyspan."}
_PAUSE = 2  # Seconds in which to see the new connection before a prompt covers it.


def describe(result: CallToolResult) -> str:
    """Return a sentence that says what the assistant got from a call."""
    text = one_line(" ".join(part.text for part in result.content if isinstance(part, TextContent)), 400)
    return f"The assistant gets{' an error' if result.is_error else ''}: {text}"


@contextmanager
def running_assistant(connection: str) -> Iterator[StartCall]:
    """Run an assistant on a connection, and yield the function that starts one of its tool calls."""
    client = _bridge_client(connection)
    with start_blocking_portal() as portal:
        session = portal.wrap_async_context_manager(client)
        session.__enter__()
        try:
            yield lambda tool, arguments: portal.start_task_soon(client.call_tool, tool, arguments)
        finally:  # Told of an exception, such as Ctrl-C, the client would bury it in exception groups.
            session.__exit__(None, None, None)


@contextmanager
def background_assistant(provider_id: str) -> Iterator[None]:
    """Give the tray app prompts to show: once the user has connected, ask to write a note and to share it."""
    connected: Future[str] = Future()

    def on_event(event: AnyEvent) -> None:
        for connection in event.connections if isinstance(event, Snapshot) else []:
            if connection.provider == provider_id and connection.state is State.CONNECTED:
                with suppress(InvalidStateError):  # Only the first connection counts.
                    connected.set_result(connection.name)

    with Client(on_event) as hub, start_blocking_portal() as portal:
        hub.ask(Watch())
        task = portal.start_task_soon(_write_and_share, connected)
        try:
            yield
        finally:
            task.cancel()


def _bridge_client(connection: str) -> mcp.Client:
    variables = {"KEYSPAN_HOME": os.environ["KEYSPAN_HOME"]}
    bridge = mcp.StdioServerParameters(command=executable("keyspan-bridge"), args=[connection], env=variables)
    return mcp.Client(bridge, client_info=Implementation(name="Demo assistant", version=__version__))


async def _write_and_share(connected: Future[str]) -> None:
    name = await asyncio.wrap_future(connected)
    await asyncio.sleep(_PAUSE)
    async with _bridge_client(name) as client:
        click.echo("A demo assistant calls add_note, and then share_note. Keyspan asks you first.")
        result = await client.call_tool("add_note", NOTE)
        click.echo(describe(result))
        if not result.is_error:
            await client.call_tool("share_note", {"title": NOTE["title"]})
