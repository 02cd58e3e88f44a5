"""What all of a hub's connections share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from keyspan.auth.secrets.store import SecretStore
from keyspan.config.file import ConfigFile
from keyspan.guard.approvals import Approvals
from keyspan.guard.links import Links
from keyspan.hub.activity import ActivityLog
from keyspan.hub.front_ends import Audience
from keyspan.net.route import Routing
from keyspan.storage.database import Database

if TYPE_CHECKING:
    from keyspan.auth.oauth.callback import Callbacks
    from keyspan.auth.oauth.registration import Registrations


@dataclass(kw_only=True)
class Services:
    config: ConfigFile
    database: Database
    vault: SecretStore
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
        from keyspan.auth.oauth.callback import Callbacks  # Slow to import, and only a sign-in needs it.

        return Callbacks()

    @cached_property
    def registrations(self) -> "Registrations":
        from keyspan.auth.oauth.registration import Registrations

        return Registrations(self.vault)
