"""Guesses which unlabelled tools only read. A guess is a proposal for the user's review, and never runs anything.

A missed read costs one prompt, and a proposed write may be confirmed unread. So any sign of a write decides.
"""

import re
from collections.abc import Iterator

from keyspan.mcp.tools import Tool, properties, schema_parts


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_READ_VERBS = _set(
    "get list read search find fetch query describe show view lookup look retrieve return count inspect preview "
    "compare diff grep browse explain summarize summarise whoami"
)
# What a tool returns. Such a word counts only at the end of a name.
_READ_NOUNS = _set("info details status stats statistics history summary overview tree logs schema help screenshot")
# These mean a change wherever they are in a name.
_WRITE_VERBS = _set(
    "create add insert append upsert write put save edit modify replace rename move delete remove destroy purge "
    "erase wipe clear truncate reset revoke enable disable toggle send submit publish approve reject dismiss cancel "
    "execute exec eval evaluate invoke apply install uninstall restart kill terminate restore revert assign unassign "
    "subscribe unsubscribe generate regenerate rotate manage mutate set update upload mark pop dequeue consume "
    "acknowledge ack prune flush renew refresh reserve acquire allocate activate deactivate configure"
)
# These are also things, as in `get_commit`, so they mean a change only where a verb would stand.
_WRITE_VERBS_OR_NOUNS = _set(
    "run start stop pause resume open close merge commit push pull post patch deploy release build trigger change "
    "drop archive copy fork clone import export sync transfer pay buy sell order book charge refund schedule share "
    "grant invite lock unlock star pin follow comment reply request propose store record register login logout sign "
    "call click press type fill select switch navigate install download convert claim resolve complete confirm make "
    "new increment link attach detach checkout launch"
)
_WRITES = _WRITE_VERBS | _WRITE_VERBS_OR_NOUNS
_CONJUNCTIONS = _set("and or then")
# A parameter that takes a program can do anything, and only a change needs a safeguard.
_WRITE_PARAMETERS = _set("sql statement command cmd script mutation confirm force overwrite dryrun idempotencykey")
_OPERATION_PARAMETERS = _set("action operation op method mode")
_QUERY_LANGUAGE = re.compile(r"\b(sql|graphql|cypher|sparql)\b", re.IGNORECASE)
_HTTP_METHOD = re.compile(r"\b(GET|POST|PUT|PATCH|DELETE) /")
_CLAUSE_BREAK = re.compile(r"[,;]|\b(?:and|or|then|also|optionally)\b", re.IGNORECASE)
_SENTENCE_BREAK = re.compile(r"[.!?]\s|\n")
_INTRODUCTION = re.compile(r"^\W*(?:use )?(?:this|the|a) tool (?:to|will|can)?", re.IGNORECASE)
_LONGEST_TEXT = 4000


def looks_like_a_read(tool: Tool) -> bool:
    """Whether the tool's name, title, description and parameters suggest that it changes nothing."""
    name, description = _words(tool.name[:_LONGEST_TEXT]), _text(tool.field("description"))
    summary = _SENTENCE_BREAK.split(_INTRODUCTION.sub("", description))[0]
    methods = set(_HTTP_METHOD.findall(description))
    if methods - {"GET"} or _WRITE_VERBS.intersection(name) or _takes_a_write(tool, summary):
        return False
    if methods:  # Generated from an API, whose descriptions often start with a noun.
        return not _WRITE_VERBS & _opening_verbs(summary)
    if _names_a_write(name) or any(map(_describes_a_write, (_text(tool.field("title")), summary))):
        return False
    verbs = _opening_verbs(summary)
    if verbs.intersection(name[:1]):  # Both start with one verb, so the `list` of `shuffle_list` is a noun.
        return name[0] in _READ_VERBS
    return bool(_READ_VERBS & {*name, *verbs} or _READ_NOUNS.intersection(name[-1:]))


def _names_a_write(words: list[str]) -> bool:
    """Whether a name has a verb that changes something, as `get_or_create` has and `get_commit` has not."""
    has_read_verb = bool(_READ_VERBS.intersection(words))
    for before, word in zip(["", *words], words, strict=False):
        may_be_a_verb = before in _CONJUNCTIONS or not has_read_verb
        if word in (_WRITES if may_be_a_verb else _WRITE_VERBS):
            return True
    return False


def _describes_a_write(sentence: str) -> bool:
    """Whether a sentence, or a later clause of it, starts with a verb that changes something."""
    first, *others = _CLAUSE_BREAK.split(sentence)
    # Later clauses are often the items of a list: "List branches, commits and releases".
    return bool(_WRITES & _opening_verbs(first)) or any(
        _WRITE_VERBS & _opening_verbs(clause) or (_WRITES & _opening_verbs(clause) and _has_an_object(clause))
        for clause in others
    )


def _has_an_object(clause: str) -> bool:
    return not _set("a an the it them its their all").isdisjoint(_words(clause)[1:2])


def _takes_a_write(tool: Tool, summary: str) -> bool:
    """Whether a parameter takes a program, safeguards a change, or chooses among operations that include one."""
    for name, schema in _parameters(tool):
        if name in _WRITE_PARAMETERS:
            return True
        if name == "query" and _QUERY_LANGUAGE.search(f"{tool.name.replace('_', ' ')} {summary} {schema}"):
            return True
        if name in _OPERATION_PARAMETERS and any(_names_a_write(_words(choice)) for choice in _choices(schema)):
            return True
    return False


def _parameters(tool: Tool) -> Iterator[tuple[str, object]]:
    for part in schema_parts(tool.field("inputSchema")):
        for name, schema in properties(part).items():
            yield "".join(_words(name)), schema


def _choices(schema: object) -> Iterator[str]:
    for part in schema_parts(schema):
        listed = part.get("enum")
        yield from map(_text, listed if isinstance(listed, list) else [part.get("const")])


def _opening_verbs(clause: str) -> set[str]:
    """Return each verb of which the clause's first word, after any adverb, could be a form."""
    word = next((word for word in _words(clause) if not word.endswith("ly") or word in _WRITES), "")
    return {word, re.sub("ies$", "y", word), *(word.removesuffix(ending) for ending in ("s", "es", "d", "ed"))}


def _words(text: str) -> list[str]:
    """Split snake_case, kebab-case, camelCase or prose into lower-case words."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)]


def _text(value: object) -> str:
    return value[:_LONGEST_TEXT].strip() if isinstance(value, str) else ""
