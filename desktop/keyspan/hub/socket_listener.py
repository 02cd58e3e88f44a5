"""Listens on Linux and macOS. Only the user can enter the socket's folder."""

import asyncio
import contextlib
import os
import socket
import sys
from collections.abc import Callable

from keyspan.channel.home import run_folder

assert sys.platform != "win32"

from keyspan.channel.unix_socket import SOCKET_NAME


async def listen(protocol: Callable[[], asyncio.Protocol]) -> Callable[[], None]:
    """Return what stops it."""
    listener = socket.socket(socket.AF_UNIX)
    with contextlib.chdir(run_folder()):  # A relative address fits, however long the home's path is.
        with contextlib.suppress(FileNotFoundError):
            os.unlink(SOCKET_NAME)
        listener.bind(SOCKET_NAME)
    server = await asyncio.get_running_loop().create_unix_server(protocol, sock=listener, backlog=1024)
    return server.close
