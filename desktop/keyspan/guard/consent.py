"""Gets the user's word on a call that must not run unasked."""

import glob
import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from keyspan.errors import Refused
from keyspan.guard import describe, elicitation
from keyspan.guard.approvals import Approvals, Prompt
from keyspan.guard.calls import WAIT_SECONDS, Call
from keyspan.guard.policy import Policy
from keyspan.guard.proposal import Proposal
from keyspan.ipc.views import Approval
from keyspan.model import Choice, Rule
from keyspan.text import one_line

_DECISIONS = {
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

    async def obtain(self, proposal: Proposal) -> bool:
        """Return True if the call may go now, and False if time has passed, so that it must be checked again."""
        call = proposal.call
        if call.approved == proposal.fingerprint:
            return True
        if decision := self._given_earlier(proposal):
            call.decision, call.approved = decision, proposal.fingerprint
            return True
        choice = await self._ask(proposal)
        if choice is Choice.DENY:
            raise denial(call)
        if choice:
            call.decision, call.approved = _DECISIONS[choice], proposal.fingerprint
        return False

    def _given_earlier(self, proposal: Proposal) -> str | None:
        if proposal.subject in proposal.call.caller.allowed:
            return _DECISIONS[Choice.SESSION]
        if proposal.take_continuation():
            return "continued"
        return _DECISIONS[Choice.ONCE] if self.approvals.retries.take(proposal.fingerprint) else None

    async def _ask(self, proposal: Proposal) -> Choice | None:
        """Return None if something else has decided it meanwhile."""
        call = proposal.call
        call.decision = "asked"
        if (carried := elicitation.answer_carried(call)) and elicitation.was_asked(call, proposal.fingerprint):
            return self._remember(proposal, carried)
        if await self.audience.summon_approver(call.caller.front_end):
            return await self._ask_front_end(proposal)
        if elicitation.is_possible(call) and (choice := await self._ask_assistant(proposal)):
            return self._remember(proposal, choice)
        name = one_line(call.name)
        raise call.refusal(
            "nobody to ask",
            f"{name} needs the user's approval ({self.policy.verdict(proposal.tool).reason}), "
            "and there is nobody to ask.",
            "The user can start the Keyspan app or `keyspan approve`, or allow it with: "
            f"keyspan rule {self.policy.profile.name} {shlex.quote(glob.escape(name))} allow",
        )

    async def _ask_front_end(self, proposal: Proposal) -> Choice | None:
        prompt = Prompt(
            view=self._view(proposal),
            fingerprint=proposal.fingerprint,
            front_end=proposal.call.caller.front_end,
            remember=partial(self._remember, proposal),
            is_moot=partial(self._is_moot, proposal),
        )
        try:
            return await self.approvals.ask(prompt, proposal.call.seconds_left)
        except TimeoutError:
            raise _overdue(proposal.call, "Once the user approves it in Keyspan, repeat the identical call.") from None

    async def _ask_assistant(self, proposal: Proposal) -> Choice | None:
        try:
            return await elicitation.ask(proposal.call, self._view(proposal), proposal.fingerprint)
        except TimeoutError:
            raise _overdue(proposal.call, "Repeat the call when the user is there to answer.") from None

    def _remember(self, proposal: Proposal, choice: Choice) -> Choice:
        """Return the choice in force: an assistant may send one that was not offered."""
        if choice not in self.policy.rulebook.choices(proposal.tool):
            return Choice.DENY
        if choice is Choice.ALWAYS and not self.is_withdrawn(self.policy):
            self.policy.always_allow(proposal.tool)
        elif choice is Choice.SESSION:
            proposal.call.caller.allowed.add(proposal.subject)
        return choice

    def _is_moot(self, proposal: Proposal) -> bool:
        caller, space = proposal.call.caller, proposal.call.space
        return (
            proposal.subject in caller.allowed
            or (space is not None and space.id != (caller.pinned_space or self.policy.profile.entry.space))
            or self.policy.verdict(proposal.tool).rule is not Rule.ASK
            or self.is_withdrawn(self.policy)
        )

    def _view(self, proposal: Proposal) -> Approval:
        call = proposal.call
        return Approval(
            id=0,
            assistant=call.caller.name,
            connection=self.policy.profile.name,
            account=self.account(),
            space=call.space,
            tool=self.policy.view(proposal.tool),
            arguments=describe.arguments(proposal.arguments),
            choices=self.policy.rulebook.choices(proposal.tool),
            deadline=time.time() + call.seconds_left,
            timed_out=False,
        )


def denial(call: Call) -> Refused:
    what = f"The user denied this call to {one_line(call.name)}."
    return call.refusal("denied by you", what, "Do not repeat it unless they ask.")


def _overdue(call: Call, remedy: str) -> Refused:
    what = f"{one_line(call.name)} was not approved within {WAIT_SECONDS} seconds, and did not run."
    return call.refusal("timed out", what, remedy)
