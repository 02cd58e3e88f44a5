"""One account's spaces, and which of them calls go to."""

import asyncio
from collections.abc import Callable

import msgspec

from keyspan.config.catalog import SpaceSource
from keyspan.config.file import ConfigFile
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Problem, Unavailable
from keyspan.guard import targeting
from keyspan.mcp import results
from keyspan.mcp.messages import Message
from keyspan.model import Space
from keyspan.storage.database import Database
from keyspan.text import one_line, suggestion
from keyspan.upstream.client import Link
from keyspan.upstream.replies import Rejected

_OWN_CALL_SECONDS = 20


async def own_call(link: Link, tool: str, like: Message | None = None) -> Message:
    """Call a tool that the catalog names. It needs no approval, since no model chose it or its arguments."""
    try:
        async with asyncio.timeout(_OWN_CALL_SECONDS):
            answer = await link.request(link.own_request("tools/call", {"name": tool, "arguments": {}}, like))
    except TimeoutError:
        raise Unavailable(f"The server did not answer {tool}.", "Try again later.") from None
    except Rejected as rejected:
        raise Problem(f"{tool} failed. {rejected.what}", rejected.remedy) from None
    if answer.error is not None or answer.tool_failed:
        raise Problem(f"{tool} failed: {one_line(results.for_people(answer))}", "Try again later.")
    return answer


def read_spaces(answer: Message, source: SpaceSource) -> list[Space]:
    if (listed := results.items_at(answer, source.items)) is None:
        raise Problem(f"The result of {source.tool} holds no list of spaces.", "Check the provider's catalog entry.")
    names = {results.text_at(item, source.id): results.text_at(item, source.name) for item in listed}
    return [Space(id=space_id, name=name or space_id) for space_id, name in names.items() if space_id]


class Spaces:
    def __init__(
        self, profile: ResolvedConnection, database: Database, config: ConfigFile, on_change: Callable[[], None]
    ) -> None:
        self.profile = profile
        self._database = database
        self._config = config
        self._on_change = on_change
        self.known: list[Space] | None = None
        """None until they have been listed."""
        self._is_unlistable = False
        if profile.provider.spaces:
            query = "SELECT spaces FROM spaces WHERE connection = ? AND url = ?"
            for [saved] in database.read(query, profile.name, profile.entry.url):
                self.known = msgspec.json.decode(saved, type=list[Space])

    @property
    def chosen(self) -> Space | None:
        return self._find(self.profile.entry.space)

    @property
    def needs_choice(self) -> bool:
        return bool(self.profile.provider.spaces and self.known) and self.chosen is None

    def target(self, pinned: str | None) -> Space | None:
        return self._find(pinned) if pinned else self.chosen

    async def look_up(self, pinned: str | None, link: Link, like: Message) -> Space | None:
        """Return `target`, listing the spaces if there is none. The user's id is trusted if they cannot be listed."""
        if not self.target(pinned):
            await self.refresh(link, like)
        elif self.known is None and not self._is_unlistable:
            try:
                await self.refresh(link, like)
            except Problem:
                self._is_unlistable = True
        return self.target(pinned)

    async def refresh(self, link: Link, like: Message | None = None) -> None:
        source = self.source()
        self.learn(read_spaces(await own_call(link, source.tool, like), source))

    def learn(self, spaces: list[Space]) -> None:
        """A lone space is chosen silently, but never in place of one that has vanished."""
        if spaces != self.known:
            self.known = spaces
            row = (self.profile.name, self.profile.entry.url, msgspec.json.encode(spaces))
            self._database.write("REPLACE INTO spaces VALUES (?, ?, ?)", row)
        if len(spaces) == 1 and self.profile.entry.space is None:
            self._config.change(self.profile.name, space=spaces[0].id)
        self._on_change()

    def match(self, typed: str) -> Space | None:
        return space_called(typed, self.known or [])

    def id_of(self, typed: str) -> str:
        if not self.known:
            return typed
        if found := self.match(typed):
            return found.id
        name, close = self.profile.name, suggestion(typed, [space.id for space in self.known])
        raise Problem(
            f"{name} has no one space called '{one_line(typed)}'.{close}",
            f"`keyspan space {name}` lists their ids afresh.",
        )

    def choose(self, typed: str) -> None:
        if not (space := self.match(typed)):
            raise Problem(f"{self.profile.name} has no space '{one_line(typed)}'.", self.candidates())
        self._config.change(self.profile.name, space=space.id)
        self._on_change()

    def source(self) -> SpaceSource:
        if not (source := self.profile.provider.spaces):
            raise no_spaces(self.profile)
        return source

    def candidates(self) -> str:
        return targeting.candidates(self.known or [])

    def why_none(self, pinned: str | None) -> tuple[str, str]:
        """Return why there is no space to call in, and the remedy."""
        name, wanted = self.profile.name, pinned or self.profile.entry.space
        what = f"This account has no space with the id '{one_line(wanted)}'." if wanted else "No space has been chosen."
        choose = f"choose one in Keyspan, or to run: keyspan space {name} ID"
        remedy = "correct --space in this assistant's config." if pinned else choose
        return f"{what} {self.candidates()}", f"Ask the user to {remedy}"

    def _find(self, space_id: str | None) -> Space | None:
        if space_id is None or not self.profile.provider.spaces:
            return None
        if self.known is None:
            return Space(id=space_id, name=space_id)
        return next((space for space in self.known if space.id == space_id), None)


def no_spaces(profile: ResolvedConnection) -> Problem:
    return Problem(
        f"Keyspan knows of no spaces for {profile.name}.",
        "If it has them, name its catalog entry with --provider, or write one with a [spaces] table.",
    )


def space_called(typed: str, spaces: list[Space]) -> Space | None:
    """By id, or by a name that only one has."""
    found = (
        [space for space in spaces if space.id == typed]
        or [space for space in spaces if space.name == typed]
        or [space for space in spaces if space.name.casefold() == typed.casefold()]
    )
    return found[0] if len(found) == 1 else None
