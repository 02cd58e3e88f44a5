"""One connection while the hub runs: its credentials, its server, its guard, and whoever is attached to it."""

import math
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from keyspan.auth import schedule
from keyspan.auth.authenticator import Authenticator
from keyspan.auth.lease import Lease
from keyspan.auth.record import Record, with_secrets
from keyspan.auth.replacement import keep_untried, keep_verified
from keyspan.auth.revocation import revoke
from keyspan.auth.secrets.index import SignInState
from keyspan.auth.state import Change, Status
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Problem
from keyspan.guard.consent import Consent
from keyspan.guard.gate import Gate
from keyspan.guard.policy import Policy
from keyspan.guard.spaces import Spaces
from keyspan.hub.desk import Desk
from keyspan.hub.services import Services
from keyspan.hub.sign_in import Wish
from keyspan.hub.survey import Findings
from keyspan.ipc.views import Revocation
from keyspan.mcp.protocol import FEATURES
from keyspan.model import AuthMethod, Rule, Secrets
from keyspan.upstream.client import OWN_HELLO
from keyspan.upstream.endpoint import Endpoint
from keyspan.upstream.list_cache import ListCache, flavour

if TYPE_CHECKING:
    from keyspan.hub.attachment import Attachment

_KEPT_FIELDS = ("url", "rules", "approved", "space")
_ACCOUNTS_OWN: dict[str, object] = {"space": None, "approved": {}}


class Connection:
    def __init__(self, profile: ResolvedConnection, services: Services) -> None:
        self.profile = profile
        self.services = services
        self.keeper = Authenticator(profile, services.vault, services.routing, services.changed, self.log)
        self.desk = Desk(self)
        self.attachments: set[Attachment] = set()
        self.advice = ""
        """What a server's error has shown that the user should do."""
        self.is_gone = False
        self._noticed_at = 0.0
        self._lease = Lease(self.keeper)
        self._endpoints: list[Endpoint] = []
        """Calls in flight finish on an earlier one."""
        self._start_afresh()

    @property
    def is_first_use(self) -> bool:
        return not self._standing.used

    def adopt(self, profile: ResolvedConnection) -> None:
        """Follow a change to config.toml or the catalog."""
        old, self.profile = self.profile, profile
        self.keeper.adopt(profile)
        if old.entry.url != profile.entry.url:
            self._start_afresh()
            return
        self.policy.adopt(profile)
        self.spaces.profile = profile
        rules = [(each.entry.rules, each.provider.spaces) for each in (old, profile)]
        if rules[0] != rules[1] and any(Rule.DENY in each.values() or source for each, source in rules):
            for attachment in self.attachments:
                attachment.presentation_changed()

    def withdraw(self) -> None:
        """Follow its removal from config.toml. Sessions stay, since an editor may be halfway through saving."""
        self.is_gone = True
        for attachment in self.attachments:
            attachment.link.end_listens()

    async def accept(self, wish: Wish, record: Record, findings: Findings, *, another_account: bool) -> None:
        """Put a verified sign-in in force."""

        def prepare() -> None:
            self._switch_over(wish.profile, another_account=another_account)
            self._take_in(findings, keep_sessions=bool(wish.need and wish.need.status == 403))

        await keep_verified(
            self.keeper,
            record,
            prepare,
            account_id=findings.account_id,
            account=findings.account,
            by_user=wish.need is None,
            is_another=another_account,
        )
        self.advice = ""
        self.log("connected" if self._standing.status is Status.OPEN else "signed in")

    async def reconfigure(self, profile: ResolvedConnection, secrets: Secrets) -> None:
        """Save new settings and secrets, untried."""
        if profile.entry == self.profile.entry and secrets == Secrets():
            return
        await self.desk.cancel()  # It would put back the settings that it began with.
        if profile.entry.way is self.profile.entry.way and secrets == Secrets():
            self._switch_over(profile, another_account=False)
        else:
            prepare = partial(self._switch_over, profile, another_account=await self._may_be_another(profile, secrets))
            await keep_untried(self.keeper, profile, secrets, prepare)

    async def revoke(self, *, forget: bool = False) -> Revocation:
        await self.desk.cancel()
        self.desk.failure, self.advice = None, ""
        outcome = await revoke(self.keeper, forget=forget)
        for attachment in self.attachments:
            attachment.link.retire()
        self.services.approvals.drop_moot()
        self.services.links.forget(self.profile.name)
        self.log("revoked")
        return outcome

    async def mark_used(self) -> None:
        is_open = self._standing.status is Status.NEW and not self.profile.provider.tools.open
        await self.keeper.locker.note(Change.FOUND_OPEN if is_open else None, used=True)

    def due(self) -> float:
        return min(self.keeper.due(bool(self.attachments)), self._next_notice())

    async def maintain(self) -> None:
        if time.time() >= self._next_notice():
            self._noticed_at = time.time()
            self.services.changed()
        await self.keeper.maintain(bool(self.attachments))

    def log(self, event: str) -> None:
        self.services.activity.record_event(self.profile.name, event)

    async def close(self) -> None:
        await self.desk.cancel()
        await self.keeper.renewer.close()
        for endpoint in self._endpoints:
            await endpoint.close()

    @property
    def _standing(self) -> SignInState:
        return self.keeper.locker.standing

    def _next_notice(self) -> float:
        """Return when the passing of time next changes what front ends show."""
        moments = schedule.warning(self._standing, self.profile.provider.tokens), self._standing.ends_at or 0
        return min((moment for moment in moments if moment > self._noticed_at), default=math.inf)

    async def _may_be_another(self, profile: ResolvedConnection, secrets: Secrets) -> bool:
        """Whether an untried credential may be another account's, where accounts can be told apart at all."""
        standing = self._standing
        if not standing.account_id and (standing.status is Status.NEW or not self.profile.provider.account):
            return False
        if profile.entry.way is not self.profile.entry.way:
            return True
        old = await self.keeper.locker.basis(profile)
        return profile.entry.way is AuthMethod.KEY and with_secrets(old, secrets) != old

    def _switch_over(self, profile: ResolvedConnection, *, another_account: bool) -> None:
        """Save the settings that go with a new credential. It never waits, so no call meets only some of the change.

        config.toml may have been edited since `profile` was made. If that rules the credential out, nothing changes.
        """
        name, services = profile.name, self.services
        services.reload()
        if self.is_gone:
            raise Problem(f"{name} was removed during the sign-in.", "Connect again.")
        if self.profile.entry.url != profile.entry.url:
            raise Problem(f"The URL of {name} was changed during the sign-in.", "Sign in again.")
        changes = {k: v for k, v in msgspec.structs.asdict(profile.entry).items() if k not in _KEPT_FIELDS}
        services.config.change(name, **changes, **(_ACCOUNTS_OWN if another_account else {}))
        services.reload()
        if another_account:
            services.links.forget(name)
            services.database.forget(name)
            self._start_afresh()
            services.approvals.drop_moot()

    def _take_in(self, findings: Findings, *, keep_sessions: bool) -> None:
        self.shelf.outdate(*FEATURES)
        self.endpoint.report(None)
        for method, result in findings.lists.items():
            saved = self.shelf.put(method, flavour(None, OWN_HELLO), result, time.time())
            if method == "tools/list":
                self.policy.notice(saved.content)
        if findings.spaces is not None:
            with suppress(Problem):  # If config.toml cannot take a lone space, the user is told on choosing it.
                self.spaces.learn(findings.spaces)
        for attachment in self.attachments:
            if not keep_sessions:
                attachment.link.retire()
            attachment.lists.check_again()

    def _start_afresh(self) -> None:
        """For another server or account, nothing that was learnt still holds."""
        profile, services = self.profile, self.services
        self._lease.is_over = True
        self._lease = Lease(self.keeper)
        self.endpoint = Endpoint(profile.entry.url, self._lease, services.routing, services.changed)
        self._endpoints.append(self.endpoint)
        self.shelf = ListCache(services.database, profile.name, profile.entry.url)
        self.policy = Policy(profile, services.database, services.config, services.reload)
        self.spaces = Spaces(profile, services.database, services.config, services.reload)
        consent = Consent(self.policy, services.approvals, services.audience, self._account, self._is_withdrawn)
        self.gate = Gate(self.policy, self.spaces, consent, services.links)
        for attachment in self.attachments:
            attachment.start_afresh()

    def _account(self) -> str:
        return self._standing.account

    def _is_withdrawn(self, policy: Policy) -> bool:
        return self.is_gone or policy is not self.policy or self._standing.status is Status.REVOKED
