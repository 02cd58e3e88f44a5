"""Gives the tray app something to show: once the user has connected, an assistant asks to write and share a note."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress

import click
from anyio.from_thread import start_blocking_portal

from keyspan.demo.assistant import NOTE, bridge_client, describe
from keyspan.ipc.client import Client
from keyspan.ipc.requests import Watch
from keyspan.ipc.views import AnyEvent, Snapshot, State

_PAUSE = 2
"""Seconds in which to see the new connection before a prompt covers it."""


@contextmanager
def visitor(provider_id: str) -> Iterator[None]:
    connected: Future[str] = Future()

    def notice(event: AnyEvent) -> None:
        for connection in event.connections if isinstance(event, Snapshot) else []:
            if connection.provider == provider_id and connection.state is State.CONNECTED:
                with suppress(InvalidStateError):  # There is only one visit.
                    connected.set_result(connection.name)

    with Client(notice) as hub, start_blocking_portal() as portal:
        hub.ask(Watch())
        visit = portal.start_task_soon(_visit, connected)
        try:
            yield
        finally:
            visit.cancel()


async def _visit(connected: Future[str]) -> None:
    name = await asyncio.wrap_future(connected)
    await asyncio.sleep(_PAUSE)
    async with bridge_client(name) as client:
        click.echo("A demo assistant calls add_note, and then share_note. Keyspan asks you first.")
        result = await client.call_tool("add_note", NOTE)
        click.echo(describe(result))
        if not result.is_error:
            await client.call_tool("share_note", {"title": NOTE["title"]})
