"""Asks the user about a call: in a front end if there is one, and else through the assistant's own form."""

import glob
import hashlib
import time
from functools import partial

from msgspec.structs import replace

from keyspan import background
from keyspan.errors import Problem, Refused
from keyspan.guard import describe, elicitation, spaces
from keyspan.guard.approvals import Answer, Prompt
from keyspan.guard.caller import Grant
from keyspan.guard.decide import Decision, choices, decide
from keyspan.guard.kinds import Invocation
from keyspan.hub.serve.client import Call, ConnectionClient
from keyspan.ipc.views import Approval
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import CAPABILITIES_KEY
from keyspan.model import AlwaysAllowed, Choice, Kind, Reason, Rule
from keyspan.text import one_line

_LOGGED = {
    Choice.ONCE: "allowed once",
    Choice.SESSION: Reason.SESSION_GRANT,
    Choice.CONNECTION: Reason.CONNECTION_GRANT,
    Choice.SPACE: "space allowed",
}
_LONGEST_REASON = 1000


class InputNeeded(Exception):
    """A modern assistant is asked by answering its call with `result`; it then repeats the call."""

    def __init__(self, result: dict[str, object]) -> None:
        self.result = result


class ApprovalRequest:
    """A call exactly as the user sees it, and as the server gets it if they agree. Its arguments are decoded."""

    def __init__(
        self, client: ConnectionClient, call: Call, request: Message, layers: list[Invocation], decision: Decision
    ) -> None:
        self._client, self._call, self._request, self._layers, self._decision = client, call, request, layers, decision
        self._connection, self._account, self._tool = client.connection, client.connection.account, layers[-1].tool
        self._choices = choices(client.connection.policy, client.caller(call.space), self._tool, decision)
        digest = hashlib.sha256(codec.canonical(layers[0].arguments)).digest()
        tools = tuple(layer.tool.digest for layer in layers)
        self._fingerprint = self._account, tools, client.assistant.name, digest
        self._unsaved: Problem | None = None
        """Why a form's answer could not be saved, which only the model can now tell the user."""

    def is_approved(self) -> bool:
        """Whether the user has agreed to this very call. A grant for one call is used up by asking."""
        call, params = self._call, self._request.params
        if call.approved == self._fingerprint:
            return True
        is_follow_up = "inputResponses" in params or "requestState" in params
        if is_follow_up and self._client.continuations.take((self._fingerprint, elicitation.state_of(self._request))):
            call.decision, call.approved = "continued", self._fingerprint
        elif self._client.hub.approvals.retries.take(self._fingerprint):
            call.decision, call.approved = _LOGGED[Choice.ONCE], self._fingerprint
        return call.approved == self._fingerprint

    async def ask(self) -> None:
        """Return once the user has agreed, or something else has decided the call. Raise if it must not run."""
        self._call.decision = "asked"
        with self._client.waiting(self._call, "the user's approval"):
            answer = await self._answer()
        if self._unsaved:
            raise self._unsaved
        if answer is None:
            return
        if not answer.choice:
            raise self._nobody_to_ask()
        if not answer.choice.allows:
            what = f"The user denied this call to {one_line(self._tool.name)}."
            why = f" They say: {one_line(answer.reason, _LONGEST_REASON)}" if answer.reason.strip() else ""
            raise self._call.refusal("denied by you", what, f"Do not repeat it unless they ask.{why}")
        self._call.decision, self._call.approved = _LOGGED.get(answer.choice, Reason.ALWAYS_ALLOWED), self._fingerprint

    def expect_continuation(self, answer: Message) -> None:
        """Let the call that brings the input which the server has asked for through without a second approval."""
        self._client.continuations.give((self._fingerprint, codec.text(answer.result().get("requestState"))))

    async def _answer(self) -> Answer | None:
        client, origin, assistant = self._client, self._call.origin, self._client.assistant
        if carried := self._carried_answer():
            return carried
        has_front_end = await client.hub.front_ends.find_approver(assistant.front_end)
        if self._is_moot():
            return None
        if not (has_front_end or self._can_show_form()):
            return Answer(None)
        if not has_front_end and origin.modern_version:
            client.questions.give(((state := elicitation.new_state()), self._fingerprint))
            client.asked_at = time.monotonic()
            raise InputNeeded(
                elicitation.input_required(self._view(), state, time.time() + client.hub.limits.late_approval)
            )
        prompt = Prompt(
            view=self._view(),
            fingerprint=self._fingerprint,
            front_end=assistant.front_end,
            remember=self._remember,
            is_moot=self._is_moot,
        )
        prompt.form = None if has_front_end else background.start(self._show_form(prompt))
        try:
            return await client.hub.approvals.ask(prompt, self._seconds_left())
        except TimeoutError:
            what = (
                f"{one_line(self._tool.name)} was not approved within {self._call.patience:g} seconds, and did not run."
            )
            advice = (
                f"Once the user approves it in {'Keyspan' if has_front_end else 'the form'}, repeat the identical call."
            )
            raise self._call.refusal("timed out", what, advice) from None

    def _can_show_form(self) -> bool:
        """A process that is not verified gets none, since a model may be what answers it."""
        assistant, origin = self._client.assistant, self._call.origin
        if not (assistant.is_verified and assistant.ask):
            return False
        if origin.modern_version:
            return elicitation.is_supported(origin.meta.get(CAPABILITIES_KEY))
        return elicitation.is_supported(assistant.initialize_request.params.get("capabilities"))

    async def _show_form(self, prompt: Prompt) -> None:
        hub, ask, shown_at = self._client.hub, self._client.assistant.ask, time.monotonic()
        assert ask
        form = elicitation.form(prompt.view, prompt.view.deadline + hub.limits.late_approval)
        reply = await ask(messages.request(elicitation.METHOD, form).replace(id=elicitation.new_state()))
        answer = (
            Answer(None)
            if reply.error is not None
            else self._answer_in(codec.decode(codec.encode(reply.result())), shown_at)
        )
        prompt.form = None
        try:
            hub.approvals.answer(prompt.view.id, answer)
        except Problem as problem:
            self._unsaved = problem

    def _carried_answer(self) -> Answer | None:
        """Act on the answer that a modern assistant's repeated call carries, if it is to a question about this call."""
        client, origin = self._client, self._call.origin
        if (result := elicitation.result_in(origin)) is None:
            return None
        answer = self._answer_in(result, client.asked_at)
        if not client.questions.take((elicitation.state_of(origin), self._fingerprint)):
            return None if answer.choice and answer.choice.allows else answer
        if answer.choice:
            self._remember(answer.choice)
        return answer

    def _answer_in(self, result: object, shown_at: float) -> Answer:
        is_instant = time.monotonic() - shown_at < self._client.hub.limits.dismissal
        return elicitation.answer_in(result, self._choices, is_instant=is_instant)

    def _remember(self, choice: Choice) -> None:
        """Act on a choice that covers more than this call."""
        connection, tool, assistant, decision = self._connection, self._tool, self._client.assistant, self._decision
        entry, grant = connection.config.entry, partial(Grant, assistant=assistant.name, rule=decision.matched)
        if self._is_withdrawn():
            return
        match choice:
            case Choice.NEVER:
                connection.set_rules({glob.escape(tool.name): Rule.DENY})
            case Choice.SPACE:
                also = dict.fromkeys([*entry.also_spaces, *(space.id for space in decision.other_spaces)])
                connection.save(replace(entry, also_spaces=list(also)))
            case Choice.SESSION if self._client in connection.clients:
                connection.give(grant(holder=assistant, tool=tool.name, digest=tool.digest, kind=decision.kind))
            case Choice.CONNECTION:
                ends = time.time() + self._client.hub.limits.connection_grant
                connection.give(grant(holder=assistant.id or assistant, ends=ends))
            case Choice.ALWAYS | Choice.ALWAYS_ASSISTANT | Choice.ALWAYS_PROJECT:
                allowed = AlwaysAllowed(
                    tool=tool.name,
                    digest=tool.digest,
                    assistant=assistant.id if choice is Choice.ALWAYS_ASSISTANT else None,
                    folder=assistant.folder if choice is Choice.ALWAYS_PROJECT else None,
                )
                current = [
                    each for each in entry.always_allowed if each.tool != tool.name or each.digest == tool.digest
                ]
                connection.save(entry.with_always_allowed([*current, allowed]))
                self._account.history.accept(tool)

    def _is_withdrawn(self) -> bool:
        """Whether the account has been replaced, or takes no calls any more."""
        try:
            self._connection.check_usable()
        except Refused:
            return True
        return self._connection.account is not self._account

    def _is_moot(self) -> bool:
        client, shown = self._client, self._call.space
        space = self._connection.space(client.assistant.pinned_space)
        if self._is_withdrawn() or (shown and shown.id != (space and space.id)):
            return True
        now = decide(self._connection.policy, client.caller(shown), self._layers, self._account.spaces or ())
        return now.rule is not Rule.ASK

    def _view(self) -> Approval:
        connection, assistant, policy = self._connection, self._client.assistant, self._connection.policy
        return Approval(
            id=0,
            assistant=assistant.name,
            connection=connection.name,
            account=connection.authenticator.state.account,
            space=self._call.space if self._decision.other_spaces else self._call.target,
            tool=self._account.history.view(self._tool, policy, self._decision),
            arguments=describe.arguments(self._layers[-1].arguments),
            choices=self._choices,
            deadline=time.time() + self._seconds_left(),
            timed_out=False,
            other_spaces=list(self._decision.other_spaces),
            wrapper=", ".join(layer.tool.name for layer in self._layers[:-1]),
            folder=assistant.folder or "",
            can_review=self._decision.kind is Kind.UNLABELLED and len(self._layers) == 1,
        )

    def _seconds_left(self) -> float:
        return max(self._call.started + self._call.patience - time.monotonic(), 0)

    def _nobody_to_ask(self) -> Refused:
        call, decision = self._call, self._decision
        advice = "Ask the user to open Keyspan, as the app or in a terminal, to answer; then repeat the identical call."
        if not self._client.assistant.is_verified:
            advice = f"This process cannot answer, as it runs in a sandbox or predates an upgrade. {advice}"
        if decision.other_spaces and call.space:
            what = f"{spaces.mismatch(decision.other_spaces, call.space)} There is nobody to ask, so it did not run."
            return call.refusal(Reason.ANOTHER_SPACE, what, advice)
        what = f"{one_line(self._tool.name)} needs the user's approval ({decision.reason}), and there is nobody to ask."
        return call.refusal("nobody to ask", what, advice)
