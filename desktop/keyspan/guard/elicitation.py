"""The form with which an assistant asks its user for an approval, when no front end can."""

import secrets

from msgspec import Raw

from keyspan.guard.spaces import label
from keyspan.ipc.views import Approval
from keyspan.mcp import codec, results
from keyspan.mcp.messages import Message
from keyspan.model import Choice
from keyspan.text import one_line, visible

METHOD = "elicitation/create"
_STATE_PREFIX = "keyspan:"
_QUESTION = "keyspan-approval"


def is_supported(capabilities: Raw | None) -> bool:
    """Whether a client with these capabilities can show a form."""
    modes = codec.decode(codec.members(capabilities).get("elicitation"))
    return isinstance(modes, dict) and ("form" in modes or "url" not in modes)


def new_state() -> str:
    """Return a name for one question. It is unguessable, so that no answer to a server's question can pass for it."""
    return _STATE_PREFIX + secrets.token_hex(16)


def input_required(approval: Approval, state: str) -> dict[str, object]:
    """Return the result that asks a modern assistant, which then repeats its call with the answer."""
    requests = {_QUESTION: {"method": METHOD, "params": form(approval)}}
    return {"resultType": "input_required", "inputRequests": requests, "requestState": state}


def state_of(request: Message) -> str:
    """Return the `requestState` of a modern assistant's repeated call."""
    return codec.text(request.params.get("requestState"))


def answer_in(request: Message) -> Choice | None:
    """Return the answer that a repeated call carries to a question of Keyspan's, if it carries one."""
    if "requestState" not in request.params or not state_of(request).startswith(_STATE_PREFIX):
        return None
    return choice_in(results.at(codec.decode(request.params.get("inputResponses")), _QUESTION))


def choice_in(result: object) -> Choice:
    """Return the choice in a form's result. Accepting without choosing approves nothing."""
    chosen = results.text_at(result, "content.choice") if results.text_at(result, "action") == "accept" else ""
    return next((choice for choice in Choice if choice == chosen), Choice.DENY)


def form(approval: Approval) -> dict[str, object]:
    """Return the parameters of the request that shows a call."""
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
    """Format a value, with a bar before each further line so that none can pass for Keyspan's own."""
    return f"{name}: " + visible(value).replace("\n", "\n    | ")
