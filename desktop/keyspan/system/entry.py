"""Runs the CLI or the tray app, so that neither a closed standard stream nor an early Ctrl-C shows a traceback."""

import _signal as signal  # type: ignore[import-not-found]  # `signal` takes milliseconds to import.
import os
import sys

TYPE_CHECKING = False  # Until `prepare` begins, every import is time in which Ctrl-C shows a traceback.
if TYPE_CHECKING:
    from collections.abc import Callable


def prepare() -> None:
    """Make the process ready for its slow imports. Until `run`, Ctrl-C ends it at once."""
    _exit_on_interrupt()  # An import may wrap a KeyboardInterrupt, or print it and carry on.
    # Otherwise the next file or socket would get a closed stream's descriptor, and be taken for that stream.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115


def run(main: "Callable[[], object]") -> None:
    """Call a program's main function, in which Ctrl-C raises KeyboardInterrupt as usual."""
    try:
        if signal.getsignal(signal.SIGINT) == signal.SIG_DFL:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        main()
    except KeyboardInterrupt:
        sys.exit(1)
    finally:
        _exit_on_interrupt()
        try:
            sys.stdout.flush()
        except OSError:  # Nobody reads it, and Python would complain of that as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _exit_on_interrupt() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # A background job goes on ignoring it.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
