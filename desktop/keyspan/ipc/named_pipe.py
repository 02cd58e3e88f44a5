"""IPC on Windows: a named pipe, whose random name and owner the hub writes to a file in the home."""

import ctypes
import io
import os
import sys

from keyspan.system.home import run_folder

assert sys.platform == "win32"

import _winapi

from keyspan.system.windows import advapi32, kernel32, sid_text

NAME_FILE = "hub.pipe"
_BUSY_WAIT_MS = 2000
_NO_IMPERSONATION = 0x00110000  # SECURITY_SQOS_PRESENT | SECURITY_IDENTIFICATION
_KERNEL_OBJECT, _OWNER = 6, 1


class Transport(io.RawIOBase):
    """A client's end of the pipe. It uses overlapped I/O, since on a plain handle a waiting read blocks every write."""

    def __init__(self) -> None:
        self._handle: int | None = None
        self._reading: _winapi.Overlapped | None = None
        self._writing: _winapi.Overlapped | None = None
        self._is_shut_down = False
        with open(os.path.join(run_folder(), NAME_FILE), encoding="ascii") as file:
            name, _, user = file.read().partition("\n")
        self._handle = _open(name)
        if _owner(self._handle) != user:  # A hub that was killed leaves its name free for another user to take.
            self.close()
            raise PermissionError(f"{name} is another user's")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        reading, _ = _winapi.ReadFile(self._open_handle(), min(len(buffer), 1 << 20), overlapped=True)
        self._reading = reading
        if self._is_shut_down:
            reading.cancel()
        size, _ = reading.GetOverlappedResult(True)
        buffer[:size] = reading.getbuffer() or b""
        return size

    def send(self, data: bytes) -> None:
        """Write all of `data`."""
        writing, _ = _winapi.WriteFile(self._open_handle(), data, overlapped=True)
        self._writing = writing
        if self._is_shut_down:
            writing.cancel()
        writing.GetOverlappedResult(True)
        self._writing = None

    def shutdown(self) -> None:
        """Wake the threads that wait to read or write, and let none wait later."""
        self._is_shut_down = True
        for operation in filter(None, (self._reading, self._writing)):
            operation.cancel()

    def close(self) -> None:
        if self._handle is not None:
            _winapi.CloseHandle(self._handle)
            self._handle = None
        super().close()

    def _open_handle(self) -> int:
        if self._handle is None:
            raise BrokenPipeError
        return self._handle


def _open(name: str) -> int:
    access, flags = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE, _winapi.FILE_FLAG_OVERLAPPED | _NO_IMPERSONATION
    while True:
        try:
            return _winapi.CreateFile(name, access, 0, _winapi.NULL, _winapi.OPEN_EXISTING, flags, _winapi.NULL)
        except OSError as error:
            if error.winerror != _winapi.ERROR_PIPE_BUSY:
                raise
        try:
            _winapi.WaitNamedPipe(name, _BUSY_WAIT_MS)
        except OSError as error:
            if error.winerror == _winapi.ERROR_SEM_TIMEOUT:  # The hub has not accepted the client before this one.
                raise TimeoutError from None
            raise


def _owner(pipe: int) -> str:
    sid, descriptor = ctypes.c_void_p(), ctypes.c_void_p()
    if code := advapi32.GetSecurityInfo(
        ctypes.c_void_p(pipe), _KERNEL_OBJECT, _OWNER, ctypes.byref(sid), None, None, None, ctypes.byref(descriptor)
    ):
        raise ctypes.WinError(code)
    try:
        return sid_text(sid)
    finally:
        kernel32.LocalFree(descriptor)
