"""The prompts that wait for the user, in the tray app or `keyspan approve`."""

import asyncio
import itertools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import msgspec

from keyspan.errors import Problem
from keyspan.guard.calls import Passes
from keyspan.ipc.views import Approval
from keyspan.model import Choice

_LINGER_SECONDS = 300


@dataclass(kw_only=True)
class Prompt:
    view: Approval
    fingerprint: Hashable
    """Equal for identical calls."""
    front_end: object
    remember: Callable[[Choice], object]
    is_moot: Callable[[], bool]
    """Whether a later choice or rule has decided it."""
    answer: asyncio.Future[Choice | None] = field(default_factory=lambda: asyncio.get_running_loop().create_future())


class Approvals:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self.prompts: dict[int, Prompt] = {}
        self.retries = Passes(_LINGER_SECONDS)
        self._ids = itertools.count(1)
        self._on_change = on_change

    async def ask(self, prompt: Prompt, seconds: float) -> Choice | None:
        """Return None if it became moot. After TimeoutError it lingers, for the sake of a retry."""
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
        asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._drop, prompt)
        self._on_change()
        raise TimeoutError

    def answer(self, prompt_id: int, choice: Choice) -> None:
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
        for prompt in list(self.prompts.values()):
            if prompt.is_moot():
                self._drop(prompt)
                prompt.answer.set_result(None)

    def _drop(self, prompt: Prompt) -> None:
        if self.prompts.pop(prompt.view.id, None):
            self._on_change()
