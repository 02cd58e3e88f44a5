"""One caller's use of one connection. Where a sign-in is needed, it waits for one and carries on."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from keyspan import background
from keyspan.errors import NeedsUser, Problem, Refused, SignInNeeded, Unavailable
from keyspan.guard.calls import WAIT_SECONDS, Call, Caller
from keyspan.guard.elicitation import InputNeeded
from keyspan.hub.connection import Connection
from keyspan.hub.desk import StillSigningIn
from keyspan.hub.sign_in import Request
from keyspan.mcp import results
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import FEATURES
from keyspan.text import one_line
from keyspan.upstream import listing
from keyspan.upstream.client import Link
from keyspan.upstream.list_cache import ListResult
from keyspan.upstream.list_fetcher import PATIENCE_SECONDS, ListFetcher
from keyspan.upstream.replies import Rejected
from keyspan.upstream.sink import MessageSink

Result = TypeVar("Result")

_SUSPICION_SECONDS = 10
"""Between checks on suspicion. A check may itself lose the session, and would then start the next at once."""


class Attachment:
    def __init__(
        self,
        connection: Connection,
        caller: Caller,
        outlet: MessageSink,
        announce: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`announce` tells the assistant that a feature's lists have changed."""
        self.connection = connection
        self.caller = caller
        self._outlet = outlet
        self._announce = announce
        self._has_listed = False
        self._suspected_at = -math.inf
        self._link_up()
        connection.attachments.add(self)
        connection.services.changed()

    async def call(self, call: Call) -> Message:
        connection, outcome = self.connection, "failed"
        try:
            answer = await self._signed_in(lambda: self._attempt(call), call.started, call.name)
            outcome = _outcome(answer)
        except NeedsUser:
            outcome = "did not run"
            raise
        except InputNeeded:
            outcome = "waiting for approval"
            raise
        except asyncio.CancelledError:
            outcome = "cancelled"
            raise
        finally:
            connection.services.activity.record_call(connection.profile.name, call, outcome)
        if answer.error is not None and answer.error_code == connection.profile.provider.tools.signed_out_error:
            connection.advice = f"Signing in lifts the provider's limit. {connection.profile.how_to_sign_in}"
            connection.services.changed()
            return results.with_note(answer, f"Keyspan: {connection.advice}")
        return answer

    async def request(self, request: Message) -> Message:
        return await self._signed_in(lambda: self.link.request(request), time.monotonic())

    async def greeting(self, request: Message) -> ListResult | None:
        """Return the result for `initialize` or `server/discover` in good time; None if there is none to be had."""
        method = request.method or ""
        try:
            content = await self.lists.soon(method, request)
            content = content or (await asyncio.wait_for(self.lists.current(method, request), PATIENCE_SECONDS)).content
        except SignInNeeded as need:
            with suppress(Refused):
                self.connection.desk.for_assistant(need, self._reason(), set(), may_open=self.connection.is_first_use)
            return None
        except (TimeoutError, Unavailable, NeedsUser):
            return None
        except Rejected as rejected:
            if not rejected.is_outage:
                raise
            return None
        self.lists.served(content, request)
        return content

    async def listed(self, method: str, like: Message | None, *, promised: bool = False) -> ListResult:
        """`promised` says that the assistant was told of features that the server may lack."""
        connection, nothing = self.connection, ListResult(method, listing.empty(method))
        is_first_use = connection.is_first_use
        try:
            content = (None if is_first_use else await self.lists.soon(method, like)) or await self._live(method, like)
        except Problem as problem:
            if promised and isinstance(problem, Rejected) and await listing.lacks(self.link, method, problem):
                return nothing
            saved = connection.shelf.latest(method) if isinstance(problem, Unavailable | NeedsUser) else None
            self.lists.served(saved.content if saved else nothing, like)
            if not saved and not isinstance(problem, StillSigningIn):
                raise
            return saved.content if saved else nothing
        self.lists.served(content or nothing, like)
        if content and method == "tools/list":
            self._has_listed = True
            asyncio.get_running_loop().call_soon(connection.policy.notice, content)  # The assistant need not wait.
            if is_first_use:
                background.start(connection.mark_used())
        return content or nothing

    def resume(self, hello: Message, settings: list[Message]) -> None:
        """Carry on with an assistant that made its handshake elsewhere, and may have had its lists."""
        self.link.hello, self._has_listed = hello, True
        for setting in settings:
            self.link.remember(setting)
        self.lists.resume()
        background.start(self.link.welcome())

    def presentation_changed(self) -> None:
        if self._has_listed:
            self._announce("tools")

    def suspect_changes(self) -> None:
        """A server that has restarted, or gone unheard for a while, may have changed."""
        self.connection.shelf.outdate(*FEATURES)
        if time.monotonic() - self._suspected_at > _SUSPICION_SECONDS:
            self._suspected_at = time.monotonic()
            self.lists.check_again()

    def start_afresh(self) -> None:
        old = self.link
        old.retire()
        self.lists.close()
        self._link_up()
        self.succeed(old)

    def succeed(self, old: Link) -> None:
        """Take over an assistant, whose lists no longer hold."""
        self.link.hello, self.link.settings, self._has_listed = old.hello, old.settings, True
        for feature in FEATURES:
            self._announce(feature)

    async def close(self) -> None:
        self.connection.attachments.discard(self)
        self.connection.services.changed()
        self.lists.close()
        await self.link.close()

    def _link_up(self) -> None:
        self.link = Link(self.connection.endpoint, self._outlet, self.suspect_changes)
        self.lists = ListFetcher(self.link, self.connection.shelf, self._announce)

    async def _attempt(self, call: Call) -> Message:
        connection = self.connection
        while True:
            connection.keeper.check_not_revoked()
            if connection.is_gone:
                raise Refused(f"{connection.profile.name} has been removed from Keyspan.", "The call did not run.")
            if answer := await connection.gate.attempt(call, self.link, self.lists):
                return answer

    async def _live(self, method: str, like: Message | None) -> ListResult | None:
        """Only the tools are worth waiting for on a server that has not been heard from."""
        asking = self._signed_in(lambda: self.lists.current(method, like), time.monotonic())
        if method == "tools/list" or (like and like.modern_version):
            return (await asking).content
        task = background.start(asking)
        await asyncio.wait([task], timeout=PATIENCE_SECONDS)
        return (await task).content if task.done() or self.link.is_open or self.connection.desk.attempt else None

    async def _signed_in(
        self, work: Callable[[], Awaitable[Result]], started: float, tool: str | None = None
    ) -> Result:
        tried: set[Request] = set()
        while True:
            try:
                return await work()
            except SignInNeeded as need:
                if tool is not None and need.status == 403:
                    need = _for_tool(need, tool)
                desk = self.connection.desk
                may_open = tool is not None or (self.connection.is_first_use and not self.caller.front_end)
                attempt = desk.for_assistant(need, self._reason(need if tool else None, tool), tried, may_open=may_open)
                await desk.wait(attempt, need, max(started + WAIT_SECONDS - time.monotonic(), 0))
                tried.update([attempt.asked] if attempt.asked else [])

    def _reason(self, need: SignInNeeded | None = None, tool: str | None = None) -> str:
        if need and need.status == 403:
            return need.what
        wanted = f"to call {one_line(tool)}" if tool else f"to use {self.connection.profile.name}"
        return f"{self.caller.name} wants {wanted}."


def _for_tool(need: SignInNeeded, tool: str) -> SignInNeeded:
    named = SignInNeeded(need.what.replace("This", one_line(tool), 1), need.remedy)
    named.status, named.challenge = need.status, need.challenge
    return named


def _outcome(answer: Message) -> str:
    if answer.error is not None:
        return f"error {code}" if isinstance(code := answer.error_code, int) else "error"
    return "tool error" if answer.tool_failed else "ok"
