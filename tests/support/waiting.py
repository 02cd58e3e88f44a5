import time

from keyspan.background import back_off

PATIENCE = 30
"""Seconds. Generous, because only a failing test waits this long."""


def wait_until(condition, what="", timeout=PATIENCE):
    """Return the first true value of `condition()`."""
    __tracebackhide__ = True
    deadline, pauses = time.monotonic() + timeout, back_off(0.001, 0.01)
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s in vain for {what or condition}")
        time.sleep(next(pauses))
    return value
