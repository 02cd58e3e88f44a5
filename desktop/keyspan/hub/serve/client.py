"""One assistant's use of one connection: its session with the server, its lists, and its waits for a sign-in."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext, suppress

from keyspan import background
from keyspan.errors import NeedsUser, Problem, Refused, SignInNeeded, Unavailable
from keyspan.guard.approvals import OneTimeGrants
from keyspan.guard.caller import Caller
from keyspan.guard.rules import access_of
from keyspan.hub.connection import Change, Connection
from keyspan.hub.hub import Hub
from keyspan.hub.serve.session import Assistant
from keyspan.hub.sign_in.attempt import Asked
from keyspan.hub.sign_in.manager import StillSigningIn
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import FEATURES
from keyspan.mcp.tools import ListResult
from keyspan.model import Access, Action, Space
from keyspan.text import one_line
from keyspan.upstream import retry
from keyspan.upstream.client import Upstream
from keyspan.upstream.list_fetcher import ListFetcher, unless_unsupported
from keyspan.upstream.replies import is_outage
from keyspan.upstream.sink import MessageSink

_RECHECK_SECONDS = 10
"""Between checks of lists that may be stale. A check may itself lose the session, and would start the next at once."""


class ConnectionClient:
    """One assistant's client of one connection. `announce` tells the assistant that a feature's lists have changed."""

    def __init__(
        self,
        hub: Hub,
        connection: Connection,
        assistant: Assistant,
        sink: MessageSink,
        announce: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.hub = hub
        self.connection = connection
        self.assistant = assistant
        self.continuations = OneTimeGrants(3600)
        """For the calls that bring a server the input that an approved call asked for."""
        self.questions = OneTimeGrants(hub.limits.late_approval)
        """For the calls that bring a modern assistant's answer to Keyspan's form."""
        self.asked_at = -math.inf
        """When the latest of those forms was sent."""
        self._sink = sink
        self._announce = announce
        self._has_listed = False
        self._rechecked_at = -math.inf
        self._join_account()
        self.upstream.initialize_request = assistant.initialize_request
        connection.clients.add(self)
        hub.changed()

    @property
    def assistant_name(self) -> str | None:
        """None for a front end."""
        return None if self.assistant.front_end else self.assistant.name

    @property
    def is_off(self) -> bool:
        """Whether the user has turned the connection off for this assistant."""
        entry = self.connection.config.entry
        return (access_of(entry, self.caller()) if entry.access_for else entry.access) is Access.OFF

    def caller(self, space: Space | None = None) -> Caller:
        """Return what decisions need to know of the assistant, whose calls go to `space`."""
        each = self.assistant
        grants = self.connection.account.grants.held_by(each, each.id)
        return Caller(each.id, each.folder, each.is_verified, space, bool(each.pinned_space), grants)

    def check_allowed(self) -> None:
        """Raise Refused if the connection is paused, or off for this assistant."""
        if pause := self.connection.pause:
            raise pause
        if self.is_off:
            what = f"The user has turned {self.connection.name} off for {self.assistant.name}."
            raise Refused(what, "Only they can change that, in Keyspan.")

    @contextmanager
    def waiting(self, call: "Call", reason: str) -> Iterator[None]:
        """Send progress while a call waits for the user, so that the assistant does not give up on it."""

        async def report() -> None:
            while token := call.origin.meta.get("progressToken"):
                call.progress += 1  # In millionths, since progress must grow and the server's own comes after.
                params = {"progressToken": token, "progress": call.progress / 1e6, "message": f"Waiting for {reason}"}
                self.assistant.notify(messages.notification("notifications/progress", params))
                await asyncio.sleep(self.hub.limits.progress)

        reporting = background.start(report())
        try:
            yield
        finally:
            reporting.cancel()

    async def request(self, request: Message) -> Message:
        """Forward a request that is not a tool call."""
        return await retry.send(lambda: self.upstream.request(request), sign_in=self.sign_in_waiter())

    async def handshake(self, request: Message) -> ListResult | None:
        """Return the result of `initialize` or `server/discover`; None if there is none to be had in time."""
        method, connection = request.method or "", self.connection
        try:
            if not (result := await self.lists.without_delay(method, request)):
                result = (await asyncio.wait_for(self.lists.current(method, request), self.hub.limits.list_wait)).result
        except SignInNeeded as need:
            with suppress(Refused):
                self.hub.sign_ins.for_assistant(connection, need, self._reason(need), set(), connection.is_first_use)
            return None
        except (TimeoutError, NeedsUser):
            return None
        except Problem as problem:
            if not is_outage(problem):
                raise
            return None
        self.lists.served(result, request)
        return result

    async def listed(self, method: str, context: Message | None, *, may_lack: bool = False) -> ListResult:
        """Return a list, saved or live. `may_lack` says that the assistant was offered features on a guess."""
        connection, is_first_use, result = self.connection, self.connection.is_first_use, None
        try:
            async with unless_unsupported(self.upstream, method) if may_lack else nullcontext():
                result = None if is_first_use else await self.lists.without_delay(method, context)
                result = result or await self._live(method, context)
                self.lists.served(result or ListResult(method), context)
        except Problem as problem:
            saved = connection.account.lists.latest(method) if isinstance(problem, Unavailable | NeedsUser) else None
            self.lists.served(stand_in := saved.result if saved else ListResult(method), context)
            if not saved and not isinstance(problem, StillSigningIn):
                raise
            return stand_in
        if result and method == "tools/list":
            self._has_listed = True
            asyncio.get_running_loop().call_soon(connection.observe, result)  # The assistant need not wait for it.
            if is_first_use:
                background.start(connection.end_first_use())
        return result or ListResult(method)

    def sign_in_waiter(self, call: "Call | None" = None) -> Callable[[SignInNeeded], Awaitable[None]]:
        """Return what waits for the sign-ins that one request needs. Only a tool call or a first use opens one."""
        tool, tried = call.name if call else None, set[Asked]()
        deadline = time.monotonic() + (call.patience if call else self.hub.limits.user_wait)

        async def wait(need: SignInNeeded) -> None:
            connection, sign_ins = self.connection, self.hub.sign_ins
            if tool and need.missing_scope is not None:
                need = SignInNeeded(f"{one_line(tool)} did not run. {need.what}", need.action, need.challenge)
            may_open = tool is not None or (connection.is_first_use and not self.assistant.front_end)
            attempt = sign_ins.for_assistant(connection, need, self._reason(need, tool), tried, may_open)
            with self.waiting(call, "the user to sign in") if call else nullcontext():
                await sign_ins.wait(attempt, need, max(deadline - time.monotonic(), 0))
            tried.update([attempt.asked] if attempt.asked else [])

        return wait

    def resume(self, initialize_request: Message, settings: list[Message]) -> None:
        """Carry on with an assistant that made its handshake with an earlier hub, and may have had its lists."""
        self.upstream.initialize_request, self._has_listed = initialize_request, True
        for setting in settings:
            self.upstream.remember(setting)
        self.lists.resume()
        background.start(self.upstream.initialize())

    def follow(self, change: Change) -> None:
        """React to a change of the connection."""
        match change:
            case Change.RULES if self._has_listed:
                self._announce("tools")
            case Change.ACCESS:
                for feature in FEATURES:
                    self._announce(feature)
            case Change.REMOVED:
                self.upstream.end_subscriptions()
            case Change.CREDENTIALS:
                self.upstream.end_session()
            case Change.LISTS:
                self.lists.check_again()
            case Change.ACCOUNT:
                old = self.upstream
                old.end_session()
                self.lists.close()
                self._join_account()
                self.take_over(old)

    def take_over(self, old: Upstream) -> None:
        """Carry on an assistant's session with another server or account, and tell it that its lists have changed."""
        self.upstream.initialize_request, self.upstream.settings = old.initialize_request, old.settings
        self._has_listed = True
        for feature in FEATURES:
            self._announce(feature)

    def recheck_lists(self) -> None:
        """Check the lists again, since a server that restarted or went unheard for a while may have changed."""
        self.connection.account.lists.outdate(*FEATURES)
        if time.monotonic() - self._rechecked_at > _RECHECK_SECONDS:
            self._rechecked_at = time.monotonic()
            self.lists.check_again()

    async def close(self) -> None:
        """End the session with the server."""
        self.connection.clients.discard(self)
        self.connection.account.grants.end(lambda grant: grant.holder is self.assistant)
        self.hub.changed()
        self.lists.close()
        await self.upstream.close()

    def _join_account(self) -> None:
        account = self.connection.account
        self.upstream = Upstream(account.endpoint, self._sink, self.recheck_lists)
        self.lists = ListFetcher(self.upstream, account.lists, self._announce)

    async def _live(self, method: str, context: Message | None) -> ListResult | None:
        """Return the server's list. Only the tools are worth waiting for on a server that has not been heard from."""
        asking = retry.send(lambda: self.lists.current(method, context), sign_in=self.sign_in_waiter())
        if method == "tools/list" or (context and context.modern_version):
            return (await asking).result
        task = background.start(asking)
        await asyncio.wait([task], timeout=self.hub.limits.list_wait)
        is_coming = task.done() or self.upstream.is_open or self.connection in self.hub.sign_ins.attempts
        return (await task).result if is_coming else None

    def _reason(self, need: SignInNeeded, tool: str | None = None) -> str:
        if tool and need.missing_scope is not None:
            return need.what
        wanted = f"to call {one_line(tool)}" if tool else f"to use {self.connection.name}"
        return f"{self.assistant.name} wants {wanted}."


class Call:
    """A tool call on its way. `origin` is what the assistant sent, which under `--all` wraps `request`."""

    def __init__(self, request: Message, origin: Message | None = None, *, must_read: bool = False) -> None:
        self.must_read = must_read
        self.request = request
        self.origin = origin or request
        self.requested = codec.text(request.params.get("name"))
        self.name = self.requested
        """The tool that does the work, once any wrapper has been looked into."""
        self.started = time.monotonic()
        self.patience = 0.0
        """How long after its start it stops waiting for the user."""
        self.progress = 0
        self.space: Space | None = None
        """The space that was chosen for it."""
        self.target: Space | None = None
        """The space that it goes to, which is another if it names one."""
        self.is_read = False
        self.row: int | None = None
        """Its provisional row in the activity log, while it is a write that may have reached the server."""
        self.decision, self.rule = "refused", ""
        """For the activity log."""
        self.approved: Hashable = None
        """The fingerprint of what the user approved, so that checking the call again does not ask twice."""

    def refusal(self, decision: str, what: str, advice: str, action: Action | None = None) -> Refused:
        """Return why the call does not run, and note `decision` for the log."""
        self.decision = decision
        return Refused(what, advice, action)
