"""Puts a Problem to an assistant."""

from keyspan.errors import MayHaveRun, NeedsUser, Problem, Unavailable
from keyspan.mcp import messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import COMPLETE, FAILED, INTERRUPTED, NEEDS_USER, UNREACHABLE
from keyspan.mcp.results import text_block
from keyspan.upstream.replies import Rejected

_CODES = ((NeedsUser, NEEDS_USER), (MayHaveRun, INTERRUPTED), (Unavailable, UNREACHABLE), (Problem, FAILED))


def failure(request: Message, problem: Problem, connection: str) -> Message:
    if isinstance(problem, Rejected) and problem.answer:
        return problem.answer.answering(request)
    text = f"Keyspan ({connection}): {problem}"
    # A model reads a tool's result, and can pass it on; an assistant that asked for a task expects no result.
    if isinstance(problem, NeedsUser) and request.method == "tools/call" and "task" not in request.params:
        return tool_result(request, text, isError=True)
    return messages.error(request.id, next(code for kind, code in _CODES if isinstance(problem, kind)), text)


def tool_result(request: Message, text: str, **more: object) -> Message:
    return messages.result(
        request, {"content": [text_block(text)], **more, **(COMPLETE if request.modern_version else {})}
    )
