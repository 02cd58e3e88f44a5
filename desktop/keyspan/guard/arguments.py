"""Reads a call's arguments by dotted path, and says when a server might read them otherwise."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from fnmatch import fnmatchcase
from urllib.parse import unquote

from msgspec import Raw

from keyspan.mcp import codec

Arguments = Mapping[str, object]
"""A call's arguments. A part that has not been decoded is `Raw`."""

_LONGEST = 64 * 1024
_CLIMBS = re.compile(r"(?:^|/)\.\.(?:$|[/;?#])|\x00")
_BOOLEANS = "true", "false"


class Match(Enum):
    """Whether a condition holds. Only a sure match allows anything, and a doubtful one is enough to restrict."""

    NO = auto()
    DOUBTFUL = auto()
    SURE = auto()


def values_at(value: object, path: str) -> Iterator[tuple[object, bool]]:
    """Yield each value that a server might find at a path, and whether every server would.

    Lists are walked. A missing value is None, and one that cannot be looked into is itself, as not certain.
    """
    if isinstance(value, Raw) and len(value) <= _LONGEST and bytes(memoryview(value)[:1]) not in b"[{":
        value = codec.decode(value)
    if isinstance(value, list) and value:
        for item in value:
            yield from values_at(item, path)
    elif value is None or not path:
        yield value, True
    elif not isinstance(value, Mapping):
        yield value, False
    else:
        step, _, rest = path.partition(".")
        yield from values_at(value.get(step), rest)
        lookalikes = {path.casefold(): "", step.casefold(): rest}  # Some servers ignore case, or split dotted keys.
        for key in value:
            if key != step and (further := lookalikes.get(key.casefold())) is not None:
                yield from ((found, False) for found, _ in values_at(value[key], further) if found is not None)


def text_of(value: object) -> str | None:
    """Return a string, whole number or boolean as a user would type it, and None for anything else."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int) else None


def match(arguments: Arguments, globs: Mapping[str, str]) -> Match:
    """Return whether the value at each path matches its glob."""
    found = {_match_path(arguments, path, glob) for path, glob in globs.items()}
    return next((each for each in Match if each in found), Match.SURE)


def _match_path(arguments: Arguments, path: str, glob: str) -> Match:
    found = {_match_value(value, glob, is_certain) for value, is_certain in values_at(arguments, path)}
    return found.pop() if len(found) == 1 else Match.DOUBTFUL


def _match_value(value: object, glob: str, is_certain: bool) -> Match:
    if value is None:
        return Match.NO
    text = text_of(value)
    if not is_certain or text is None or len(text) > _LONGEST or (glob in _BOOLEANS and not isinstance(value, bool)):
        return Match.DOUBTFUL
    as_path = unquote(unquote(text)).replace("\\", "/").strip()
    if _CLIMBS.search(as_path) and text != glob:
        return Match.DOUBTFUL
    if fnmatchcase(text, glob):
        return Match.SURE
    spellings = text.strip(), as_path, posixpath.normpath(re.sub("^/+", "/", as_path))
    return Match.DOUBTFUL if any(fnmatchcase(each.casefold(), glob.casefold()) for each in spellings) else Match.NO
