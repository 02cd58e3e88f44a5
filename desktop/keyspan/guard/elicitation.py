"""Asks for an approval through the assistant itself, when no front end can."""

import asyncio
import secrets
from collections.abc import Hashable

from keyspan.channel.views import Approval, Choice
from keyspan.guard import results
from keyspan.guard.calls import Call
from keyspan.guard.targeting import label
from keyspan.relay import codec, messages
from keyspan.relay.messages import Message
from keyspan.relay.protocol import CAPABILITIES_KEY
from keyspan.text import one_line

_STATE_PREFIX = "keyspan:"
_QUESTION = "keyspan-approval"
_VALUE_LIMIT = 2000


class InputNeeded(Exception):
    """A modern assistant is asked by answering its call with `result`; it then repeats the call."""

    def __init__(self, result: dict[str, object]) -> None:
        self.result = result


def is_possible(call: Call) -> bool:
    if call.origin.modern_version:
        capabilities = call.origin.meta.get(CAPABILITIES_KEY)
    else:
        capabilities = call.caller.hello.params.get("capabilities") if call.caller.ask else None
    modes = codec.decode(codec.members(capabilities).get("elicitation"))
    return isinstance(modes, dict) and ("form" in modes or "url" not in modes)


async def ask(call: Call, approval: Approval, fingerprint: Hashable) -> Choice:
    if call.origin.modern_version:
        state = _STATE_PREFIX + secrets.token_hex(16)
        call.caller.questions.give((state, fingerprint))
        requests = {_QUESTION: {"method": "elicitation/create", "params": _question(approval)}}
        raise InputNeeded({"resultType": "input_required", "inputRequests": requests, "requestState": state})
    assert call.caller.ask
    async with asyncio.timeout(call.seconds_left):
        answer = await call.caller.ask(messages.request("elicitation/create", _question(approval)))
    return _choice(codec.decode(codec.encode(answer.result())), approval.choices)


def answer_carried(call: Call, fingerprint: Hashable, choices: list[Choice]) -> Choice | None:
    """Return the answer in a modern assistant's repeated call, if this very call was asked about."""
    if not call.caller.questions.take((codec.text(call.origin.params.get("requestState")), fingerprint)):
        return None
    return _choice(results.at(codec.decode(call.origin.params.get("inputResponses")), _QUESTION), choices)


def without_answer(request: Message) -> Message:
    if "requestState" in request.params and codec.text(request.params["requestState"]).startswith(_STATE_PREFIX):
        return request.with_params(requestState=None, inputResponses=None)
    return request


def _question(approval: Approval) -> dict[str, object]:
    tool = approval.tool
    lines = [f"Keyspan: allow {one_line(tool.name)} ({', '.join(tool.badges)}) on {approval.connection}?"]
    lines += [f"Account: {one_line(approval.account)}"] if approval.account else []
    lines += [f"Space: {label(approval.space)}"] if approval.space else []
    lines += [f"Its {change.part} changed to: {one_line(change.after)}" for change in tool.changes]
    lines += [f"{one_line(value.path)}: {one_line(value.value, _VALUE_LIMIT)}" for value in approval.arguments]
    choice = {"type": "string", "title": "Your answer", "enum": approval.choices}
    schema = {"type": "object", "properties": {"choice": choice}, "required": ["choice"]}
    return {"message": "\n".join(lines), "requestedSchema": schema}


def _choice(result: object, choices: list[Choice]) -> Choice:
    """Accepting without choosing approves nothing."""
    chosen = results.text_at(result, "content.choice") if results.text_at(result, "action") == "accept" else ""
    return next((choice for choice in choices if choice == chosen), Choice.DENY)
