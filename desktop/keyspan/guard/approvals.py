"""The prompts that wait for the user, in the tray app or `keyspan approve`."""

import asyncio
import itertools
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import msgspec

from keyspan.errors import Problem
from keyspan.ipc.views import Approval
from keyspan.model import Choice


class OneTimeGrants:
    """Grants that each let one call through, until they expire."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._expiries: dict[Hashable, list[float]] = {}

    def give(self, key: Hashable) -> None:
        """Add a grant."""
        now = time.time()
        self._expiries = {known: ends for known, ends in self._expiries.items() if ends and ends[-1] > now}
        self._expiries.setdefault(key, []).append(now + self._seconds)

    def take(self, key: Hashable) -> bool:
        """Use a grant up. Return whether there was one."""
        ends = self._expiries.get(key)
        return bool(ends and ends.pop() > time.time())


@dataclass(kw_only=True)
class Prompt:
    """One call's question to the user."""

    view: Approval
    fingerprint: Hashable
    """Equal for identical calls."""
    front_end: object
    remember: Callable[[Choice], object]
    is_moot: Callable[[], bool]
    """Whether a later choice or rule has decided it."""
    answer: asyncio.Future[Choice | None] = field(default_factory=lambda: asyncio.get_running_loop().create_future())


class Approvals:
    """All waiting prompts. One whose call has timed out stays for `late_seconds`, so that a retry can be approved."""

    def __init__(self, late_seconds: float, on_change: Callable[[], None]) -> None:
        self.prompts: dict[int, Prompt] = {}
        self.retries = OneTimeGrants(late_seconds)
        self._late_seconds = late_seconds
        self._ids = itertools.count(1)
        self._on_change = on_change

    async def ask(self, prompt: Prompt, seconds: float) -> Choice | None:
        """Show a prompt, and return the user's choice, or None if it became moot. Raises TimeoutError."""
        if prompt.is_moot():
            return None
        for earlier in list(self.prompts.values()):
            if earlier.view.timed_out and earlier.fingerprint == prompt.fingerprint:
                self._drop(earlier)
        prompt.view = msgspec.structs.replace(prompt.view, id=next(self._ids))
        self.prompts[prompt.view.id] = prompt
        self._on_change()
        try:
            await asyncio.wait([prompt.answer], timeout=seconds)
        except asyncio.CancelledError:
            self._drop(prompt)
            raise
        if prompt.answer.done():
            return prompt.answer.result()
        prompt.view = msgspec.structs.replace(prompt.view, timed_out=True)
        asyncio.get_running_loop().call_later(self._late_seconds, self._drop, prompt)
        self._on_change()
        raise TimeoutError

    def answer(self, prompt_id: int, choice: Choice) -> None:
        """Take the user's choice for a prompt."""
        if not (prompt := self.prompts.get(prompt_id)):
            raise Problem("That call is no longer waiting.", "Nothing was run.")
        if choice not in prompt.view.choices:
            raise Problem(f'"{choice}" is not offered for this tool.', "Allow it once, or deny it.")
        self._drop(prompt)
        try:
            prompt.remember(choice)
        except Problem:
            prompt.answer.set_result(None)
            raise
        if prompt.view.timed_out and choice is Choice.ONCE:
            self.retries.give(prompt.fingerprint)
        prompt.answer.set_result(choice)
        self.drop_moot()

    def drop_moot(self) -> None:
        """Close the prompts that something else has decided."""
        for prompt in list(self.prompts.values()):
            if prompt.is_moot():
                self._drop(prompt)
                prompt.answer.set_result(None)

    def _drop(self, prompt: Prompt) -> None:
        if self.prompts.pop(prompt.view.id, None):
            self._on_change()
