"""The form with which an assistant asks its user for an approval, when no front end can."""

import secrets
import time

from msgspec import Raw

from keyspan.guard.approvals import Answer
from keyspan.ipc.views import Approval
from keyspan.mcp import codec, results
from keyspan.mcp.messages import Message
from keyspan.model import Choice
from keyspan.text import one_line, visible

METHOD = "elicitation/create"
_STATE_PREFIX = "keyspan:"
_QUESTION = "keyspan-approval"
_MAIN_ARGUMENTS = 4
_MAIN_VALUE = 60


def is_supported(capabilities: Raw | None) -> bool:
    """Whether a client with these capabilities can show a form."""
    modes = codec.decode(codec.members(capabilities).get("elicitation"))
    return isinstance(modes, dict) and ("form" in modes or "url" not in modes)


def new_state() -> str:
    """Return a name for one question. It is unguessable, so that no answer to a server's question can pass for it."""
    return _STATE_PREFIX + secrets.token_hex(16)


def input_required(approval: Approval, state: str, until: float) -> dict[str, object]:
    """Return the result that asks a modern assistant, which then repeats its call with the answer."""
    requests = {_QUESTION: {"method": METHOD, "params": form(approval, until)}}
    return {"resultType": "input_required", "inputRequests": requests, "requestState": state}


def state_of(request: Message) -> str:
    """Return the `requestState` of a modern assistant's repeated call."""
    return codec.text(request.params.get("requestState"))


def result_in(request: Message) -> object:
    """Return the form's result that a repeated call carries for a question of Keyspan's; None if it carries none."""
    if "requestState" not in request.params or not state_of(request).startswith(_STATE_PREFIX):
        return None
    return results.at(codec.decode(request.params.get("inputResponses")), _QUESTION) or {}


def answer_in(result: object, offered: list[Choice], *, is_instant: bool) -> Answer:
    """Return the answer in a form's result. Accepting without choosing approves nothing.

    An assistant that runs unattended turns a form down at once, which is not the user's doing.
    """
    if results.text_at(result, "action") != "accept":
        return Answer(None if is_instant else Choice.DENY)
    chosen = results.text_at(result, "content.choice")
    return Answer(
        next((each for each in offered if each == chosen), Choice.DENY), results.text_at(result, "content.reason")
    )


def allows(result: object) -> bool:
    """Whether a form's result is a choice that lets a call run."""
    choice = answer_in(result, list(Choice), is_instant=False).choice
    return bool(choice and choice.allows)


def form(approval: Approval, until: float) -> dict[str, object]:
    """Return the parameters of the request that shows a call. Some assistants show only its first four lines."""
    tool = approval.tool
    where = f" in {approval.space.label}" if approval.space else ""
    if approval.other_spaces:
        where = f" in ANOTHER SPACE: {', '.join(each.label for each in approval.other_spaces)}"
    main = sorted(approval.arguments, key=lambda each: each.path.count(".") + each.path.count("["))[:_MAIN_ARGUMENTS]
    summary = ", ".join(f"{one_line(each.path, _MAIN_VALUE)}={one_line(each.value, _MAIN_VALUE)}" for each in main)
    facts = [("Account", one_line(approval.account)), ("Through", one_line(approval.wrapper))]
    facts += [("Chosen space", approval.space.label)] if approval.space and approval.other_spaces else []
    for change in tool.changes:
        facts += [(f"Its {change.part} before", change.before), (f"Its {change.part} now", change.after)]
    lines = [f"{one_line(tool.name)} ({', '.join(tool.badges)}){where}", f"With {summary or 'no arguments'}"]
    lines += [_entry(name, value) for name, value in facts if value]
    lines += ["Arguments:"] if approval.arguments else []
    lines += [f"  {_entry(one_line(argument.path), argument.value)}" for argument in approval.arguments]
    lines.append(f"An answer after {time.strftime('%H:%M', time.localtime(until))} is too late.")
    # Indented, it reads well as plain text, and stays text where an assistant renders Markdown.
    block = "\n".join(lines).replace("\n", "\n    ")
    fields = {
        "choice": {"type": "string", "title": "Your answer", "enum": approval.choices},
        "reason": {"type": "string", "title": "If you deny it, why? (optional, for the model)"},
    }
    return {
        "message": f"Keyspan: allow this call to {approval.connection}?\n\n    {block}",
        "requestedSchema": {"type": "object", "properties": fields, "required": ["choice"]},
    }


def _entry(name: str, value: str) -> str:
    """Format a value, with a bar before each further line so that none can pass for Keyspan's own."""
    return f"{name}: " + visible(value).replace("\n", "\n    | ")
