"""A change to an assistant's file, worked out and shown before it is made."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from keyspan.assistants.catalog import Assistant
from keyspan.assistants.config_file import Changes, ConfigFile, Slot, changed_meanwhile
from keyspan.assistants.entries import (
    ALL,
    bridge_arguments,
    bridge_entry,
    command_line,
    entries_in,
    entry_name,
    target_of,
)
from keyspan.assistants.ledger import changing_ledger, read_ledger
from keyspan.assistants.limits import limit_warnings
from keyspan.assistants.preview import preview
from keyspan.errors import Problem, unknown_connection
from keyspan.ipc.client import Client
from keyspan.ipc.requests import Status
from keyspan.text import one_line, suggestion


@dataclass(frozen=True, kw_only=True)
class Applied:
    backup: Path | None
    """None if there was no file, or nothing to change."""
    message: str
    """What was done and what to do next."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    assistant: Assistant
    path: Path
    preview: str
    """A diff, with every value masked that could be a secret. Empty if the file is already as wanted."""
    warnings: tuple[str, ...]
    _file: ConfigFile = field(repr=False)
    _wanted: Changes = field(repr=False)
    _removes_keys: bool

    def apply(self) -> Applied:
        """Make the change. What the assistant has meanwhile written elsewhere in the file is kept."""
        with changing_ledger() as ledger:
            file = ConfigFile.read(self.assistant)
            if file.path != self.path or any(file.servers.get(n) != self._file.servers.get(n) for n in self._wanted):
                raise changed_meanwhile(self.path)
            changes = _differences(file, self._wanted)
            backup = file.replace(file.edited(changes)) if changes else None
            installed = ledger.installed.setdefault(str(self.path), {})
            for (name, project), entry in self._wanted.items():
                if project:  # Projects come and go, so their entries are not missed.
                    continue
                if entry is None:
                    installed.pop(name, None)
                else:
                    installed[name] = tuple(command_line(self.assistant, entry)[1:])
        if not changes:
            return Applied(backup=None, message=f"{self.assistant.title} needs no change.")
        sentences = [f"Updated {self.path}."]
        if backup:
            sentences.append(f"The old file is kept as {backup}.")
        if self._removes_keys:
            sentences.append(
                "That backup still holds the keys in plain text, as may older ones. Delete them once all works."
            )
        sentences.append(self.assistant.next_step or f"Restart {self.assistant.title} if it is running.")
        return Applied(backup=backup, message="\n".join(sentences))


def plan(file: ConfigFile, wanted: Changes, warnings: Iterable[str] = (), *, removes_keys: bool = False) -> Plan:
    changes = _differences(file, wanted)
    return Plan(
        assistant=file.assistant,
        path=file.path,
        preview=preview(file, changes),
        warnings=tuple(warnings),
        _file=file,
        _wanted=wanted,
        _removes_keys=removes_keys,
    )


def plan_install(hub: Client, assistant: Assistant, targets: Sequence[str], *, space: str | None = None) -> Plan:
    """Give the assistant these connections, or ALL. Another server's entry is never overwritten.

    A pinned entry never gets an unpinned one beside it, through which the assistant could reach another space.
    """
    status = hub.ask(Status())
    if status.problem:
        raise Problem(status.problem)
    names = [connection.name for connection in status.connections]
    file = ConfigFile.read(assistant)
    entries = [entry for entry in entries_in(file) if not entry.slot.project]
    present = {entry.arguments: entry.slot.name for entry in entries}
    warnings = [] if assistant.detected else [f"{assistant.title} does not seem to be installed."]
    warnings += [
        f"The entry '{entry.slot}' is switched off. Turn it on in {assistant.title}."
        for entry in entries
        if entry.switched_off and entry.target in targets
    ]
    wanted = {}
    served = {entry.slot.name: entry.target for entry in entries}
    taken = {slot.name for slot in file.servers if not slot.project}
    for target in dict.fromkeys(targets):
        if target != ALL and target not in names:
            raise unknown_connection(target, names)
        arguments = bridge_arguments(target, space)
        if not space and arguments not in present and (pinned := [key for key in present if target_of(key) == target]):
            arguments = pinned[0]
            warnings.append(f"'{one_line(present[arguments])}' stays pinned to its space. To undo that, uninstall it.")
        old = present.get(arguments) or present.get(bridge_arguments(target))
        name = old or entry_name(assistant, target, {*taken, *served})
        if not old and (usual := entry_name(assistant, target)) != name:
            warnings.append(f"{assistant.title} already has an entry called '{usual}', so this one is '{name}'.")
        wanted[Slot(name)] = bridge_entry(assistant, name, arguments, file.servers.get(Slot(name)))
        served[name] = target
    ours = {entry.slot for entry in entries_in(file)}
    warnings += [
        f"{one_line(slot.project)} has an entry called '{slot.name}' of its own, which {assistant.title} uses there."
        for slot in file.servers
        if slot.project and slot not in ours and Slot(slot.name) in wanted
    ]
    return plan(file, wanted, warnings + limit_warnings(hub, assistant, served, status.connections))


def plan_uninstall(assistant: Assistant, targets: Sequence[str] = ()) -> Plan:
    """Take out the entries for these connections or ALL; by default, every one of Keyspan's."""
    file = ConfigFile.read(assistant)
    served = {slot: target_of(arguments) for slot, arguments in dropped_from(file).items()}
    served |= {entry.slot: entry.target for entry in entries_in(file)}
    known = {*(slot.name for slot in served), *served.values()}
    warnings = [
        f"{assistant.title} has no Keyspan entry for '{one_line(target)}'.{suggestion(target, known)}"
        for target in targets
        if target not in known
    ]
    doomed = [slot for slot, target in served.items() if not targets or target in targets or slot.name in targets]
    return plan(file, dict.fromkeys(doomed), warnings)


def dropped_from(file: ConfigFile) -> dict[Slot, tuple[str, ...]]:
    """The entries that Keyspan wrote and the file has lost, with their arguments. A renamed one is not lost."""
    present = {entry.arguments for entry in entries_in(file) if not entry.slot.project}
    installed = {Slot(name): words for name, words in read_ledger().installed.get(str(file.path), {}).items()}
    return {slot: words for slot, words in installed.items() if slot not in file.servers and words not in present}


def _differences(file: ConfigFile, wanted: Changes) -> Changes:
    return {slot: entry for slot, entry in wanted.items() if file.servers.get(slot) != entry}
