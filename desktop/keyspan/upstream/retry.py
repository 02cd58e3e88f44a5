"""The one place that decides whether a request is sent again.

A transport sends once. If another try could succeed, it raises `Retry` and says what it knows. A request that may
change something is then sent again only on proof that it did not run, and once for each cause. `send` never lets a
`Retry` out, so no caller above it can repeat the request.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeVar

from keyspan.errors import Problem, SignInNeeded

Result = TypeVar("Result")


class Cause(Enum):
    """Why a try failed."""

    NO_CONNECTION = auto()
    BROKEN_CONNECTION = auto()
    REDIRECT = auto()
    TOKEN = auto()
    SCOPE = auto()
    RATE_LIMIT = auto()
    SESSION = auto()
    VERSION = auto()
    HEADERS = auto()


_READ_RETRIES = {Cause.TOKEN: 4, Cause.SCOPE: 3, Cause.RATE_LIMIT: 5, Cause.SESSION: 2}
_RECONNECT_SECONDS = (0.1, 0.4)  # Enough to ride out a server's restart, and little enough to report an outage at once.
_MOST_RETRIES = 12
_MOST_WAIT_SECONDS = 30
_current: "ContextVar[tuple[Callable[[], bool], Sequence[Retry]]]" = ContextVar("try", default=(lambda: False, ()))
"""For the request that this task is trying: whether it is a read, and why its earlier tries failed."""


@dataclass(eq=False)
class Retry(Exception):
    """A try failed, and another could succeed."""

    cause: Cause
    problem: Problem
    """What to raise if the request is not sent again."""
    did_not_run: bool | Callable[[], Awaitable[bool]]
    """Whether there is proof of that, or a probe that looks for proof."""
    recover: Callable[[], Awaitable[None]] | None = None
    """Removes the cause, as by refreshing a token."""
    wait: float = 0
    detail: str = ""
    """Tells causes of one kind apart, such as two redirects."""


def is_repeatable() -> bool:
    """Whether the request that is being tried would be sent again if its connection broke."""
    is_read, earlier = _current.get()
    return is_read() and not (earlier and any(each.cause is Cause.BROKEN_CONNECTION for each in earlier))


async def send(
    attempt: Callable[[], Awaitable[Result]],
    is_read: Callable[[], bool] = lambda: True,
    sign_in: Callable[[SignInNeeded], Awaitable[None]] | None = None,
) -> Result:
    """Run `attempt` until it succeeds or must not be repeated. `sign_in` waits for the user, or raises why not."""
    earlier: list[Retry] = []
    outer = _current.get()
    while True:
        try:
            try:
                _current.set((is_read, earlier))
                return await attempt()
            except Retry as retry:
                if not await _may_repeat(retry, earlier, is_read()):
                    raise retry.problem from None
                earlier.append(retry)
                if retry.recover:
                    await retry.recover()
                await asyncio.sleep(retry.wait)
            finally:
                _current.set(outer)
        except SignInNeeded as need:  # Raised only before a request is sent, or by `recover`.
            if not sign_in:
                raise
            await sign_in(need)


async def _may_repeat(retry: Retry, earlier: list[Retry], is_read: bool) -> bool:
    repeats = Counter((each.cause, each.detail) for each in earlier)[retry.cause, retry.detail]
    if retry.cause is Cause.NO_CONNECTION:  # It has not been sent at all.
        retry.wait = _RECONNECT_SECONDS[min(repeats, 1)]
        return repeats < len(_RECONNECT_SECONDS)
    if len(earlier) >= _MOST_RETRIES or sum(each.wait for each in [*earlier, retry]) > _MOST_WAIT_SECONDS:
        return False
    if is_read:
        return repeats < _READ_RETRIES.get(retry.cause, 1)
    return not repeats and (retry.did_not_run if isinstance(retry.did_not_run, bool) else await retry.did_not_run())
