"""Plans changes to an assistant's file, so that they can be shown before they are made."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from keyspan.assistants.catalog import Assistant
from keyspan.assistants.config_file import Changes, ConfigFile, EntryId, changed_meanwhile
from keyspan.assistants.entries import (
    ALL,
    bridge_arguments,
    bridge_entry,
    command_line,
    dropped_from,
    entries_in,
    entry_name,
    target_of,
    without_caller,
)
from keyspan.assistants.install_record import editing_record
from keyspan.assistants.preview import preview
from keyspan.errors import Problem, unknown_connection
from keyspan.ipc.client import Client
from keyspan.ipc.requests import ListTools, Status
from keyspan.ipc.views import ConnectionView
from keyspan.model import Rule
from keyspan.text import one_line, suggestion

_KEYS_IN_BACKUP = "That backup still holds the keys in plain text, as may older ones. Delete them once all works."


@dataclass(frozen=True, kw_only=True)
class Applied:
    """The result of applying a plan."""

    backup: Path | None
    """None if there was no file, or nothing to change."""
    message: str
    """What was done and what to do next."""


class Plan:
    """A change to one assistant's file that has been worked out and not yet made."""

    def __init__(
        self, file: ConfigFile, wanted: Changes, warnings: Iterable[str] = (), *, removes_keys: bool = False
    ) -> None:
        self.assistant, self.path, self.warnings = file.assistant, file.path, tuple(warnings)
        self.preview = preview(file, _differences(file, wanted))
        """A diff, with every value masked that could be a secret. Empty if the file is already as wanted."""
        self._file, self._wanted, self._removes_keys = file, wanted, removes_keys

    def apply(self) -> Applied:
        """Make the change. What the assistant has meanwhile written elsewhere in the file is kept."""
        with editing_record() as record:
            file = ConfigFile.read(self.assistant)
            if file.path != self.path or any(file.servers.get(n) != self._file.servers.get(n) for n in self._wanted):
                raise changed_meanwhile(self.path)
            changes = _differences(file, self._wanted)
            backup = file.replace(file.edited(changes)) if changes else None
            installed = record.installed.setdefault(str(self.path), {})
            for (name, project), entry in self._wanted.items():
                if project:  # Projects come and go, so their entries are not recorded.
                    continue
                if entry is None:
                    installed.pop(name, None)
                else:
                    installed[name] = without_caller(command_line(self.assistant, entry)[1:])
        if not changes:
            return Applied(backup=None, message=f"{self.assistant.title} needs no change.")
        sentences = [f"Updated {self.path}."]
        if backup:
            sentences.append(f"The old file is kept as {backup}.")
        if self._removes_keys:
            sentences.append(_KEYS_IN_BACKUP)
        sentences.append(self.assistant.next_step or f"Restart {self.assistant.title} if it is running.")
        return Applied(backup=backup, message="\n".join(sentences))


def plan_install(hub: Client, assistant: Assistant, targets: Sequence[str], *, space: str | None = None) -> Plan:
    """Plan an entry for each of these connections, or ALL. Another server's entry is never overwritten.

    A pinned entry never gets an unpinned one beside it, through which the assistant could reach another space.
    """
    connections = hub.ask(Status()).checked().connections
    names = [connection.name for connection in connections]
    file = ConfigFile.read(assistant)
    entries = [entry for entry in entries_in(file) if not entry.id.project]
    present = {entry.arguments: entry.id.name for entry in entries}
    warnings = [] if assistant.detected else [f"{assistant.title} does not seem to be installed."]
    warnings += [
        f"The entry '{entry.id}' is switched off. Turn it on in {assistant.title}."
        for entry in entries
        if entry.switched_off and entry.target in targets
    ]
    wanted = {}
    served = {entry.id.name: entry.target for entry in entries}
    taken = {entry_id.name for entry_id in file.servers if not entry_id.project}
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
        wanted[EntryId(name)] = bridge_entry(assistant, name, arguments, file.servers.get(EntryId(name)))
        served[name] = target
    ours = {entry.id for entry in entries_in(file)}
    warnings += [
        f"{one_line(project)} has an entry called '{name}' of its own, which {assistant.title} uses there."
        for name, project in file.servers
        if project and EntryId(name, project) not in ours and EntryId(name) in wanted
    ]
    return Plan(file, wanted, warnings + limit_warnings(hub, assistant, served, connections))


def plan_uninstall(assistant: Assistant, targets: Sequence[str] = ()) -> Plan:
    """Plan the removal of the entries for these connections or ALL; by default, of all Keyspan's entries."""
    file = ConfigFile.read(assistant)
    served = {entry_id: target_of(arguments) for entry_id, arguments in dropped_from(file).items()}
    served |= {entry.id: entry.target for entry in entries_in(file)}
    known = {*(entry_id.name for entry_id in served), *served.values()}
    warnings = [
        f"{assistant.title} has no Keyspan entry for '{one_line(target)}'.{suggestion(target, known)}"
        for target in targets
        if target not in known
    ]
    removed = [entry_id for entry_id in served if not targets or {served[entry_id], entry_id.name} & set(targets)]
    return Plan(file, dict.fromkeys(removed), warnings)


def limit_warnings(
    hub: Client, assistant: Assistant, served: Mapping[str, str], connections: Sequence[ConnectionView]
) -> list[str]:
    """Warn of tools that the assistant will silently ignore. `served` maps its entries' names to connections."""
    if not assistant.name_limit and not assistant.tool_limit:
        return []
    signed_in = {found.name for found in connections if found.is_connected}
    listings = {entry: hub.submit(ListTools(name)) for entry, name in served.items() if name in signed_in}
    offered: list[tuple[str, str]] = []
    for entry, listing in listings.items():
        with suppress(Problem):  # The doctor reports a server that cannot be listed.
            offered += [(entry, tool.name) for tool in listing.result() if tool.rule != Rule.DENY]
    warnings = []
    limit = assistant.name_limit
    if too_long := [(entry, tool) for entry, tool in offered if limit and len(entry) + len(tool) >= limit]:
        entry, tool = too_long[0]
        warnings.append(
            f"{assistant.title} skips a tool whose name and entry name together reach {limit} characters. "
            f"That affects {len(too_long)}, such as '{one_line(tool)}' in '{one_line(entry)}'."
        )
    if (most := assistant.tool_limit) and len(offered) > most:
        warnings.append(f"{assistant.title} uses at most {most} tools, and these connections offer {len(offered)}.")
    return [f"{warning} The one entry for all connections has no such limit." for warning in warnings]


def _differences(file: ConfigFile, wanted: Changes) -> Changes:
    return {entry_id: entry for entry_id, entry in wanted.items() if file.servers.get(entry_id) != entry}
