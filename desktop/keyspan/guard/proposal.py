"""What the user is asked to agree to."""

import hashlib
from collections.abc import Hashable

from keyspan.guard import elicitation
from keyspan.guard.calls import Call
from keyspan.guard.policy import Policy
from keyspan.mcp import codec
from keyspan.mcp.messages import Message
from keyspan.mcp.tools import Tool


class Proposal:
    """A call exactly as the user sees it, and as the server gets it if they agree."""

    def __init__(self, call: Call, tool: Tool, request: Message, policy: Policy) -> None:
        self.call = call
        self.tool = tool
        written = bytes(request.params.get("arguments", b"null"))
        self.arguments = codec.decode(written)
        if self.arguments is None and written != b"null":
            raise call.refusal("refused", "The arguments cannot be shown for approval.", "Check their numbers.")
        # Written out anew, since a server might read a repeated key otherwise than the prompt did.
        self.request = request.with_params(arguments=self.arguments) if self.arguments else request
        self.subject: Hashable = policy, tool.digest
        """Equal for calls of one tool, as long as it and the account stay the same."""
        digest = hashlib.sha256(codec.canonical(self.arguments or {})).digest()
        self.fingerprint: Hashable = self.subject, call.caller.name, digest
        """Equal for one assistant's identical calls."""

    def expect_continuation(self, answer: Message) -> None:
        """The server wants more input for this call, and the call that brings it needs no second approval."""
        self.call.caller.continuations.give((self.fingerprint, codec.text(answer.result().get("requestState"))))

    def take_continuation(self) -> bool:
        if "inputResponses" not in self.request.params and "requestState" not in self.request.params:
            return False
        return self.call.caller.continuations.take((self.fingerprint, elicitation.state_of(self.request)))
