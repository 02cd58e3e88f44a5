"""Windows processes: whose they are, and how to start one outside this process's job."""

import ctypes
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from ctypes import wintypes

assert sys.platform == "win32"

import _winapi
import msvcrt

advapi32 = ctypes.WinDLL("advapi32", use_last_error=True)
kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)

_TOKEN_QUERY, _TOKEN_USER = 8, 1
_SHELL_ACCESS = 0x10C0  # PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_CREATE_PROCESS | PROCESS_DUP_HANDLE
_PARENT_PROCESS, _HANDLE_LIST = 0x20000, 0x20002
_CREATION_FLAGS = subprocess.CREATE_NO_WINDOW | 0x80400  # EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT


class _StartupInfoEx(ctypes.Structure):
    _fields_ = (
        ("size", wintypes.DWORD),
        ("names", wintypes.LPWSTR * 3),
        ("window", wintypes.DWORD * 7),
        ("flags", wintypes.DWORD),
        ("show", wintypes.WORD * 2),
        ("reserved", wintypes.LPVOID),
        ("streams", wintypes.HANDLE * 3),
        ("attributes", wintypes.LPVOID),
    )


class _ProcessInformation(ctypes.Structure):
    _fields_ = (("handles", wintypes.HANDLE * 2), ("ids", wintypes.DWORD * 2))


def check(result: int) -> None:
    """Raise the last error, if a function's result says that it failed."""
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())


def sid_text(sid: ctypes.c_void_p) -> str:
    """Return a security identifier as a string."""
    text = ctypes.c_wchar_p()
    check(advapi32.ConvertSidToStringSidW(sid, ctypes.byref(text)))
    try:
        return text.value or ""
    finally:
        kernel32.LocalFree(text)


def user_of(process: int | None = None) -> str:
    """Return the security identifier of the user who runs a process, by default this one."""
    token, size, user = wintypes.HANDLE(), wintypes.DWORD(), (wintypes.LPVOID * 32)()
    handle = wintypes.HANDLE(process or _winapi.GetCurrentProcess())
    check(advapi32.OpenProcessToken(handle, _TOKEN_QUERY, ctypes.byref(token)))
    try:
        check(advapi32.GetTokenInformation(token, _TOKEN_USER, user, ctypes.sizeof(user), ctypes.byref(size)))
    finally:
        kernel32.CloseHandle(token)
    return sid_text(wintypes.LPVOID(user[0]))


def is_in_job() -> bool:
    """Whether this process is in a job. A breakaway that succeeds may still leave it in an outer one."""
    found = wintypes.BOOL()
    check(kernel32.IsProcessInJob(wintypes.HANDLE(_winapi.GetCurrentProcess()), None, ctypes.byref(found)))
    return bool(found)


def start_under_shell(command: Sequence[str], environment: Mapping[str, str]) -> None:
    """Start a program, with this process's standard streams, as a child of the user's shell (Explorer).

    A process takes its job, user and handles from its parent. Raises OSError if this user has no shell, as over SSH.
    """
    with ExitStack() as undo:
        shell = _winapi.OpenProcess(_SHELL_ACCESS, False, _shell_pid())
        undo.callback(_winapi.CloseHandle, shell)
        if user_of(shell) != user_of():
            raise PermissionError("The shell is another user's")
        startup = _StartupInfoEx(size=ctypes.sizeof(_StartupInfoEx), flags=_winapi.STARTF_USESTDHANDLES)
        for number in range(3):
            ours, stream = _winapi.GetCurrentProcess(), msvcrt.get_osfhandle(number)
            startup.streams[number] = _winapi.DuplicateHandle(
                ours, stream, shell, 0, True, _winapi.DUPLICATE_SAME_ACCESS
            )
            undo.callback(_close_in, shell, startup.streams[number])
        values = {_PARENT_PROCESS: wintypes.HANDLE(shell), _HANDLE_LIST: startup.streams}
        attributes = _attribute_list(values, undo)
        startup.attributes = ctypes.addressof(attributes)
        line = ctypes.create_unicode_buffer(subprocess.list2cmdline(command))
        block = ctypes.create_unicode_buffer("".join(f"{name}={environment[name]}\0" for name in sorted(environment)))
        started = _ProcessInformation()
        check(
            kernel32.CreateProcessW(
                None, line, None, None, True, _CREATION_FLAGS, block, None, ctypes.byref(startup), ctypes.byref(started)
            )
        )
        for handle in started.handles:
            _winapi.CloseHandle(handle)


def _shell_pid() -> int:
    user32, pid = ctypes.WinDLL("user32", use_last_error=True), wintypes.DWORD()
    check(user32.GetWindowThreadProcessId(wintypes.HWND(user32.GetShellWindow()), ctypes.byref(pid)))
    return pid.value


def _close_in(process: int, handle: int) -> None:
    ours = _winapi.GetCurrentProcess()
    _winapi.CloseHandle(_winapi.DuplicateHandle(process, handle, ours, 0, False, _winapi.DUPLICATE_CLOSE_SOURCE))


def _attribute_list(values: Mapping[int, "ctypes._CData"], undo: ExitStack) -> ctypes.Array[ctypes.c_char]:
    """Return a list of attributes for a new process. It points into `values`, which must outlive it."""
    size = ctypes.c_size_t()
    kernel32.InitializeProcThreadAttributeList(None, len(values), 0, ctypes.byref(size))  # This only gives the size.
    attributes = ctypes.create_string_buffer(size.value)
    check(kernel32.InitializeProcThreadAttributeList(attributes, len(values), 0, ctypes.byref(size)))
    undo.callback(kernel32.DeleteProcThreadAttributeList, attributes)
    for name, value in values.items():
        key, length = ctypes.c_size_t(name), ctypes.c_size_t(ctypes.sizeof(value))
        check(kernel32.UpdateProcThreadAttribute(attributes, 0, key, ctypes.byref(value), length, None, None))
    return attributes
