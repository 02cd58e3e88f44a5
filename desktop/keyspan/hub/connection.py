"""One connection while the hub runs: its current configuration, its credentials, and one replaceable account."""

import asyncio
import math
import re
import time
from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import partial
from typing import Protocol

from msgspec.structs import asdict, replace

from keyspan.auth.authenticator import Authenticator
from keyspan.auth.secrets.store import SecretStore
from keyspan.auth.state import Event, Status
from keyspan.config import changes
from keyspan.config.file import ConfigFile, ConnectionConfig
from keyspan.config.last_known import KnownConnection, LastKnown
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Problem, Refused, Unavailable
from keyspan.guard import spaces
from keyspan.guard.caller import Grant
from keyspan.guard.decide import Policy
from keyspan.guard.rules import Restrictions, rules_from, with_rules
from keyspan.hub.account import Account, changes_tools
from keyspan.hub.activity import ActivityLog
from keyspan.limits import Limits
from keyspan.mcp.messages import Message
from keyspan.mcp.tools import ListResult
from keyspan.model import Access, Action, ActionKind, Outcome, Rule, Space, ToolRule
from keyspan.net.route import Routing
from keyspan.storage.database import Database
from keyspan.text import one_line
from keyspan.upstream.client import Upstream
from keyspan.upstream.endpoint import Endpoint

_EVERYONE = ToolRule(tool="", rule=Rule.ASK)


class Change(Enum):
    """What a connection tells its clients."""

    RULES = auto()
    """The rules now offer other tools."""
    ACCESS = auto()
    """It has been turned off or on for some assistant."""
    REMOVED = auto()
    CREDENTIALS = auto()
    """Sessions were made under credentials that no longer hold."""
    LISTS = auto()
    ACCOUNT = auto()


class Client(Protocol):
    """An assistant or a front end that is using a connection."""

    @property
    def assistant_name(self) -> str | None:
        """None for a front end."""

    def follow(self, change: Change) -> None:
        """React to a change of the connection."""


class Connection:
    """One connection. Its authenticator outlives accounts, since it is what switches between them atomically."""

    def __init__(
        self,
        config: ResolvedConnection,
        known: KnownConnection,
        *,
        last_known: LastKnown,
        config_file: ConfigFile,
        database: Database,
        secrets: SecretStore,
        routing: Routing,
        activity: ActivityLog,
        limits: Limits,
        on_change: Callable[[], None],
    ) -> None:
        self.name = config.name
        self.config = config
        self.known = known
        self.mistake: Refused | None = None
        """Why its calls are refused, while a file that it depends on has a mistake."""
        self.authenticator = Authenticator(lambda: self.config, secrets, routing, limits, self._changed, self.log)
        self.clients: set[Client] = set()
        self.advice: Problem | None = None
        """What a server's error has shown that the user should do."""
        self.is_removed = False
        self.is_all_paused = False
        self._config_file = config_file
        self._last_known = last_known
        self._database = database
        self._activity = activity
        self._on_change = on_change
        self._new_endpoint = partial(Endpoint, routing=routing, limits=limits, on_change=self._changed)
        self._endpoints: list[Endpoint] = []  # Calls in flight finish on an earlier account's.
        self._announced_at = 0.0
        self._replace_account()
        self.account.endpoint.outage = Unavailable(*known.outage) if known.outage else None
        self.authenticator.refresh_problem = Unavailable(*known.refresh_outage) if known.refresh_outage else None

    @property
    def policy(self) -> Policy:
        """What decides its calls."""
        return self.account.policy(self.config)

    @property
    def pause(self) -> Refused | None:
        """Why nothing runs, while the user has paused it or everything."""
        if not (self.is_all_paused or self.config.entry.paused):
            return None
        which = "" if self.is_all_paused else self.name
        resume = Action(ActionKind.RESUME, which, "resume", f"keyspan resume {which}".strip())
        return Refused(f"{which or 'Every connection'} is paused, so nothing runs.", action=resume)

    @property
    def is_first_use(self) -> bool:
        """Whether nobody has signed in to it or listed its tools yet."""
        return not self.authenticator.state.used

    @property
    def needs_space(self) -> bool:
        """Whether it has spaces, and none of them is chosen."""
        return bool(self.config.provider.spaces and self.account.spaces) and self.space() is None

    @property
    def unlisted_space(self) -> Problem | None:
        """What the user must do if its tools take a space, none is chosen, and the server lists none to pick from."""
        source = self.config.provider.spaces
        if not (source and source.partial and self.account.spaces == [] and self.space() is None):
            return None
        saved = self.account.lists.latest("tools/list")
        if not (saved and any(spaces.filled_argument(tool, source) for tool in saved.result.tools.values())):
            return None
        return Problem("The server lists no spaces, so one must be chosen by its id.", action=self.config.choose_space)

    def apply(self, config: ResolvedConnection) -> None:
        """Follow a change to config.toml or the catalog."""
        known, entry = self.known, config.entry
        if entry != known.entry:
            self._follow_edit(known.entry, entry)
        in_force = entry.with_always_allowed(each for each in entry.always_allowed if each not in known.ended)
        old, config = self.config, replace(config, entry=in_force)
        if config == old:
            return
        self.config = config
        self.authenticator.invalidate()
        if old.entry.url != config.entry.url:
            self._replace_account()
            self._changed()
        elif _turned_off(old.entry) != _turned_off(config.entry):
            self.tell_clients(Change.ACCESS)
        elif _shapes_lists(old) != _shapes_lists(config) and (changes_tools(old) or changes_tools(config)):
            self.tell_clients(Change.RULES)

    def save(self, entry: ConnectionConfig) -> None:
        """Write what differs from its current entry to config.toml, and apply it."""
        old = self.config.entry
        edits = {key: value for key, value in asdict(entry).items() if value != getattr(old, key)}
        if edits.keys() & {"approved", "approved_for"}:  # Those that had ended now leave the file.
            edits |= {"approved": entry.approved, "approved_for": entry.approved_for}
        self._config_file.change(self.name, **edits)
        if "approved" in edits:
            self.known.ended = []
        self.apply(replace(self.config, entry=replace(self.known.entry, **edits)))
        self._last_known.save()

    def set_rules(self, rules: Mapping[str, Rule | None], scope: ToolRule = _EVERYONE) -> None:
        """Set or remove rules with the conditions of `scope`. One set again still ends what was allowed since."""
        self.save(with_rules(self.config.entry, rules, scope))
        self._end_grants(Restrictions(rules_from(rules, scope)))

    def give(self, grant: Grant) -> None:
        """Allow an assistant something for now."""
        self.account.grants.give(grant)
        if math.isfinite(grant.ends):
            asyncio.get_running_loop().call_later(grant.ends - time.time() + 0.1, self._on_change)

    def check_usable(self) -> None:
        """Raise Refused if no call may go through it."""
        if pause := self.pause:
            raise pause
        self.authenticator.check_not_revoked()
        if self.is_removed:
            raise Refused(f"{self.name} has been removed from Keyspan.", "The call did not run.")
        if self.mistake:
            raise self.mistake.with_traceback(None)

    def switch(self, config: ResolvedConnection, *, is_another_account: bool) -> None:
        """Save the settings that go with new credentials. It never waits, so no call meets half of the change.

        config.toml may have been edited since `config` was made. If that rules the credentials out, nothing changes.
        """
        if not (now := self._config_file.entry(self.name)):
            raise Problem(f"{self.name} was removed during the sign-in.", "Connect again.")
        if now.url != config.entry.url:
            raise Problem(f"The URL of {self.name} was changed during the sign-in.", "Sign in again.")
        entry = config.entry.with_permissions_of(now, is_another_account=is_another_account)
        self._config_file.save(self.name, entry)
        self.apply(replace(config, entry=entry))
        if is_another_account:
            self._database.forget(self.name)
            self._replace_account()

    def tell_clients(self, change: Change) -> None:
        """Have every client follow a change."""
        for client in list(self.clients):
            client.follow(change)

    def observe(self, tools: ListResult) -> None:
        """Note the tools that the server lists, so that changes to them are reviewed."""
        if self.account.history.observe(tools, self.policy):
            self._on_change()

    def space(self, pinned: str | None = None) -> Space | None:
        """Return the space that calls go to. The user's id is trusted unless a whole listing lacks it."""
        space_id, known, source = pinned or self.config.entry.space, self.account.spaces, self.config.provider.spaces
        if space_id is None or not source:
            return None
        unlisted = Space(id=space_id, name=space_id) if known is None or source.partial else None
        return next((space for space in known or () if space.id == space_id), unlisted)

    async def call_own_tool(self, upstream: Upstream, tool: str, client_context: Message | None = None) -> Message:
        """Call a tool that the catalog names, and log that. No rule applies, since no model chose it."""
        started, outcome = time.monotonic(), Outcome.FAILED
        try:
            answer = await upstream.call_own_tool(tool, client_context)
            outcome = Outcome.OK
            return answer
        finally:
            self._activity.record_own_call(self.name, tool, time.monotonic() - started, outcome)

    async def list_spaces(self, upstream: Upstream, client_context: Message | None = None) -> None:
        """Ask the server for the account's spaces."""
        account, source = self.account, spaces.source_of(self.config)
        tools = account.lists.latest("tools/list")
        if source.partial and tools and source.tool not in tools.result.tools:
            self.set_spaces([])
            return
        listed = spaces.read_spaces(await self.call_own_tool(upstream, source.tool, client_context), source)
        if account is self.account:
            self.set_spaces(listed)

    def set_spaces(self, listed: list[Space]) -> None:
        """Take the account's spaces. A lone one is chosen silently, but never in place of one that has vanished."""
        self.account.save_spaces(listed)
        if len(listed) == 1 and self.config.entry.space is None:
            self.choose_space(listed[0].id)
        self._on_change()

    def choose_space(self, typed: str) -> None:
        """Choose a listed space by its id or name or, where the listing may omit some, any by its id."""
        space = spaces.space_called(typed, self.account.spaces or [])
        if not space and spaces.source_of(self.config).partial and re.fullmatch(r"[\w.:-]{1,200}", typed):
            space = Space(id=typed, name=typed)
        if not space:
            raise Problem(f"{self.name} has no space '{one_line(typed)}'.", spaces.candidates(self.account.spaces))
        self.save(replace(self.config.entry, space=space.id))

    async def end_first_use(self) -> None:
        """Note that an assistant has had its tools. If that took no sign-in, the server needs none."""
        is_open = self.authenticator.state.status is Status.NEW and not self.config.provider.tools.open
        await self.authenticator.update_state(Event.FOUND_OPEN if is_open else None, used=True)

    def due(self) -> float:
        """Return when `maintain` next has something to do."""
        return min(self.authenticator.due(bool(self.clients)), self._next_announcement())

    async def maintain(self) -> None:
        """Refresh the token ahead of time, and tell front ends when the sign-in nears or reaches its end."""
        if time.time() >= self._next_announcement():
            self._announced_at = time.time()
            self._on_change()
        await self.authenticator.maintain(bool(self.clients))

    def log(self, event: str) -> None:
        """Add an event to the activity log."""
        self._activity.record_event(self.name, event)

    async def close(self) -> None:
        """Store any refresh that is under way, and close the connections to the server."""
        await self.authenticator.close()
        for endpoint in self._endpoints:
            await endpoint.close()

    def _changed(self) -> None:
        """Tell front ends, and remember an outage, so that a restart does not make a dead server look connected."""
        known, problems = self.known, (self.account.endpoint.outage, self.authenticator.refresh_problem)
        seen = [(each.what, each.advice, each.action) if isinstance(each, Unavailable) else None for each in problems]
        if seen != [known.outage, known.refresh_outage]:
            known.outage, known.refresh_outage = seen
            self._last_known.save()
        self._on_change()

    def _follow_edit(self, old: ConnectionConfig, new: ConnectionConfig) -> None:
        """Log an edit, and end what its stricter rules take back."""
        known, before = self.known, set(map(str, old.all_rules))
        for line in changes.to_connection(old, new):
            self.log(line)
        restricts = Restrictions(rule for rule in new.all_rules if str(rule) not in before)
        self._end_grants(restricts)
        if (old.url, old.provider) != (new.url, new.provider):
            known.provider_id = None
        known.entry, known.ended = (
            new,
            [each for each in new.always_allowed if each in known.ended or restricts(each.tool)],
        )

    def _end_grants(self, restricts: Restrictions) -> None:
        self.account.grants.end(lambda grant: restricts(grant.tool, is_for_now=True))

    def _next_announcement(self) -> float:
        state = self.authenticator.state
        moments = state.warning_time(self.config.provider.tokens), state.ends_at or 0
        return min((moment for moment in moments if moment > self._announced_at), default=math.inf)

    def _replace_account(self) -> None:
        for endpoint in self._endpoints:
            endpoint.is_replaced = True
        self._endpoints.append(self._new_endpoint(self.config.entry.url, self.authenticator))
        self.account = Account(self.config, self._endpoints[-1], self._database)
        self.tell_clients(Change.ACCOUNT)


def _turned_off(entry: ConnectionConfig) -> object:
    """Return what says for whom a connection is off."""
    is_off = entry.access is Access.OFF
    return is_off, {name for name, access in entry.access_for.items() if (access is Access.OFF) != is_off}


def _shapes_lists(config: ResolvedConnection) -> object:
    """Return all that decides which tools an assistant is shown, and how."""
    entry, provider = config.entry, config.provider
    return (
        entry.rules,
        entry.conditional_rules,
        entry.access,
        entry.access_for,
        entry.reads,
        provider.spaces,
        provider.tools,
    )
