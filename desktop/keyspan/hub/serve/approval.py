"""Asks the user about a call: in a front end if there is one, and else through the assistant's own form."""

import asyncio
import glob
import hashlib
import shlex
import time

from msgspec import Raw
from msgspec.structs import replace

from keyspan.errors import Refused
from keyspan.guard import describe, elicitation
from keyspan.guard.approvals import Prompt
from keyspan.guard.decide import Caller, choices, decide
from keyspan.hub.serve.client import Call, ConnectionClient
from keyspan.ipc.views import Approval
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import CAPABILITIES_KEY
from keyspan.mcp.tools import Tool
from keyspan.model import Choice, Reason, Rule
from keyspan.text import one_line

_LOGGED = {Choice.ONCE: "allowed once", Choice.SESSION: Reason.SESSION_GRANT, Choice.ALWAYS: Reason.ALWAYS_ALLOWED}


class InputNeeded(Exception):
    """A modern assistant is asked by answering its call with `result`; it then repeats the call."""

    def __init__(self, result: dict[str, object]) -> None:
        self.result = result


class ApprovalRequest:
    """A call exactly as the user sees it, and as the server gets it if they agree."""

    def __init__(self, client: ConnectionClient, call: Call, tool: Tool, request: Message) -> None:
        self._client, self._call, self._tool = client, call, tool
        self._connection, self._account = client.connection, client.connection.account
        written = request.params.get("arguments", Raw(b"null"))
        self._arguments = codec.decode_within_budget(written)
        if self._arguments is None and written != Raw(b"null"):
            raise call.refusal("refused", "The arguments cannot be shown for approval.", "Check their numbers.")
        # Written out anew, since a server might read a repeated key otherwise than the prompt did.
        self.request = request.with_params(arguments=self._arguments) if self._arguments else request
        digest = hashlib.sha256(codec.canonical(self._arguments or {})).digest()
        self._fingerprint = self._account, tool.digest, client.assistant.name, digest

    def is_approved(self) -> bool:
        """Whether the user has agreed to this very call. A grant for one call is used up by asking."""
        call, params = self._call, self.request.params
        if call.approved == self._fingerprint:
            return True
        is_follow_up = "inputResponses" in params or "requestState" in params
        if is_follow_up and self._client.continuations.take((self._fingerprint, elicitation.state_of(self.request))):
            call.decision, call.approved = "continued", self._fingerprint
        elif self._client.hub.approvals.retries.take(self._fingerprint):
            call.decision, call.approved = _LOGGED[Choice.ONCE], self._fingerprint
        return call.approved == self._fingerprint

    async def ask(self, reason: Reason) -> None:
        """Return once the user has agreed, or something else has decided the call. Raise if it must not run."""
        self._call.decision = "asked"
        if (choice := await self._choice(reason)) is Choice.DENY:
            raise denial(self._call)
        if choice:
            self._call.decision, self._call.approved = _LOGGED[choice], self._fingerprint

    def expect_continuation(self, answer: Message) -> None:
        """Let the call that brings the input which the server has asked for through without a second approval."""
        self._client.continuations.give((self._fingerprint, codec.text(answer.result().get("requestState"))))

    async def _choice(self, reason: Reason) -> Choice | None:
        client, origin = self._client, self._call.origin
        carried = elicitation.answer_in(origin)
        if carried and client.questions.take((elicitation.state_of(origin), self._fingerprint)):
            return self._remember(carried)
        if await client.hub.front_ends.find_approver(client.assistant.front_end):
            return await self._ask_front_end()
        if choice := await self._ask_assistant():
            return self._remember(choice)
        name = one_line(self._call.name)
        raise self._call.refusal(
            "nobody to ask",
            f"{name} needs the user's approval ({reason}), and there is nobody to ask.",
            "The user can start the Keyspan app or `keyspan approve`, or allow it with: "
            f"keyspan rule {self._connection.name} {shlex.quote(glob.escape(name))} allow",
        )

    async def _ask_front_end(self) -> Choice | None:
        prompt = Prompt(
            view=self._view(),
            fingerprint=self._fingerprint,
            front_end=self._client.assistant.front_end,
            remember=self._remember,
            is_moot=self._is_moot,
        )
        try:
            return await self._client.hub.approvals.ask(prompt, self._seconds_left())
        except TimeoutError:
            raise self._overdue("Once the user approves it in Keyspan, repeat the identical call.") from None

    async def _ask_assistant(self) -> Choice | None:
        """Return None if the assistant cannot show a form."""
        assistant, origin, state = self._client.assistant, self._call.origin, elicitation.new_state()
        if origin.modern_version:
            if not elicitation.is_supported(origin.meta.get(CAPABILITIES_KEY)):
                return None
            self._client.questions.give((state, self._fingerprint))
            raise InputNeeded(elicitation.input_required(self._view(), state))
        if not assistant.ask or not elicitation.is_supported(assistant.initialize_request.params.get("capabilities")):
            return None
        question = messages.request(elicitation.METHOD, elicitation.form(self._view())).replace(id=state)
        try:
            async with asyncio.timeout(self._seconds_left()):
                answer = await assistant.ask(question)
        except TimeoutError:
            raise self._overdue("Repeat the call when the user is there to answer.") from None
        return elicitation.choice_in(codec.decode(codec.encode(answer.result()))) if answer.error is None else None

    def _remember(self, choice: Choice) -> Choice:
        """Act on a choice, and return the one in force: an assistant may send one that was not offered."""
        connection, tool = self._connection, self._tool
        if choice not in choices(connection.policy, tool):
            return Choice.DENY
        if choice is Choice.ALWAYS and not self._is_withdrawn():
            entry = connection.config.entry
            connection.save(replace(entry, approved=entry.approved | {tool.name: tool.digest}))
            self._account.history.accept(tool)
        elif choice is Choice.SESSION and not self._is_withdrawn():
            self._client.grants[tool.digest] = tool.name
        return choice

    def _is_withdrawn(self) -> bool:
        """Whether the account has been replaced, or takes no calls any more."""
        connection = self._connection
        try:
            connection.check_usable()
        except Refused:
            return True
        return connection.account is not self._account

    def _is_moot(self) -> bool:
        client, shown = self._client, self._call.space
        space = self._connection.space(client.assistant.pinned_space)
        if self._is_withdrawn() or (shown and shown.id != (space and space.id)):
            return True
        caller = Caller(client.assistant.name, shown, client.grants)
        arguments = codec.members(self.request.params.get("arguments"))
        return decide(self._connection.policy, caller, self._tool, arguments).rule is not Rule.ASK

    def _view(self) -> Approval:
        connection = self._connection
        return Approval(
            id=0,
            assistant=self._client.assistant.name,
            connection=connection.name,
            account=connection.authenticator.state.account,
            space=self._call.space,
            tool=self._account.history.view(self._tool, connection.policy),
            arguments=describe.arguments(self._arguments),
            choices=choices(connection.policy, self._tool),
            deadline=time.time() + self._seconds_left(),
            timed_out=False,
        )

    def _seconds_left(self) -> float:
        return max(self._call.started + self._client.hub.limits.user_wait - time.monotonic(), 0)

    def _overdue(self, advice: str) -> Refused:
        name, seconds = one_line(self._call.name), self._client.hub.limits.user_wait
        what = f"{name} was not approved within {seconds:g} seconds, and did not run."
        return self._call.refusal("timed out", what, advice)


def denial(call: Call) -> Refused:
    """Return the refusal of a call that the user has denied."""
    what = f"The user denied this call to {one_line(call.name)}."
    return call.refusal("denied by you", what, "Do not repeat it unless they ask.")
