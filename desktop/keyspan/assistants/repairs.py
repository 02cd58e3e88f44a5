"""What is wrong with Keyspan's entries in an assistant's file, and the change that puts it right."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from keyspan.assistants.catalog import Assistant
from keyspan.assistants.config_file import Changes, ConfigFile, Slot
from keyspan.assistants.entries import ALL, Entry, bridge_entry, entries_in, is_this_home, target_of
from keyspan.assistants.plans import Plan, dropped_from, plan
from keyspan.ipc.client import Client
from keyspan.ipc.requests import Status
from keyspan.ipc.views import Snapshot
from keyspan.text import one_line


@dataclass(frozen=True)
class Finding:
    slot: Slot
    target: str
    fault: str
    """Empty if all is well."""
    repaired: dict[str, Any] | None = field(repr=False)
    """What the entry should be. None if it should go."""
    switched_off: bool = False


def findings(file: ConfigFile, status: Snapshot | None) -> Iterator[Finding]:
    """`status` is None if there is no hub to ask."""
    for entry in entries_in(file):
        if _may_exist(entry.target, status):
            repaired = bridge_entry(file.assistant, entry.slot.name, entry.arguments, file.servers[entry.slot])
            yield Finding(entry.slot, entry.target, _fault(entry), repaired, entry.switched_off)
        else:
            yield Finding(entry.slot, entry.target, f"There is no connection named '{one_line(entry.target)}'.", None)
    for slot, arguments in dropped_from(file).items():
        if _may_exist(target := target_of(arguments), status):
            fault = f"It is gone from {file.path}; {file.assistant.title} may have rewritten the file."
            yield Finding(slot, target, fault, bridge_entry(file.assistant, slot.name, arguments))


def plan_repair(hub: Client, assistant: Assistant) -> Plan:
    """Put back lost entries, correct broken ones, and take out those whose connection is gone."""
    file, status = ConfigFile.read(assistant), hub.ask(Status())
    return plan(file, repairs(file, status, findings(file, status)))


def repairs(file: ConfigFile, status: Snapshot | None, found: Iterable[Finding]) -> Changes:
    """A lost entry whose connection has gone too is no fault, and is forgotten."""
    moot = [slot for slot, arguments in dropped_from(file).items() if not _may_exist(target_of(arguments), status)]
    return dict.fromkeys(moot) | {finding.slot: finding.repaired for finding in found if finding.fault}


def _may_exist(target: str, status: Snapshot | None) -> bool:
    if status is None or status.problem:  # While config.toml has a mistake, the list is not to be trusted.
        return True
    return target == ALL or "://" in target or any(found.name == target for found in status.connections)


def _fault(entry: Entry) -> str:
    if not os.path.isabs(entry.command):
        return "Its command is not a full path, and assistants do not search your shell's PATH."
    if not (os.path.isfile(entry.command) and os.access(entry.command, os.X_OK)):
        return f"It runs {one_line(entry.command)}, which is no longer there."
    if not is_this_home(entry.home):
        return f"It looks for Keyspan's state in {one_line(entry.home)}, where there is none."
    return ""
