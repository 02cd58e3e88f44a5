"""Sets assistants up to use Keyspan, for the CLI and the window alike.

    survey()                              each assistant: detected, its entries, what it lost, what could be imported
    snippet(name)                         config to paste by hand
    plan_install, plan_uninstall,         a Plan: show its `preview` and `warnings`, then call `apply()`
    plan_repair, plan_swap
    import_remotes(hub, setup.remotes)    makes connections; pass the results to plan_swap
    diagnose(), report(checks)            the doctor

Every function may wait for the disk or the hub, so a window calls them in a thread. Failures are Problems.
"""

from keyspan.assistants.catalog import Assistant, find, known
from keyspan.assistants.doctor import diagnose, report, verdict
from keyspan.assistants.entries import ALL, Entry, snippet
from keyspan.assistants.importing import Imported, import_remotes, plan_swap
from keyspan.assistants.plans import Applied, Plan, plan_install, plan_uninstall
from keyspan.assistants.preview import MASK
from keyspan.assistants.remote import Remote
from keyspan.assistants.repairs import plan_repair
from keyspan.assistants.setups import Setup, setup_of, survey

__all__ = [
    "ALL",
    "MASK",
    "Applied",
    "Assistant",
    "Entry",
    "Imported",
    "Plan",
    "Remote",
    "Setup",
    "diagnose",
    "find",
    "import_remotes",
    "known",
    "plan_install",
    "plan_repair",
    "plan_swap",
    "plan_uninstall",
    "report",
    "setup_of",
    "snippet",
    "survey",
    "verdict",
]
