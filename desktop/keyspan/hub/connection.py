"""One connection while the hub runs: its credentials, its server, its guard, and whoever is attached to it."""

import math
import time
from typing import TYPE_CHECKING

import msgspec

from keyspan.auth import schedule
from keyspan.auth.keeper import Keeper
from keyspan.auth.lease import Lease
from keyspan.auth.ledger import Standing
from keyspan.auth.record import Record
from keyspan.auth.replacement import keep_untried, keep_verified
from keyspan.auth.revocation import revoke
from keyspan.channel.requests import Secrets
from keyspan.channel.views import Revocation, Rule, Way
from keyspan.connections.profile import Profile
from keyspan.connections.states import Change, Status
from keyspan.errors import Problem
from keyspan.guard.consent import Consent
from keyspan.guard.gate import Gate
from keyspan.guard.policy import Policy
from keyspan.guard.spaces import Spaces
from keyspan.hub.desk import Desk
from keyspan.hub.services import Services
from keyspan.hub.sign_in import Wish
from keyspan.hub.survey import Findings
from keyspan.relay.endpoint import Endpoint
from keyspan.relay.link import OWN_HELLO
from keyspan.relay.protocol import FEATURES
from keyspan.relay.shelf import Shelf, flavour

if TYPE_CHECKING:
    from keyspan.hub.attachment import Attachment

_KEPT_FIELDS = ("url", "rules", "approved", "space")


class Connection:
    def __init__(self, profile: Profile, services: Services) -> None:
        self.profile = profile
        self.services = services
        self.keeper = Keeper(profile, services.vault, services.routing, services.changed, self.log)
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

    def adopt(self, profile: Profile) -> None:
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
        self._check_still_wanted(wish)
        if another_account:  # First, so that no crash leaves them to the new account.
            await self._forget_account()
        await keep_verified(
            self.keeper,
            wish.profile,
            record,
            account_id=findings.account_id,
            account=findings.account,
            by_user=wish.need is None,
            is_another=another_account,
        )
        self.advice = ""
        self._save_settings(wish.profile)
        if another_account:  # Again, for what the old account's calls brought in meanwhile.
            await self._forget_account()
        self._check_still_wanted(wish)
        self._take_in(findings, keep_sessions=bool(wish.need and wish.need.status == 403))
        self.log("connected" if self._standing.status is Status.OPEN else "signed in")

    async def reconfigure(self, profile: Profile, secrets: Secrets) -> None:
        """Save new settings and secrets, untried."""
        is_new_way = profile.entry.way is not self.profile.entry.way
        if is_new_way or secrets != Secrets():
            await self.desk.cancel()
            if self._standing.account_id and (is_new_way or profile.entry.way is Way.KEY):  # It may be another's.
                await self._forget_account()
            await keep_untried(self.keeper, profile, secrets)
        self._save_settings(profile)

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
    def _standing(self) -> Standing:
        return self.keeper.locker.standing

    def _next_notice(self) -> float:
        """Return when the passing of time next changes what front ends show."""
        moments = schedule.warning(self._standing, self.profile.provider.tokens), self._standing.ends_at or 0
        return min((moment for moment in moments if moment > self._noticed_at), default=math.inf)

    def _check_still_wanted(self, wish: Wish) -> None:
        """config.toml may have been edited while the user was signing in."""
        self.services.reload()
        if self.is_gone:
            raise Problem(f"{self.profile.name} was removed during the sign-in.", "Connect again.")
        if self.profile.entry.url != wish.profile.entry.url:
            raise Problem(f"The URL of {self.profile.name} was changed during the sign-in.", "Sign in again.")

    def _save_settings(self, profile: Profile) -> None:
        """Rules and the space may have changed while the user was signing in."""
        changes = msgspec.structs.asdict(profile.entry)
        self.services.config.change(profile.name, **{k: v for k, v in changes.items() if k not in _KEPT_FIELDS})
        self.services.reload()

    async def _forget_account(self) -> None:
        name, services = self.profile.name, self.services
        services.config.change(name, space=None, approved={})
        services.reload()
        services.links.forget(name)
        await services.database.forget(name)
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
        self.shelf = Shelf(services.database, profile.name, profile.entry.url)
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
