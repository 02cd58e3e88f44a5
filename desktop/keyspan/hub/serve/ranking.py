"""Ranks tools against a few words."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from keyspan.mcp import codec
from keyspan.mcp.tools import Tool

_WORD = re.compile(r"[A-Z]{2,}s\b|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]")
_PLURAL = re.compile(r"(?<=..[^s])s$")
_ENDING = re.compile(r"(?<=...)(?:ing|ied|ie|ed|e|y)$")
_MAX_TEXT = 2000
_FILLER = "a an the of to in on for from with by and or my me i am our is are it its that this what which all please"
_SYNONYMS = (
    "create add new make",
    "delete remove purge erase",
    "update edit modify change set rename",
    "list show browse query",
    "get read fetch show view",
    "search find lookup",
    "record row",
    "doc document",
    "who whoami user account",
)
"""Servers and models name these differently. A product's own words are left to its descriptions."""

_NAME, _TITLE, _INTEGRATION, _DESCRIPTION = 4.0, 3.0, 3.0, 1.0
_LIKENESS = 0.6
_BRIEF_WORDS = 30
"""A longer description mentions more in passing, so each of its words counts for less."""


class _Index(NamedTuple):
    weights: dict[str, float]
    name: frozenset[str]


_indexes: WeakKeyDictionary[Tool, _Index] = WeakKeyDictionary()


def rank(query: str, tools: Sequence[tuple[str, Tool]]) -> list[tuple[str, Tool]]:
    """Return the tools that match a query, best first. Each comes with its integration's name."""
    meanings = {word: _meanings(word) for word in _words(query)}
    sought = {meaning for each in meanings.values() for meaning in each}
    named = {name: dict.fromkeys(sought & _words(name), _INTEGRATION) for name in {name for name, _ in tools}}
    indexes = [_index(tool) for _, tool in tools]
    hits = [
        _hits(meanings, index.weights | named[name]) if named[name] or not sought.isdisjoint(index.weights) else {}
        for (name, _), index in zip(tools, indexes, strict=True)
    ]
    frequency = Counter(word for found in hits for word in found)
    rarity = {word: math.log(2 + len(tools) / count) for word, count in frequency.items()}
    typed = query.casefold()

    def score(position: int) -> tuple[bool, float]:
        """A tool gains for each word that it has, and loses for each word of its name that was not asked for."""
        found, name = hits[position], indexes[position].name
        relevance = sum(weight * rarity[word] for word, weight in found.items()) * len(found)
        return tools[position][1].name.casefold() == typed, relevance / (4 + len(name - sought))

    matching = (position for position, (_, tool) in enumerate(tools) if hits[position] or tool.name.casefold() == typed)
    return [tools[position] for position in sorted(matching, key=score, reverse=True)]


def _hits(meanings: dict[str, dict[str, float]], weights: dict[str, float]) -> dict[str, float]:
    return {
        word: best
        for word, alike in meanings.items()
        if (best := max(weights.get(meaning, 0) * likeness for meaning, likeness in alike.items()))
    }


def _meanings(word: str) -> dict[str, float]:
    alike = [other for group in map(_words, _SYNONYMS) if word in group for other in group]
    return dict.fromkeys(alike, _LIKENESS) | {word: 1}


def _index(tool: Tool) -> _Index:
    if not (index := _indexes.get(tool)):
        name = _words(tool.name)
        title = codec.text(tool.fields.get("title")) or str(tool.annotations.get("title", ""))
        prose = _words(codec.text(tool.fields.get("description")))
        weights = dict.fromkeys(prose, _DESCRIPTION * _BRIEF_WORDS / max(len(prose), _BRIEF_WORDS))
        weights |= dict.fromkeys(_words(title), _TITLE) | dict.fromkeys(name, _NAME)
        index = _indexes[tool] = _Index(weights, name)
    return index


def _words(text: str) -> frozenset[str]:
    """Return the stems of a text, splitting names as well as prose."""
    return frozenset(filter(None, map(_stem, _WORD.findall(text[:_MAX_TEXT]))))


@lru_cache(20_000)
def _stem(word: str) -> str:
    """Drop endings, so that "creating" finds "create". Filler has no stem."""
    word = word.lower()
    return "" if word in _FILLER.split() else _ENDING.sub("", _PLURAL.sub("", word))
