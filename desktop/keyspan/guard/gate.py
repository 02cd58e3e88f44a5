"""The checks that every tool call passes, whichever way it came: offered, not denied, in the right space, approved."""

import asyncio
import re
import time
from contextlib import suppress
from dataclasses import dataclass

from keyspan.errors import Problem
from keyspan.guard import elicitation, targeting
from keyspan.guard.calls import Call
from keyspan.guard.consent import Consent, denial
from keyspan.guard.links import Links
from keyspan.guard.policy import Policy
from keyspan.guard.proposal import Proposal
from keyspan.guard.rules import BY_RULE
from keyspan.guard.spaces import Spaces
from keyspan.mcp import results
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import HEADER_MISMATCH
from keyspan.mcp.tools import Tool
from keyspan.model import Choice, Rule
from keyspan.text import one_line, suggestion
from keyspan.upstream.client import Link
from keyspan.upstream.list_cache import FRESH_SECONDS
from keyspan.upstream.list_fetcher import ListFetcher
from keyspan.upstream.replies import Rejected

_WRITE_LIST_SECONDS = 30
_EXPLANATION_SECONDS = 5
"""How long a failure is held back to learn whether its space still exists."""


@dataclass(frozen=True)
class Gate:
    policy: Policy
    spaces: Spaces
    consent: Consent
    links: Links

    async def attempt(self, call: Call, link: Link, lists: ListFetcher) -> Message | None:
        """Return the server's answer, or None if the user was asked: by then, anything may have changed."""
        if elicitation.answer_carried(call) is Choice.DENY:  # Even if another answer has allowed the tool since.
            raise denial(call)
        tool = await self._offered(call, lists)
        verdict = self.policy.verdict(tool)
        if verdict.rule is Rule.DENY:
            what = f"The user's rule denies {one_line(tool.name)}."
            raise call.refusal("denied by rule", what, "Only they can change that, in Keyspan.")
        request = await self._in_space(call, tool, elicitation.without_answer(call.request), link)
        if verdict.rule is Rule.ALLOW:
            call.decision = "allowed by rule" if verdict.reason == BY_RULE else verdict.reason
            answer = await self._send(call, tool, request, link, lists)
        else:
            proposal = Proposal(call, tool, request, self.policy)
            if not await self.consent.obtain(proposal):
                return None
            answer = await self._send(call, tool, proposal.request, link, lists)
            if answer.needs_input:
                proposal.expect_continuation(answer)
        if answer.tool_failed or answer.error is not None:
            return await self._explain(call, answer, link)
        for marked in self.policy.profile.provider.links:
            if marked.tool == tool.name:
                self.links.collect(self.policy.profile.name, marked, answer)
        return answer

    async def _offered(self, call: Call, lists: ListFetcher, max_age: float = FRESH_SECONDS) -> Tool:
        asked = time.time()
        saved = await lists.current(
            "tools/list", call.request, 0 if self.policy.profile.provider.tools.live_list else max_age
        )
        tool = saved.content.tools.get(call.name)
        if saved.checked < asked and not (tool and tool.read_only):
            saved = await lists.current("tools/list", call.request, _WRITE_LIST_SECONDS if tool else 0)
            tool = saved.content.tools.get(call.name)
        self.policy.notice(saved.content)
        if not tool or not tool.name:
            close = suggestion(call.name, (tool.name for tool in self.policy.offered(saved.content)))
            what = f"The server offers no tool named '{one_line(call.name)}'.{close}"
            raise call.refusal("not offered", what, "List the tools again.")
        return tool

    async def _in_space(self, call: Call, tool: Tool, request: Message, link: Link) -> Message:
        source, pinned = self.policy.profile.provider.spaces, call.caller.pinned_space
        if not source or not targeting.is_scoped(tool, request, source.argument):
            return request
        meant_for = call.space
        call.space = space = await self.spaces.look_up(pinned, link, call.request)
        if not space:
            if tool.name == source.tool:
                return request
            self._bring_up_picker(call)
            raise call.refusal("no space", *self.spaces.why_none(pinned))
        if meant_for and meant_for.id != space.id:
            raise call.refusal(
                "another space",
                f"The user switched to {targeting.label(space)} while this call waited, so it did not run.",
                "Repeat it only if it belongs there.",
            )
        if targeting.names_another(request, source.argument, space):
            remedy = "change --space in this assistant's config" if pinned else "switch the space in Keyspan"
            raise call.refusal(
                "another space",
                f"This call names another space, but the user chose {targeting.label(space)}.",
                f"Leave out {source.argument}, or ask the user to {remedy}.",
            )
        return targeting.fill(tool, request, source.argument, space)

    async def _send(self, call: Call, tool: Tool, request: Message, link: Link, lists: ListFetcher) -> Message:
        try:
            try:
                return await link.request(request, tool)
            except Rejected as rejected:
                if rejected.code != HEADER_MISMATCH:
                    raise
            current = await self._offered(call, lists, max_age=0)
            if self.policy.verdict(current).rule is not Rule.ALLOW and current.digest != tool.digest:
                raise call.refusal("refused", f"{one_line(tool.name)} has just changed.", "Call it again.")
            return await link.request(request, current)
        except Rejected as rejected:
            if rejected.answer is None:
                raise
            return rejected.answer.answering(request)

    async def _explain(self, call: Call, failure: Message, link: Link) -> Message:
        """If the space is to blame, say so and bring up the picker. The call is never repeated."""
        if not (source := self.policy.profile.provider.spaces):
            return failure
        ambiguous = source.ambiguity and re.search(source.ambiguity, results.for_people(failure)[:4000])
        if not (ambiguous or call.space):
            return failure
        with suppress(Problem, TimeoutError):
            await asyncio.wait_for(self.spaces.refresh(link, call.request), _EXPLANATION_SECONDS)
        if not self.spaces.target(call.caller.pinned_space):
            note = " ".join(self.spaces.why_none(call.caller.pinned_space))
        elif ambiguous:
            note = f"{self.spaces.candidates()} Ask the user; do not guess."
        else:
            return failure
        self._bring_up_picker(call)
        return results.with_note(failure, f"Keyspan: {note}")

    def _bring_up_picker(self, call: Call) -> None:
        if self.spaces.known and not call.caller.pinned_space:  # Otherwise no choice there would help.
            self.consent.audience.pick_space(self.policy.profile.name)
