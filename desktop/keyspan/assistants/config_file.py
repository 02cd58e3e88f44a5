"""An assistant's config file, as it was when read."""

import codecs
import re
import stat
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from keyspan.assistants.backups import back_up, prune
from keyspan.assistants.catalog import Assistant
from keyspan.assistants.formats import FORMATS, Json, Malformed
from keyspan.errors import Problem
from keyspan.system.files import replace_file
from keyspan.text import one_line


class Slot(NamedTuple):
    """Where an entry is in its file."""

    name: str
    project: str = ""
    """Empty if the entry holds in every project."""

    def __str__(self) -> str:
        return one_line(f"{self.name} ({self.project})" if self.project else self.name)


Changes = Mapping[Slot, dict[str, Any] | None]
"""None removes an entry."""

_LOOKALIKES = re.compile("[\u00a0\u200b\u2018\u2019\u201c\u201d]")
_BY_HAND = "`keyspan snippet` prints an entry to add by hand."


@dataclass(frozen=True, repr=False)
class ConfigFile:
    assistant: Assistant
    path: Path
    content: bytes | None
    """None if there is no file."""
    text: str
    data: dict[str, Any]

    @classmethod
    def read(cls, assistant: Assistant) -> Self:
        path = assistant.path
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            return cls(assistant, path, None, "", {})
        except OSError as error:
            raise Problem(f"Cannot read {path}: {error.strerror}.", "Check the file and its permissions.") from None
        try:
            text = _decode(content)
            data = FORMATS[assistant.format].parse(text)
        except Malformed as error:
            raise Problem(
                f"{path} has a mistake on line {error.line}: {error}.{_pasted(content, error.line)}",
                "Keyspan left the file alone. Correct it and try again.",
            ) from None
        except (ValueError, RecursionError):  # Such as a date that does not exist.
            raise Problem(f"{path} holds a value that cannot be read.", f"Keyspan left it alone. {_BY_HAND}") from None
        data = {} if data is None else data
        if not isinstance(data, dict) or not isinstance(data.get(assistant.section), dict | None):
            raise Problem(
                f"{path} does not hold its servers by name under '{assistant.section}'.",
                f"Keyspan left the file alone. {_BY_HAND}",
            )
        return cls(assistant, path, content, text, data)

    @cached_property
    def servers(self) -> dict[Slot, Any]:
        projects = table(self.data.get(self.assistant.projects))
        return {
            Slot(str(name), project): _flat(entry, self.assistant.entry.nested)
            for project, holder in [("", self.data), *projects.items()]
            for name, entry in table(table(holder).get(self.assistant.section)).items()
        }

    def edited(self, changes: Changes) -> str:
        """Return the text with these changes, having checked that it means nothing else new."""
        syntax, section = FORMATS[self.assistant.format], self.assistant.section
        text, expected = self.text, {section: {}, **self.data}
        try:
            for (name, project), entry in changes.items():
                inside = (self.assistant.projects, project) if project else ()
                editor = replace(syntax, inside=inside) if isinstance(syntax, Json) else syntax
                text = editor.drop(text, section, name) if entry is None else editor.put(text, section, name, entry)
                expected = _with(expected, [*inside, section, name], entry)
            if not changes or {section: {}, **syntax.parse(text)} == expected:
                return text
        except Malformed:
            pass
        raise Problem(
            f"Keyspan cannot edit {self.path} without changing something else in it.",
            f"It left the file alone. {_BY_HAND}",
        )

    def replace(self, text: str) -> Path | None:
        """Write `text`, and return where the old file is kept."""
        mark = codecs.BOM_UTF8 if (self.content or b"").startswith(codecs.BOM_UTF8) else b""
        try:
            if self.content is not None and not self.path.stat().st_mode & stat.S_IWUSR:
                raise Problem(f"{self.path} is read-only.", f"Make it writable and try again. {_BY_HAND}")
            self.path.parent.mkdir(parents=True, exist_ok=True)
            backup = None if self.content is None else back_up(self.path, self.content)
            if (self.path.read_bytes() if self.path.exists() else None) != self.content:
                raise changed_meanwhile(self.path)
            replace_file(self.path, mark + text.encode())
        except OSError as error:
            raise Problem(f"Cannot write {self.path}: {error.strerror}.", f"It is as it was. {_BY_HAND}") from None
        if backup:
            prune(self.path, backup)
        return backup


def changed_meanwhile(path: Path) -> Problem:
    return Problem(f"Another program has just changed {path}.", "Keyspan left it alone. Try again.")


def table(value: Any) -> dict[str, Any]:
    """Where a table belongs, a file may hold anything."""
    return value if isinstance(value, dict) else {}


def _flat(entry: Any, nested: str) -> Any:
    inner = table(table(entry).get(nested))
    return {key: value for key, value in entry.items() if key != nested} | inner if inner else entry


def _with(data: Any, keys: Sequence[str], entry: Any) -> dict[str, Any]:
    """A copy that has `entry` under these keys, or nothing there if it is None."""
    changed = table(data) | {keys[0]: _with(table(data).get(keys[0]), keys[1:], entry) if keys[1:] else entry}
    return {key: value for key, value in changed.items() if key != keys[0] or value is not None}


def _pasted(content: bytes, line: int) -> str:
    """Text from a web page can look right and not be."""
    found = _LOOKALIKES.search(b"".join(content.split(b"\n")[line - 1 : line]).decode(errors="replace"))
    return f" That line holds a {unicodedata.name(found[0]).lower()}, as pasted text often does." if found else ""


def _decode(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Malformed(content.count(b"\n", 0, error.start) + 1, "it is not saved as UTF-8") from None
