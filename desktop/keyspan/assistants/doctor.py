"""The doctor: runs the hub's checks, checks each assistant's entries, and repairs them."""

import os
import platform
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keyspan import __version__
from keyspan.assistants.catalog import Assistant, known
from keyspan.assistants.config_file import Changes, ConfigFile, EntryId
from keyspan.assistants.entries import ALL, Entry, bridge_entry, dropped_from, entries_in, is_this_home, target_of
from keyspan.assistants.plans import Plan, limit_warnings
from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import About, Diagnose, Status
from keyspan.ipc.views import Check, Snapshot
from keyspan.model import Action, ActionKind
from keyspan.text import one_line


@dataclass(frozen=True)
class _Finding:
    """The state of one entry that is, or should be, in an assistant's file."""

    id: EntryId
    target: str
    fault: str
    """Empty if all is well."""
    repaired: dict[str, Any] | None = field(repr=False)
    """What the entry should be. None if it should be removed."""
    switched_off: bool = False


def diagnose(name: str | None = None, *, fix: bool = False) -> list[Check]:
    """Check everything, or what concerns one connection. It starts the hub if need be, and works without one."""
    try:
        hub = Client()
    except Problem as problem:
        return [Check.failed("Hub", problem), *_check_assistants(None, name, fix)]
    with hub:
        running = Check(subject="Hub", ok=True, detail=f"Version {hub.ask(About()).version} is running.")
        return [running, *hub.ask(Diagnose(name, fix)), *_check_assistants(hub, name, fix)]


def report(checks: Sequence[Check]) -> str:
    """Return plain text for a bug report: the versions, then each check."""
    versions = f"Keyspan {__version__}, Python {platform.python_version()}, {platform.platform(terse=True)}"
    return "\n".join([versions, *map(describe_check, checks)])


def describe_check(check: Check) -> str:
    """Return one check's part of the report. It holds no secret, and not the name of the user's home folder."""
    verdict = "fixed" if check.fixed else "ok" if check.ok else "FAILED"
    text = f"{verdict:<6} {one_line(check.subject)}: {one_line(check.detail, 1000)}"
    if check.remedy and not check.passed:
        text += f"\n{'':<6} {one_line(check.remedy, 1000)}"
    return text.replace(str(Path.home()), "~") if Path.home().name else text


def plan_repair(hub: Client, assistant: Assistant) -> Plan:
    """Plan to put back lost entries, correct broken ones, and remove those whose connection is gone."""
    file, status = ConfigFile.read(assistant), hub.ask(Status())
    return Plan(file, _repairs(file, status, _findings(file, status)))


def _check_assistants(hub: Client | None, name: str | None, fix: bool) -> Iterator[Check]:
    for assistant in known():
        if assistant.detected:
            try:
                yield from _check_assistant(hub, assistant, name, fix)
            except Problem as problem:
                yield Check.failed(assistant.title, problem)


def _check_assistant(hub: Client | None, assistant: Assistant, name: str | None, fix: bool) -> Iterator[Check]:
    file, status = ConfigFile.read(assistant), hub.ask(Status()) if hub else None
    found = [finding for finding in _findings(file, status) if name is None or finding.target in (name, ALL)]
    if not found and name is None:
        yield Check(subject=assistant.title, ok=True, detail="It has no Keyspan entry.")
    changes = _repairs(file, status, found) if fix else {}
    done = Plan(file, changes).apply().message if changes else ""
    yield from (_check_entry(assistant, finding, done) for finding in found)
    if hub and status:
        served = {finding.id.name: finding.target for finding in found}
        advice = f"To add that entry, run: keyspan install {assistant.id} --all"
        for warning in limit_warnings(hub, assistant, served, status.connections):
            yield Check.failed(assistant.title, Problem(warning, advice))


def _check_entry(assistant: Assistant, finding: _Finding, done: str) -> Check:
    subject = f"{assistant.title}: {finding.id}"
    if not finding.fault:
        off = f", but switched off in {assistant.title}" if finding.switched_off else ""
        return Check(subject=subject, ok=True, detail=f"The entry is in place{off}.")
    if done:
        return Check(subject=subject, ok=True, fixed=True, detail=f"{finding.fault} {done}")
    uninstall = f"If you no longer want it, run `keyspan uninstall {assistant.id} {shlex.quote(finding.id.name)}`."
    advice, purpose = (uninstall, "write the entry anew") if finding.repaired else ("", "take the entry out")
    repair = Action(ActionKind.REPAIR, "", purpose, "keyspan doctor --fix")
    return Check.failed(subject, Problem(finding.fault, advice, repair), fixable=True)


def _findings(file: ConfigFile, status: Snapshot | None) -> Iterator[_Finding]:
    """Examine the file's bridge entries, and those that it has lost. `status` is None if there is no hub."""
    for entry in entries_in(file):
        if _may_exist(entry.target, status):
            repaired = bridge_entry(file.assistant, entry.id.name, entry.arguments, file.servers[entry.id])
            yield _Finding(entry.id, entry.target, _fault(entry), repaired, entry.switched_off)
        else:
            yield _Finding(entry.id, entry.target, f"There is no connection named '{one_line(entry.target)}'.", None)
    for entry_id, arguments in dropped_from(file).items():
        if _may_exist(target := target_of(arguments), status):
            fault = f"It is gone from {file.path}; {file.assistant.title} may have rewritten the file."
            yield _Finding(entry_id, target, fault, bridge_entry(file.assistant, entry_id.name, arguments))


def _repairs(file: ConfigFile, status: Snapshot | None, found: Iterable[_Finding]) -> Changes:
    """Return the changes that correct the faults. A lost entry whose connection has gone too is only forgotten."""
    lost = dropped_from(file)
    forgotten = [entry_id for entry_id in lost if not _may_exist(target_of(lost[entry_id]), status)]
    return dict.fromkeys(forgotten) | {finding.id: finding.repaired for finding in found if finding.fault}


def _may_exist(target: str, status: Snapshot | None) -> bool:
    if status is None or status.problem:  # While config.toml has a mistake, the list is not to be trusted.
        return True
    return target == ALL or "://" in target or target in (*status.unusable, *(each.name for each in status.connections))


def _fault(entry: Entry) -> str:
    if not os.path.isabs(entry.command):
        return "Its command is not a full path, and assistants do not search your shell's PATH."
    if not (os.path.isfile(entry.command) and os.access(entry.command, os.X_OK)):
        return f"It runs {one_line(entry.command)}, which is no longer there."
    if not is_this_home(entry.home):
        return f"It looks for Keyspan's state in {one_line(entry.home)}, where there is none."
    return ""
