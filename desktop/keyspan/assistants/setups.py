"""Reads how each assistant is set up now."""

from dataclasses import dataclass
from pathlib import Path

from keyspan.assistants.catalog import Assistant, known
from keyspan.assistants.config_file import ConfigFile
from keyspan.assistants.entries import ALL, Entry, dropped_from, entries_in, target_of
from keyspan.assistants.importing import remotes_in
from keyspan.assistants.remote_entry import RemoteEntry
from keyspan.errors import Problem


@dataclass(frozen=True, kw_only=True)
class Setup:
    """One assistant, and what its config file holds."""

    assistant: Assistant
    path: Path
    detected: bool
    entries: tuple[Entry, ...] = ()
    """The entries that run the bridge, in every project."""
    project_entries: tuple[Entry, ...] = ()
    """Those that run it in one project."""
    dropped: tuple[str, ...] = ()
    """Connections, or ALL, whose entries Keyspan wrote and the file has lost. `plan_repair` puts them back."""
    remotes: tuple[RemoteEntry, ...] = ()
    """Entries that could be imported."""
    problem: str = ""
    """Why its file cannot be read."""

    def serves(self, connection: str) -> bool:
        """Whether an entry gives the assistant this connection in every project."""
        return any(entry.target in (connection, ALL) for entry in self.entries)


def read_setups() -> list[Setup]:
    """Return the set-up of every known assistant, installed or not."""
    return [read_setup(assistant) for assistant in known()]


def read_setup(assistant: Assistant) -> Setup:
    """Return one assistant's set-up. A file that cannot be read is reported in `problem`."""
    try:
        file = ConfigFile.read(assistant)
    except Problem as problem:
        return Setup(assistant=assistant, path=assistant.path, detected=assistant.detected, problem=str(problem))
    entries = entries_in(file)
    return Setup(
        assistant=assistant,
        path=file.path,
        detected=assistant.detected,
        entries=tuple(entry for entry in entries if not entry.id.project),
        project_entries=tuple(entry for entry in entries if entry.id.project),
        dropped=tuple(map(target_of, dropped_from(file).values())) if assistant.detected else (),
        remotes=tuple(remotes_in(file)),
    )
