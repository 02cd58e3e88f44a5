"""What all of a hub's connections share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from keyspan.auth.vault import Vault
from keyspan.connections.config import ConfigFile
from keyspan.connections.database import Database
from keyspan.guard.activity import ActivityLog
from keyspan.guard.approvals import Approvals
from keyspan.guard.links import Links
from keyspan.hub.audience import Audience
from keyspan.net.route import Routing

if TYPE_CHECKING:
    from keyspan.auth.callback import Callbacks
    from keyspan.auth.registrations import Registrations


@dataclass(kw_only=True)
class Services:
    config: ConfigFile
    database: Database
    vault: Vault
    routing: Routing
    audience: Audience
    activity: ActivityLog
    approvals: Approvals
    links: Links
    changed: Callable[[], None]
    """Call it after anything that a front end shows has changed."""
    reload: Callable[[], None]
    """Call it after writing to `config`."""

    @cached_property
    def callbacks(self) -> "Callbacks":
        from keyspan.auth.callback import Callbacks  # Slow to import, and only a sign-in needs it.

        return Callbacks()

    @cached_property
    def registrations(self) -> "Registrations":
        from keyspan.auth.registrations import Registrations

        return Registrations(self.vault)
