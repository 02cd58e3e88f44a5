"""The whole check-up: the hub, the hub's own checks, and each assistant's entries."""

import platform
from collections.abc import Iterator, Sequence
from pathlib import Path

from keyspan import __version__
from keyspan.assistants.catalog import Assistant, known
from keyspan.assistants.config_file import ConfigFile
from keyspan.assistants.entries import ALL
from keyspan.assistants.limits import limit_warnings
from keyspan.assistants.plans import plan
from keyspan.assistants.repairs import Finding, findings, repairs
from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import About, Diagnose, Status
from keyspan.ipc.views import Check
from keyspan.text import one_line


def diagnose(name: str | None = None, *, fix: bool = False) -> list[Check]:
    """Check everything, or what bears on one connection. It starts the hub if need be, and works without one."""
    try:
        hub = Client()
    except Problem as problem:
        return [_failure("Hub", problem), *_check_assistants(None, name, fix)]
    with hub:
        about = hub.ask(About())
        running = Check(subject="Hub", ok=True, detail=f"Version {about.version} is running.")
        return [running, *hub.ask(Diagnose(name, fix)), *_check_assistants(hub, name, fix)]


def report(checks: Sequence[Check]) -> str:
    """Plain text for a bug report. It holds no secret, and not the name of the user's home folder."""
    lines = [f"Keyspan {__version__}, Python {platform.python_version()}, {platform.platform(terse=True)}"]
    for check in checks:
        lines.append(f"{verdict(check):<6} {one_line(check.subject)}: {one_line(check.detail, 1000)}")
        if check.remedy and verdict(check) == "FAILED":
            lines.append(f"{'':<6} {one_line(check.remedy, 1000)}")
    text, home = "\n".join(lines), Path.home()
    return text.replace(str(home), "~") if home.name else text


def verdict(check: Check) -> str:
    return "fixed" if check.fixed else "ok" if check.ok else "FAILED"


def _check_assistants(hub: Client | None, name: str | None, fix: bool) -> Iterator[Check]:
    for assistant in known():
        if assistant.detected:
            try:
                yield from _check_assistant(hub, assistant, name, fix)
            except Problem as problem:
                yield _failure(assistant.title, problem)


def _check_assistant(hub: Client | None, assistant: Assistant, name: str | None, fix: bool) -> Iterator[Check]:
    file = ConfigFile.read(assistant)
    status = hub.ask(Status()) if hub else None
    found = [finding for finding in findings(file, status) if name is None or finding.target in (name, ALL)]
    if not found and name is None:
        yield Check(subject=assistant.title, ok=True, detail="It has no Keyspan entry.")
    changes = repairs(file, status, found) if fix else {}
    done = plan(file, changes).apply().message if changes else ""
    for finding in found:
        yield _check_entry(assistant, finding, done)
    if hub and status:
        served = {finding.slot.name: finding.target for finding in found}
        for warning in limit_warnings(hub, assistant, served, status.connections):
            yield Check(
                subject=assistant.title, ok=False, detail=warning, remedy=f"keyspan install {assistant.id} --all"
            )


def _check_entry(assistant: Assistant, finding: Finding, done: str) -> Check:
    subject = f"{assistant.title}: {finding.slot}"
    if not finding.fault:
        off = f", but switched off in {assistant.title}" if finding.switched_off else ""
        return Check(subject=subject, ok=True, detail=f"The entry is in place{off}.")
    if done:
        return Check(subject=subject, ok=True, fixed=True, detail=f"{finding.fault} {done}")
    remedy = f"`keyspan doctor --fix` {'writes the entry anew' if finding.repaired else 'takes the entry out'}."
    if finding.repaired:
        remedy += f" If you do not want it: keyspan uninstall {assistant.id} {finding.slot.name}"
    return Check(subject=subject, ok=False, detail=finding.fault, remedy=remedy, fixable=True)


def _failure(subject: str, problem: Problem) -> Check:
    return Check(subject=subject, ok=False, detail=problem.what, remedy=problem.remedy)
