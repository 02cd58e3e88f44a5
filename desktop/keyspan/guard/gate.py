"""The checks that every tool call passes, whichever way it came: offered, not denied, in the right space, approved."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass

from keyspan.channel.views import Rule
from keyspan.connections.catalog import SpaceSource
from keyspan.errors import Problem, Refused
from keyspan.guard import elicitation, results, targeting
from keyspan.guard.calls import Call
from keyspan.guard.consent import Consent
from keyspan.guard.links import Links
from keyspan.guard.policy import Policy
from keyspan.guard.spaces import Spaces
from keyspan.relay.link import Link
from keyspan.relay.lists import Lists
from keyspan.relay.messages import Message
from keyspan.relay.protocol import HEADER_MISMATCH
from keyspan.relay.replies import Rejected
from keyspan.relay.shelf import FRESH_SECONDS
from keyspan.relay.tools import Tool
from keyspan.text import one_line, suggestion

_WRITE_LIST_SECONDS = 30


@dataclass(frozen=True)
class Gate:
    policy: Policy
    spaces: Spaces
    consent: Consent
    links: Links

    async def attempt(self, call: Call, link: Link, lists: Lists) -> Message | None:
        """Return the server's answer, or None if the user was asked: by then, anything may have changed."""
        tool = await self._offered(call, lists)
        verdict = self.policy.verdict(tool)
        if verdict.rule is Rule.DENY:
            call.decision = "denied by rule"
            raise Refused(f"The user's rule denies {one_line(tool.name)}.", "Only they can change that, in Keyspan.")
        request = elicitation.without_answer(call.request)
        if source := self.policy.profile.provider.spaces:
            request = await self._in_space(call, tool, request, source, link)
        if verdict.rule is Rule.ALLOW:
            call.decision = "allowed by rule" if verdict.reason == "your rule" else verdict.reason
        elif not await self.consent.obtain(call, tool, request):
            return None
        answer = await self._send(call, tool, request, link, lists)
        if verdict.rule is Rule.ASK and answer.needs_input:
            call.caller.continuations.give(self.consent.fingerprint(tool, request))
        if answer.tool_failed or answer.error is not None:
            return await self._explain(call, answer, source, link) if source else answer
        for marked in self.policy.profile.provider.links:
            if marked.tool == tool.name:
                self.links.collect(self.policy.profile.name, marked, answer)
        return answer

    async def _offered(self, call: Call, lists: Lists, max_age: float = FRESH_SECONDS) -> Tool:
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
            call.decision = "not offered"
            close = suggestion(call.name, (tool.name for tool in self.policy.offered(saved.content)))
            raise Refused(f"The server offers no tool named '{one_line(call.name)}'.{close}", "List the tools again.")
        return tool

    async def _in_space(self, call: Call, tool: Tool, request: Message, source: SpaceSource, link: Link) -> Message:
        if not targeting.is_scoped(tool, request, source.argument):
            return request
        pinned = call.caller.pinned_space
        if not self.spaces.target(pinned):
            await self.spaces.refresh(link, call.request)
        if not (space := self.spaces.target(pinned)):
            if tool.name == source.tool:
                return request
            call.decision = "no space"
            raise self._no_space(pinned)
        call.space, earlier = space, call.decision
        call.decision = "another space"
        filled = targeting.fill(tool, request, source.argument, space)
        call.decision = earlier
        return filled

    async def _send(self, call: Call, tool: Tool, request: Message, link: Link, lists: Lists) -> Message:
        try:
            try:
                return await link.request(request, tool)
            except Rejected as rejected:
                if rejected.code != HEADER_MISMATCH:
                    raise
            current = await self._offered(call, lists, max_age=0)
            if self.policy.verdict(current).rule is not Rule.ALLOW and current.digest != tool.digest:
                raise Refused(f"{one_line(tool.name)} has just changed, and did not run.", "Call it again.")
            return await link.request(request, current)
        except Rejected as rejected:
            if rejected.answer is None:
                raise
            return rejected.answer.answering(request)

    async def _explain(self, call: Call, failure: Message, source: SpaceSource, link: Link) -> Message:
        """If the space is to blame, say so and bring up the picker. The call is never repeated."""
        ambiguous = source.ambiguity and re.search(source.ambiguity, results.for_people(failure)[:4000])
        if not (ambiguous or call.space):
            return failure
        with suppress(Problem):
            await self.spaces.refresh(link, call.request)
        if not self.spaces.target(call.caller.pinned_space):
            return results.with_note(failure, f"Keyspan: {self._no_space(call.caller.pinned_space)}")
        if ambiguous:
            self.consent.audience.pick_space(self.policy.profile.name)
            return results.with_note(failure, f"Keyspan: {self.spaces.candidates()} Ask the user; do not guess.")
        return failure

    def _no_space(self, pinned: str | None) -> Refused:
        if not pinned:
            self.consent.audience.pick_space(self.policy.profile.name)
        return self.spaces.refusal(pinned)
