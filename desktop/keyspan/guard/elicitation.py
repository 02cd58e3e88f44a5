"""Asks for an approval through the assistant itself, when no front end can."""

import asyncio
import secrets
from collections.abc import Hashable

from keyspan.guard.calls import Call
from keyspan.guard.targeting import label
from keyspan.ipc.views import Approval
from keyspan.mcp import codec, messages, results
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import CAPABILITIES_KEY
from keyspan.model import Choice
from keyspan.text import one_line, visible

_STATE_PREFIX = "keyspan:"
_QUESTION = "keyspan-approval"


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


async def ask(call: Call, approval: Approval, fingerprint: Hashable) -> Choice | None:
    """Return None if the assistant could not show the question after all."""
    unguessable = _STATE_PREFIX + secrets.token_hex(16)
    if call.origin.modern_version:
        call.caller.questions.give((unguessable, fingerprint))
        requests = {_QUESTION: {"method": "elicitation/create", "params": _question(approval)}}
        raise InputNeeded({"resultType": "input_required", "inputRequests": requests, "requestState": unguessable})
    assert call.caller.ask
    # The server's own questions share this channel, and an answer to one of those must not count.
    request = messages.request("elicitation/create", _question(approval)).replace(id=unguessable)
    async with asyncio.timeout(call.seconds_left):
        answer = await call.caller.ask(request)
    return _choice(codec.decode(codec.encode(answer.result()))) if answer.error is None else None


def answer_carried(call: Call) -> Choice | None:
    """Return the answer in a modern assistant's repeated call. It allows nothing unless the call `was_asked`."""
    if not _is_ours(call.origin):
        return None
    return _choice(results.at(codec.decode(call.origin.params.get("inputResponses")), _QUESTION))


def was_asked(call: Call, fingerprint: Hashable) -> bool:
    """True once for each question."""
    return call.caller.questions.take((state_of(call.origin), fingerprint))


def without_answer(request: Message) -> Message:
    return request.with_params(requestState=None, inputResponses=None) if _is_ours(request) else request


def state_of(request: Message) -> str:
    return codec.text(request.params.get("requestState"))


def _is_ours(request: Message) -> bool:
    return "requestState" in request.params and state_of(request).startswith(_STATE_PREFIX)


def _question(approval: Approval) -> dict[str, object]:
    tool = approval.tool
    facts = [("Tool", f"{one_line(tool.name)} ({', '.join(tool.badges)})"), ("Account", one_line(approval.account))]
    facts += [("Space", label(approval.space))] if approval.space else []
    for change in tool.changes:
        facts += [(f"Its {change.part} before", change.before), (f"Its {change.part} now", change.after)]
    lines = [_entry(name, value) for name, value in facts if value]
    lines.append("Arguments:" if approval.arguments else "No arguments.")
    lines += [f"  {_entry(one_line(argument.path), argument.value)}" for argument in approval.arguments]
    # Indented, it reads well as plain text, and stays text where an assistant renders Markdown.
    block = "\n".join(lines).replace("\n", "\n    ")
    choice = {"type": "string", "title": "Your answer", "enum": approval.choices}
    return {
        "message": f"Keyspan: allow this call to {approval.connection}?\n\n    {block}",
        "requestedSchema": {"type": "object", "properties": {"choice": choice}, "required": ["choice"]},
    }


def _entry(name: str, value: str) -> str:
    """A bar marks each further line, so that none can pass for Keyspan's own."""
    return f"{name}: " + visible(value).replace("\n", "\n    | ")


def _choice(result: object) -> Choice:
    """Accepting without choosing approves nothing."""
    chosen = results.text_at(result, "content.choice") if results.text_at(result, "action") == "accept" else ""
    return next((choice for choice in Choice if choice == chosen), Choice.DENY)
