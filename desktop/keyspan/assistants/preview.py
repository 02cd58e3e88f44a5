"""Shows an edit as a diff that is safe on a shared screen.

No pattern finds every secret, so this uses an allowlist: a word is shown only if it is known to be harmless.
"""

import difflib
import itertools
import operator
import re
from collections.abc import Iterator
from typing import Any

from keyspan.assistants.config_file import Changes, ConfigFile
from keyspan.assistants.entries import command_line, entries_in
from keyspan.system.home import home
from keyspan.system.programs import executable
from keyspan.text import one_line, visible

MASK = "•••"
_CONTEXT = 2
_LONG_LINE = 400
_WORD = re.compile(r"""[^\s"'{}\[\],.:=#\\/?&@*]+""")
_MASKS = re.compile(rf"{MASK}(?:[ ',.:=\\/?&@*#]*{MASK})+")
_HOST = re.compile(r"https?://(?:[^/]*@)?([\w.:-]+)(?:/|$)")
_FLAG = re.compile(r"-[a-z]|--[a-z]+(?:-[a-z]+)*")
_COMMON = frozenset({"true", "false", "null", "-", "http", "https", "api", "mcp", "sse", "mcp-remote"})


def preview(file: ConfigFile, changes: Changes) -> str:
    """Return the masked diff. Each line starts with `+`, `-`, a space, or `@@` for a position in the file."""
    safe = _COMMON.union(*(_WORD.findall(text) for text in _safe_texts(file, changes)))
    numbered = list(_numbered_lines(file.text))
    lines: list[str] = []
    for project in dict.fromkeys(entry_id.project for entry_id in changes):  # Singly: they can lie far apart.
        edited = file.edited({entry_id: entry for entry_id, entry in changes.items() if entry_id.project == project})
        lines += _diff(numbered, edited, safe, f", for {one_line(project)}" if project else "")
    return "\n".join(lines)


def _diff(numbered: list[tuple[int, str]], edited: str, safe: frozenset[str], where: str) -> list[str]:
    old, new = [piece for _, piece in numbered], [piece for _, piece in _numbered_lines(edited)]
    # difflib is slow on a large file, so it gets only the part that differs.
    head = max(_common_prefix(old, new) - _CONTEXT, 0)
    tail = max(_common_prefix(old[head:][::-1], new[head:][::-1]) - 2 * _CONTEXT, 0)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    lines = []
    for group in difflib.SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(_CONTEXT):
        lines.append(f"@@ line {numbered[head + group[0][1]][0] if numbered else 1}{where} @@")
        for kind, old_start, old_end, new_start, new_end in group:
            lines += [(" " if kind == "equal" else "-") + _masked(line, safe) for line in old[old_start:old_end]]
            if kind != "equal":
                lines += ["+" + _masked(line, safe) for line in new[new_start:new_end]]
    return lines


def _common_prefix(first: list[str], second: list[str]) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, first, second)))


def _numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its number. A very long line, as in minified JSON, is split after its commas."""
    for number, line in enumerate(text.splitlines(), 1):
        for piece in re.split("(?<=,)", line) if len(line) > _LONG_LINE else [line]:
            yield number, piece


def _masked(line: str, safe: frozenset[str]) -> str:
    return visible(_MASKS.sub(MASK, _WORD.sub(lambda word: word[0] if word[0] in safe else MASK, line)))


def _safe_texts(file: ConfigFile, changes: Changes) -> Iterator[str]:
    yield from (executable("keyspan-bridge"), home(), file.assistant.section, *(entry_id.name for entry_id in changes))
    yield file.assistant.caller_id
    yield from _structure([file.data, *changes.values()])
    for entry in entries_in(file):
        yield from (entry.command, entry.home, *(word for word in entry.arguments if "://" not in word))
    for new in changes.values():
        yield from (word for word in command_line(file.assistant, new) if "://" not in word)
    for server in [*file.servers.values(), *changes.values()]:
        yield from (program for program in command_line(file.assistant, server)[:1] if " " not in program)
        if isinstance(server, dict):
            yield from (str(value) for key, value in server.items() if key == "type" or isinstance(value, int))


def _structure(data: Any) -> Iterator[str]:
    """Yield the keys, command-line flags and host names in parsed data."""
    if isinstance(data, dict):
        yield from map(str, data)
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            yield from _structure(item)
    elif isinstance(data, str):
        if _FLAG.fullmatch(data):
            yield data
        elif host := _HOST.match(data):
            yield host[1]
