"""Gets the user's word on a call that must not run unasked."""

import glob
import hashlib
import shlex
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Protocol

from keyspan.channel.views import Approval, Choice, Rule
from keyspan.errors import Refused
from keyspan.guard import describe, elicitation
from keyspan.guard.approvals import Approvals, Prompt
from keyspan.guard.calls import WAIT_SECONDS, Call
from keyspan.guard.policy import Policy
from keyspan.relay import codec
from keyspan.relay.messages import Message
from keyspan.relay.tools import Tool
from keyspan.text import one_line

_DECISIONS = {
    Choice.DENY: "denied by you",
    Choice.ONCE: "allowed once",
    Choice.SESSION: "allowed for this assistant",
    Choice.ALWAYS: "always allowed",
}


class Audience(Protocol):
    async def summon_approver(self, front_end: object) -> bool:
        """Return whether a front end will show a prompt, starting the tray app if need be."""

    def pick_space(self, connection: str) -> None: ...


@dataclass(frozen=True)
class Consent:
    policy: Policy
    approvals: Approvals
    audience: Audience
    account: Callable[[], str]
    is_withdrawn: Callable[[Policy], bool]
    """Whether the account has been revoked, removed or replaced."""

    async def obtain(self, call: Call, tool: Tool, request: Message) -> bool:
        """Return True if the call may go now, and False if time has passed, so that it must be checked again."""
        fingerprint = self.fingerprint(tool, request)
        if call.approved == fingerprint:
            return True
        if decision := self._given_earlier(call, tool, fingerprint):
            call.decision, call.approved = decision, fingerprint
            return True
        choice = await self._ask(call, tool, request, fingerprint)
        if choice is not None:
            call.decision = _DECISIONS[choice]
            if choice is Choice.DENY:
                raise Refused(
                    f"The user denied this call to {one_line(tool.name)}.", "Do not repeat it unless they ask."
                )
            call.approved = fingerprint
        return False

    def fingerprint(self, tool: Tool, request: Message) -> Hashable:
        arguments = request.params.get("arguments", b"{}")
        value = codec.decode(bytes(arguments))
        return self.policy, tool.digest, hashlib.sha256(arguments if value is None else codec.canonical(value)).digest()

    def _given_earlier(self, call: Call, tool: Tool, fingerprint: Hashable) -> str | None:
        if (self.policy, tool.digest) in call.caller.allowed:
            return _DECISIONS[Choice.SESSION]
        continues = "inputResponses" in call.request.params or "requestState" in call.request.params
        if continues and call.caller.continuations.take(fingerprint):
            return "continued"
        return _DECISIONS[Choice.ONCE] if self.approvals.retries.take(fingerprint) else None

    async def _ask(self, call: Call, tool: Tool, request: Message, fingerprint: Hashable) -> Choice | None:
        def remember(choice: Choice) -> None:
            if choice is Choice.ALWAYS:
                self.policy.always_allow(tool)
            elif choice is Choice.SESSION:
                call.caller.allowed.add((self.policy, tool.digest))

        def is_moot() -> bool:
            decided = (self.policy, tool.digest) in call.caller.allowed or self.policy.verdict(
                tool
            ).rule is not Rule.ASK
            return decided or self.is_withdrawn(self.policy)

        name = one_line(tool.name)
        choice = elicitation.answer_carried(call, fingerprint, self.policy.rulebook.choices(tool))
        try:
            if choice is None and await self.audience.summon_approver(call.caller.front_end):
                view = self._view(call, tool, request)
                prompt = Prompt(
                    view=view,
                    fingerprint=fingerprint,
                    front_end=call.caller.front_end,
                    remember=remember,
                    is_moot=is_moot,
                )
                return await self.approvals.ask(prompt, call.seconds_left)
            if choice is None and elicitation.is_possible(call):
                call.decision = "asked"
                choice = await elicitation.ask(call, self._view(call, tool, request), fingerprint)
        except TimeoutError:
            call.decision = "timed out"
            raise Refused(
                f"{name} was not approved within {WAIT_SECONDS} seconds, and did not run.",
                "Once the user has approved it in Keyspan, repeat the identical call.",
            ) from None
        if choice is None:
            call.decision = "nobody to ask"
            raise Refused(
                f"{name} needs the user's approval ({self.policy.verdict(tool).reason}), and there is nobody to ask.",
                "The user can start the Keyspan app or `keyspan approve`, or allow it with: "
                f"keyspan rule {self.policy.profile.name} {shlex.quote(glob.escape(name))} allow",
            )
        remember(choice)
        return choice

    def _view(self, call: Call, tool: Tool, request: Message) -> Approval:
        raw = request.params.get("arguments")
        arguments = codec.decode(raw)
        return Approval(
            id=0,
            assistant=call.caller.name,
            connection=self.policy.profile.name,
            account=self.account(),
            space=call.space,
            tool=self.policy.view(tool),
            arguments=describe.arguments(bytes(raw).decode() if raw and arguments is None else arguments),
            choices=self.policy.rulebook.choices(tool),
            deadline=time.time() + call.seconds_left,
            timed_out=False,
        )
