"""The demo's assistant: the SDK's own client, which spawns a real bridge as any assistant would."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.types import CallToolResult, Implementation, TextContent

from keyspan import __version__
from keyspan.system.programs import executable
from keyspan.text import one_line

StartCall = Callable[[str, dict[str, Any]], Future[CallToolResult]]


NOTE = {"title": "Hello", "text": "Written through Keyspan."}


def bridge_client(connection: str) -> Client:
    bridge = StdioServerParameters(
        command=executable("keyspan-bridge"), args=[connection], env={"KEYSPAN_HOME": os.environ["KEYSPAN_HOME"]}
    )
    return Client(bridge, client_info=Implementation(name="Demo assistant", version=__version__))


def describe(result: CallToolResult) -> str:
    text = one_line(" ".join(part.text for part in result.content if isinstance(part, TextContent)), 400)
    return f"The assistant gets{' an error' if result.is_error else ''}: {text}"


@contextmanager
def assistant(connection: str) -> Iterator[StartCall]:
    client = bridge_client(connection)
    with start_blocking_portal() as portal:
        session = portal.wrap_async_context_manager(client)
        session.__enter__()
        try:
            yield lambda tool, arguments: portal.start_task_soon(client.call_tool, tool, arguments)
        finally:  # Told of an exception, such as Ctrl-C, the client would bury it in exception groups.
            session.__exit__(None, None, None)
