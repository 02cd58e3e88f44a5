"""Reads, edits and backs up an assistant's config file."""

import codecs
import itertools
import os
import re
import stat
import time
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from keyspan.assistants.catalog import Assistant
from keyspan.assistants.formats import Format, ParseError
from keyspan.assistants.formats.json_text import Json
from keyspan.assistants.formats.toml_text import Toml
from keyspan.assistants.formats.yaml_text import Yaml
from keyspan.errors import Problem
from keyspan.system.files import replace_file
from keyspan.text import one_line

FORMATS: dict[str, Format] = {
    "json": Json(comments=False),
    "jsonc": Json(comments=True),
    "toml": Toml(),
    "yaml": Yaml(),
}
_BACKUPS_KEPT = 5


class EntryId(NamedTuple):
    """Identifies an entry within its file."""

    name: str
    project: str = ""
    """Empty if the entry applies in every project."""

    def __str__(self) -> str:
        return one_line(f"{self.name} ({self.project})" if self.project else self.name)


Changes = Mapping[EntryId, dict[str, Any] | None]
"""What some entries should become. None removes one."""

_LOOKALIKES = re.compile("[\u00a0\u200b\u2018\u2019\u201c\u201d]")
_BY_HAND = "`keyspan snippet` prints an entry to add by hand."


@dataclass(frozen=True, repr=False)
class ConfigFile:
    """An assistant's config file, as it was when read."""

    assistant: Assistant
    path: Path
    content: bytes | None
    """None if there is no file."""
    text: str
    data: dict[str, Any]

    @classmethod
    def read(cls, assistant: Assistant) -> Self:
        """Read and parse the assistant's file. A missing file counts as empty."""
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
        except ParseError as error:
            raise Problem(
                f"{path} has a mistake on line {error.line}: {error}.{_lookalike_hint(content, error.line)}",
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
    def servers(self) -> dict[EntryId, Any]:
        """Every server's entry, including those of single projects."""
        projects = as_dict(self.data.get(self.assistant.projects))
        return {
            EntryId(str(name), project): _flatten(entry, self.assistant.entry.nested)
            for project, container in [("", self.data), *projects.items()]
            for name, entry in as_dict(as_dict(container).get(self.assistant.section)).items()
        }

    def edited(self, changes: Changes) -> str:
        """Return the text with these changes, having parsed it again to check that nothing else changed."""
        syntax, section = FORMATS[self.assistant.format], self.assistant.section
        text, expected = self.text, {section: {}, **self.data}
        with suppress(ParseError):
            for (name, project), entry in changes.items():
                inside = (self.assistant.projects, project) if project else ()
                editor = replace(syntax, inside=inside) if isinstance(syntax, Json) else syntax
                text = editor.remove(text, section, name) if entry is None else editor.put(text, section, name, entry)
                expected = _with(expected, [*inside, section, name], entry)
            if not changes or {section: {}, **syntax.parse(text)} == expected:
                return text
        raise Problem(
            f"Keyspan cannot edit {self.path} without changing something else in it.",
            f"It left the file alone. {_BY_HAND}",
        )

    def replace(self, text: str) -> Path | None:
        """Back the file up and write `text` to it. Return the backup's path, if there was a file."""
        bom = codecs.BOM_UTF8 if (self.content or b"").startswith(codecs.BOM_UTF8) else b""
        try:
            if self.content is not None and not self.path.stat().st_mode & stat.S_IWUSR:
                raise Problem(f"{self.path} is read-only.", f"Make it writable and try again. {_BY_HAND}")
            self.path.parent.mkdir(parents=True, exist_ok=True)
            backup = None if self.content is None else _back_up(self.path, self.content)
            if (self.path.read_bytes() if self.path.exists() else None) != self.content:
                raise changed_meanwhile(self.path)
            replace_file(self.path, bom + text.encode())
        except OSError as error:
            raise Problem(f"Cannot write {self.path}: {error.strerror}.", f"It is as it was. {_BY_HAND}") from None
        if backup:
            _prune_backups(self.path, backup)
        return backup


def changed_meanwhile(path: Path) -> Problem:
    """Return the failure for a file that changed after Keyspan read it."""
    return Problem(f"Another program has just changed {path}.", "Keyspan left it alone. Try again.")


def as_dict(value: Any) -> dict[str, Any]:
    """Return `value` if it is a dict, else an empty one: a user's file may hold anything anywhere."""
    return value if isinstance(value, dict) else {}


def _flatten(entry: Any, nested: str) -> Any:
    inner = as_dict(as_dict(entry).get(nested))
    return {key: value for key, value in entry.items() if key != nested} | inner if inner else entry


def _with(data: Any, keys: Sequence[str], entry: Any) -> dict[str, Any]:
    """Return a copy of `data` that has `entry` under these keys, or nothing there if it is None."""
    changed = as_dict(data) | {keys[0]: _with(as_dict(data).get(keys[0]), keys[1:], entry) if keys[1:] else entry}
    return {key: value for key, value in changed.items() if key != keys[0] or value is not None}


def _lookalike_hint(content: bytes, line: int) -> str:
    """Name any character on the line that only looks like a quote or a space."""
    found = _LOOKALIKES.search(b"".join(content.split(b"\n")[line - 1 : line]).decode(errors="replace"))
    return f" That line holds a {unicodedata.name(found[0]).lower()}, as pasted text often does." if found else ""


def _decode(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ParseError(content.count(b"\n", 0, error.start) + 1, "it is not saved as UTF-8") from None


def _back_up(path: Path, content: bytes) -> Path:
    stem = f"{path}.keyspan-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (f"{stem}{f'-{number}' if number else ''}.bak" for number in itertools.count())
    backup = Path(next(name for name in names if not os.path.lexists(name)))
    replace_file(backup, content)
    return backup


def _prune_backups(path: Path, newest: Path) -> None:
    """Delete all but the newest few and the first, which is the file before Keyspan ever changed it."""
    pattern = re.compile(rf"{re.escape(path.name)}\.keyspan-\d{{8}}-\d{{6}}(-\d+)?\.bak")
    with suppress(OSError):  # The edit has succeeded, and a backup too many harms nothing.
        older = [each for each in path.parent.iterdir() if pattern.fullmatch(each.name) and each != newest]
        older.sort(key=lambda each: (each.lstat().st_mtime_ns, each.stem))
        for backup in older[1 : 1 - _BACKUPS_KEPT]:
            backup.unlink()
