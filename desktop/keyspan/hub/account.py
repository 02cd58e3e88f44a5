"""What the hub knows about one account on one server. All of it is replaced when either changes."""

import itertools
import time
from collections import deque
from collections.abc import Hashable
from datetime import UTC, datetime
from weakref import WeakKeyDictionary

import msgspec

from keyspan.config.catalog import LinkSource
from keyspan.config.resolve import ResolvedConnection
from keyspan.guard.caller import Caller, Grants
from keyspan.guard.decide import Policy, is_offered
from keyspan.guard.history import ToolHistory
from keyspan.guard.spaces import filled_argument, optional_schema
from keyspan.ipc.views import Link
from keyspan.mcp import codec, results
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import UNCACHED
from keyspan.mcp.tools import ListResult, Tool
from keyspan.model import Access, Rule, Space
from keyspan.storage.database import Database
from keyspan.upstream.endpoint import Endpoint
from keyspan.upstream.list_cache import ListCache
from keyspan.upstream.translation import legacy_output_schema
from keyspan.urls import is_secure

MOST_CARDS = 20
_NAME_LIMIT = 200
_LATEST_SECONDS = 1e11
_ids = itertools.count(1)


class Account:
    """An account's server, saved lists, tool history, grants, spaces and link cards."""

    def __init__(self, config: ResolvedConnection, endpoint: Endpoint, database: Database) -> None:
        self._key = config.name, config.entry.url
        self._database = database
        self.endpoint = endpoint
        self.lists = ListCache(database, *self._key, endpoint.limits)
        self.history = ToolHistory(database, config.name)
        self.grants = Grants()
        self.links: deque[Link] = deque(maxlen=MOST_CARDS)
        saved = database.spaces(*self._key) if config.provider.spaces else None
        self.spaces = msgspec.json.decode(saved, type=list[Space]) if saved else None
        """None until they have been listed."""
        self.cannot_list_spaces = False
        self._policy: Policy | None = None
        self._presented: WeakKeyDictionary[ListResult, dict[Hashable, bytes]] = WeakKeyDictionary()

    def policy(self, config: ResolvedConnection) -> Policy:
        """Return the policy under a configuration."""
        if not self._policy or self._policy.config is not config:
            self._policy = Policy(config, self.history.writes)
            self._presented.clear()
        return self._policy

    def save_spaces(self, spaces: list[Space]) -> None:
        """Remember the spaces that the server has listed."""
        if spaces != self.spaces:
            self.spaces = spaces
            self._database.save_spaces(*self._key, msgspec.json.encode(spaces))

    def offered(self, listed: ListResult, config: ResolvedConnection, caller: Caller) -> list[Tool]:
        """Return the tools that an assistant may see."""
        policy = self.policy(config)
        return [tool for tool in listed.tools.values() if is_offered(policy, caller, tool)]

    def present(self, listed: ListResult, config: ResolvedConnection, caller: Caller, *, modern: bool) -> bytes:
        """Return the result of `tools/list` as an assistant of either era gets it."""
        wrap = listed.is_modern and not modern
        if not (wrap or changes_tools(config)):
            return codec.encode({**UNCACHED, **listed.members}) if modern else listed.raw
        self.policy(config)
        key = modern, caller.assistant, caller.folder, caller.is_verified, len(self.history.writes)
        if key not in (forms := self._presented.setdefault(listed, {})):
            tools = [adapted(tool, config, wrap_output=wrap) for tool in self.offered(listed, config, caller)]
            forms[key] = codec.encode({**(UNCACHED if modern else {}), **listed.members, "tools": tools})
        return forms[key]


def changes_tools(config: ResolvedConnection) -> bool:
    """Whether some assistant gets another list of tools than the server's own."""
    entry = config.entry
    words = {
        entry.access,
        *entry.access_for.values(),
        *entry.rules.values(),
        *(each.rule for each in entry.conditional_rules),
    }
    return bool(config.provider.spaces or words & {Rule.DENY, Access.READ, Access.OFF})


def adapted(tool: Tool, config: ResolvedConnection, *, wrap_output: bool = False) -> object:
    """Return a tool's definition with the space made optional, and its output wrapped for a legacy assistant."""
    changes: dict[str, object] = {}
    if argument := filled_argument(tool, config.provider.spaces):
        changes["inputSchema"] = optional_schema(tool, argument)
    if wrap_output and tool.has_bare_output:
        changes["outputSchema"] = legacy_output_schema(tool)
    return {**tool.fields, **changes} if changes else tool.raw


def link_card(connection: str, source: LinkSource, answer: Message) -> Link | None:
    """Return the card for a result that the catalog marks as a link. Its URL is a credential, and is never stored."""
    data = results.data(answer)
    if answer.tool_failed or not is_secure(url := results.text_at(data, source.url)):
        return None
    name = results.text_at(data, source.name)[:_NAME_LIMIT] or "Link"
    expires_at = _moment(results.text_at(data, source.expires))
    return Link(id=next(_ids), connection=connection, name=name, url=url, time=time.time(), expires_at=expires_at)


def _moment(written: str) -> float | None:
    """Parse ISO 8601, Unix seconds or Unix milliseconds."""
    try:
        moment = float(written) if written.isdigit() else _seconds(datetime.fromisoformat(written))
    except (ValueError, OverflowError, OSError):
        return None
    moment = moment / 1000 if moment > _LATEST_SECONDS else moment
    return moment if 0 < moment < _LATEST_SECONDS else None


def _seconds(moment: datetime) -> float:
    """Return Unix seconds. No time zone means UTC, since a server knows nothing of the local one."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
