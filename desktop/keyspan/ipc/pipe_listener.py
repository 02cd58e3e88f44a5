"""Listens on Windows, on a named pipe that only the user can open."""

import asyncio
import ctypes
import secrets
import sys
from collections.abc import Callable
from ctypes import wintypes
from pathlib import Path
from typing import Any

from keyspan.system.files import replace_file
from keyspan.system.home import run_folder

assert sys.platform == "win32"

import _winapi
from asyncio import windows_events, windows_utils

from keyspan.ipc.named_pipe import NAME_FILE
from keyspan.system.windows import advapi32, check, user_of

_REJECT_REMOTE_CLIENTS = 8
_BUFFER = 1 << 16


class _SecurityAttributes(ctypes.Structure):
    _fields_ = (("length", wintypes.DWORD), ("descriptor", wintypes.LPVOID), ("inherit", wintypes.BOOL))


async def listen_on_pipe(protocol: Callable[[], asyncio.Protocol]) -> Callable[[], None]:
    """Accept clients on a new pipe, and return the function that stops that."""
    user = user_of()
    attributes = _only_for(user)

    class PrivatePipeServer(windows_events.PipeServer):
        """Makes private pipes. asyncio's own class lets everyone read them, and has no setting for that."""

        def _server_pipe_handle(self: Any, first: bool) -> windows_utils.PipeHandle | None:
            if self.closed():
                return None
            access = _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED
            handle = _winapi.CreateNamedPipe(
                self._address,
                access | (_winapi.FILE_FLAG_FIRST_PIPE_INSTANCE if first else 0),
                _REJECT_REMOTE_CLIENTS,
                _winapi.PIPE_UNLIMITED_INSTANCES,
                _BUFFER,
                _BUFFER,
                _winapi.NMPWAIT_WAIT_FOREVER,
                ctypes.addressof(attributes),
            )
            pipe = windows_utils.PipeHandle(handle)
            self._free_instances.add(pipe)
            return pipe

    windows_events.PipeServer = PrivatePipeServer  # type: ignore[misc]
    name = rf"\\.\pipe\keyspan-{secrets.token_hex(16)}"  # Random, so that no other user can take it first.
    loop = asyncio.get_running_loop()
    assert isinstance(loop, asyncio.ProactorEventLoop)
    [server] = await loop.start_serving_pipe(protocol, name)  # type: ignore[arg-type]
    name_file = Path(run_folder(), NAME_FILE)
    replace_file(name_file, f"{name}\n{user}".encode())

    def stop() -> None:
        replace_file(name_file, b"")
        server.close()

    return stop


def _only_for(user: str) -> _SecurityAttributes:
    """Return attributes that admit only `user`, as the owner: an elevated hub's would be the administrators."""
    descriptor = wintypes.LPVOID()
    text = f"O:{user}D:P(A;;GA;;;{user})"
    check(advapi32.ConvertStringSecurityDescriptorToSecurityDescriptorW(text, 1, ctypes.byref(descriptor), None))
    return _SecurityAttributes(ctypes.sizeof(_SecurityAttributes), descriptor, False)
