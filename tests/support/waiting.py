import time

PATIENCE = 30
"""Seconds. Generous, because only a failing test waits this long."""


def wait_until(condition, what="", timeout=PATIENCE):
    """Return the first true value of `condition()`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s in vain for {what or condition}")
        time.sleep(0.01)
    return value
