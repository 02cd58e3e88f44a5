"""Ranks tools against a few words. No I/O."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from keyspan.relay import codec
from keyspan.relay.tools import Tool

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]")
_ENDING = re.compile(r"(?<=...)(?:ing|ies|es|ed|s|e|y)$")
_WEIGHTS = (("description", 1), ("title", 3), ("name", 4))
_INTEGRATION_WEIGHT = 2
_MAX_TEXT = 2000

_indexes: WeakKeyDictionary[Tool, dict[str, int]] = WeakKeyDictionary()


def rank(query: str, tools: Sequence[tuple[str, Tool]]) -> list[tuple[str, Tool]]:
    """Return those that match, best first. Each tool comes with its integration's name. A rare word counts for more."""
    wanted = _words(query)
    named = {integration: wanted & _words(integration) for integration in {integration for integration, _ in tools}}
    hits = [
        dict.fromkeys(named[integration], _INTEGRATION_WEIGHT) | {word: index[word] for word in wanted & index.keys()}
        for integration, tool in tools
        for index in [_index(tool)]
    ]
    frequency = Counter(word for found in hits for word in found)

    def score(position: int) -> tuple[bool, float, int]:
        name = tools[position][1].name
        relevance = sum(weight * math.log(1 + len(tools) / frequency[word]) for word, weight in hits[position].items())
        return name.lower() == query.strip().lower(), relevance, -len(name)

    return [
        tools[position] for position in sorted((i for i, found in enumerate(hits) if found), key=score, reverse=True)
    ]


def _index(tool: Tool) -> dict[str, int]:
    if tool not in _indexes:
        _indexes[tool] = {
            word: weight for part, weight in _WEIGHTS for word in _words(codec.text(tool.fields.get(part)))
        }
    return _indexes[tool]


def _words(text: str) -> set[str]:
    """Split names as well as prose, and drop endings so that "creating" finds "create"."""
    return {_ENDING.sub("", word.lower()) for word in set(_WORD.findall(text[:_MAX_TEXT]))}
