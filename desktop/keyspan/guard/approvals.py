"""The prompts that wait for the user."""

import asyncio
import itertools
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from keyspan.errors import Problem
from keyspan.ipc.views import Approval
from keyspan.model import Choice


class Answer(NamedTuple):
    """The user's choice, or None if there was nobody to make one, and what they want the model to be told."""

    choice: Choice | None
    reason: str = ""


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
    answer: asyncio.Future[Answer | None] = field(default_factory=lambda: asyncio.get_running_loop().create_future())
    form: asyncio.Task[None] | None = None
    """Shows it in the assistant too, for as long as it stays."""


class Approvals:
    """All waiting prompts. One whose call has timed out stays for `late_seconds`, so that a retry can be approved."""

    def __init__(self, late_seconds: float, on_change: Callable[[], None]) -> None:
        self.prompts: dict[int, Prompt] = {}
        self.retries = OneTimeGrants(late_seconds)
        self._late_seconds = late_seconds
        self._ids = itertools.count(1)
        self._on_change = on_change

    async def ask(self, prompt: Prompt, seconds: float) -> Answer | None:
        """Show a prompt, and return the user's answer, or None if it became moot. Raises TimeoutError."""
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

    def answer(self, prompt_id: int, answer: Answer) -> None:
        """Take the answer to a prompt."""
        choice = answer.choice
        if not (prompt := self.prompts.get(prompt_id)):
            raise Problem("That call is no longer waiting.", "Nothing was run.")
        if choice and choice not in prompt.view.choices:
            raise Problem(f'"{choice}" is not offered for this call.', "Allow it once, or deny it.")
        self._drop(prompt)
        try:
            if choice:
                prompt.remember(choice)
        except Problem:
            prompt.answer.set_result(None)
            raise
        if prompt.view.timed_out and choice in (Choice.ONCE, Choice.SPACE):
            self.retries.give(prompt.fingerprint)
        prompt.answer.set_result(answer)
        self.drop_moot()

    def drop_moot(self) -> None:
        """Close the prompts that something else has decided."""
        for prompt in list(self.prompts.values()):
            if prompt.is_moot():
                self._drop(prompt)
                prompt.answer.set_result(None)

    def _drop(self, prompt: Prompt) -> None:
        if prompt.form:
            prompt.form.cancel()
        if self.prompts.pop(prompt.view.id, None):
            self._on_change()
