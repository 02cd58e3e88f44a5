"""Hears Windows ask this process to end. It has no SIGTERM, and tells only a process that has a top-level window."""

import ctypes
import sys
import threading
from collections.abc import Callable
from ctypes import wintypes

assert sys.platform == "win32"

from keyspan.system.windows import check

_WM_CLOSE, _WM_ENDSESSION = 0x10, 0x16
_GWLP_WNDPROC = -4
_MESSAGE = (wintypes.HWND, wintypes.UINT, wintypes.WPARAM, wintypes.LPARAM)
_WindowProcedure = ctypes.WINFUNCTYPE(wintypes.LPARAM, *_MESSAGE)


def on_end_session(stop: Callable[[], object], reason: str) -> None:
    """Call `stop`, on another thread, at sign-out or shutdown, or when an installer or `taskkill` asks.

    Windows is then kept waiting until this process exits, and shows `reason` if that takes long.
    """
    threading.Thread(target=_run_window, args=(stop, reason), name="end-session", daemon=True).start()


def _run_window(stop: Callable[[], object], reason: str) -> None:
    user32 = ctypes.WinDLL("user32", use_last_error=True)
    user32.DefWindowProcW.argtypes, user32.DefWindowProcW.restype = _MESSAGE, wintypes.LPARAM

    def handle(window: int, message: int, wparam: int, lparam: int) -> int:
        if message == _WM_CLOSE or (message == _WM_ENDSESSION and wparam):
            # Without a reason, a process that shows no window is killed after five seconds.
            user32.ShutdownBlockReasonCreate(wintypes.HWND(window), reason)
            stop()
            threading.Event().wait()  # Windows may kill the process as soon as this returns.
        return int(user32.DefWindowProcW(window, message, wparam, lparam))

    # Hidden, but not message-only: such a window gets no broadcast.
    check(window := user32.CreateWindowExW(0, "STATIC", "Keyspan", 0, 0, 0, 0, 0, None, None, None, None))
    procedure = _WindowProcedure(handle)
    user32.SetWindowLongPtrW(wintypes.HWND(window), _GWLP_WNDPROC, procedure)
    message = wintypes.MSG()
    while user32.GetMessageW(ctypes.byref(message), None, 0, 0) > 0:
        user32.DispatchMessageW(ctypes.byref(message))
