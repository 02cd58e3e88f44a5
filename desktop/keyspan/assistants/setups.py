"""How each assistant is set up now."""

from dataclasses import dataclass
from pathlib import Path

from keyspan.assistants.catalog import Assistant, known
from keyspan.assistants.config_file import ConfigFile
from keyspan.assistants.entries import Entry, entries_in, target_of
from keyspan.assistants.plans import dropped_from
from keyspan.assistants.remote import RemoteEntry
from keyspan.assistants.remote_entries import remotes_in
from keyspan.errors import Problem


@dataclass(frozen=True, kw_only=True)
class Setup:
    assistant: Assistant
    path: Path
    detected: bool
    entries: tuple[Entry, ...] = ()
    """Those that run Keyspan, in every project."""
    project_entries: tuple[Entry, ...] = ()
    """Those that run it in one project."""
    dropped: tuple[str, ...] = ()
    """Connections, or ALL, whose entries Keyspan wrote and the file has lost. `plan_repair` puts them back."""
    remotes: tuple[RemoteEntry, ...] = ()
    """Entries that could be imported."""
    problem: str = ""
    """Why its file cannot be read."""


def read_setups() -> list[Setup]:
    """One for every known assistant, detected or not."""
    return [read_setup(assistant) for assistant in known()]


def read_setup(assistant: Assistant) -> Setup:
    try:
        file = ConfigFile.read(assistant)
    except Problem as problem:
        return Setup(assistant=assistant, path=assistant.path, detected=assistant.detected, problem=str(problem))
    entries = entries_in(file)
    return Setup(
        assistant=assistant,
        path=file.path,
        detected=assistant.detected,
        entries=tuple(entry for entry in entries if not entry.slot.project),
        project_entries=tuple(entry for entry in entries if entry.slot.project),
        dropped=tuple(map(target_of, dropped_from(file).values())) if assistant.detected else (),
        remotes=tuple(remotes_in(file)),
    )
