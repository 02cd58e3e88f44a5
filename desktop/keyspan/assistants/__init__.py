"""Reads and edits assistants' config files, for the CLI and the window alike.

Each `plan_*` function returns a Plan: show its `preview` and `warnings`, then call `apply()`.
Every function may wait for the disk or the hub, so a window calls them in a thread. Failures are Problems.
"""

from keyspan.assistants.catalog import Assistant, caller_id, find, known
from keyspan.assistants.doctor import describe_check, diagnose, plan_repair, report
from keyspan.assistants.entries import ALL, snippet
from keyspan.assistants.importing import ImportResult, import_remotes, plan_swap
from keyspan.assistants.plans import Plan, plan_install, plan_uninstall
from keyspan.assistants.preview import MASK
from keyspan.assistants.remote_entry import RemoteEntry
from keyspan.assistants.setups import Setup, read_setup, read_setups

__all__ = [
    "ALL",
    "MASK",
    "Assistant",
    "ImportResult",
    "Plan",
    "RemoteEntry",
    "Setup",
    "caller_id",
    "describe_check",
    "diagnose",
    "find",
    "import_remotes",
    "known",
    "plan_install",
    "plan_repair",
    "plan_swap",
    "plan_uninstall",
    "read_setup",
    "read_setups",
    "report",
    "snippet",
]
