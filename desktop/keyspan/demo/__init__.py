"""`keyspan demo`: a local provider to try Keyspan on, in a throwaway home."""

import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import click

from keyspan.demo.assistant import background_assistant
from keyspan.demo.provider import Provider
from keyspan.demo.walkthrough import walk_through
from keyspan.errors import HubDown
from keyspan.ipc.client import Client
from keyspan.ipc.requests import SetSetting, Stop


def run(open_tray: Callable[[str], int] | None) -> int:
    """Run the demo. `open_tray` gets the provider's catalog id; without it, the demo runs in the terminal."""
    with _clean_up_on_signals(), Provider() as provider, _temporary_home() as home:
        provider.add_to_catalog(home)
        with ThreadPoolExecutor() as pool:  # Ctrl-C then waits for it: a hub that is still starting cannot be stopped.
            pool.submit(_start_hub, home).result()
        click.echo(f"{provider.title} is running at {provider.url}. Nothing here touches your own connections.")
        if open_tray:
            click.echo(f"To try commands too, set KEYSPAN_HOME={home} in another terminal. Ctrl-C ends the demo.")
            with background_assistant(provider.id):
                return open_tray(provider.id)
        walk_through(provider)
        return 0


def _start_hub(home: Path) -> None:
    with Client() as hub:
        hub.ask(SetSetting("key-file", str(home / "demo.key")))  # The user's keychain is left alone.
        hub.ask(SetSetting("proxy", "none"))


@contextmanager
def _temporary_home() -> Iterator[Path]:
    previous = os.environ.get("KEYSPAN_HOME")
    with tempfile.TemporaryDirectory(prefix="keyspan-demo-", ignore_cleanup_errors=True) as home:
        os.environ["KEYSPAN_HOME"] = home
        try:
            yield Path(home)
        finally:
            with suppress(HubDown), Client(start=False) as hub:
                hub.submit(Stop())
                hub.closed.result()
            if previous is None:
                del os.environ["KEYSPAN_HOME"]
            else:
                os.environ["KEYSPAN_HOME"] = previous


@contextmanager
def _clean_up_on_signals() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP like Ctrl-C, so that no hub or home is left behind."""
    with ExitStack() as undo:
        undo.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        if sys.platform != "win32":  # Passed on, since the tray app has its own way to handle SIGTERM.
            previous = signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
            undo.callback(signal.signal, signal.SIGHUP, previous)
        yield
