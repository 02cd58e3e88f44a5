"""One connection while the hub runs: its credentials, its server, its guard, and whoever is attached to it."""

import math
import time
from typing import TYPE_CHECKING

import msgspec

from keyspan import background
from keyspan.auth import schedule
from keyspan.auth.keeper import Keeper
from keyspan.auth.record import Record
from keyspan.auth.revocation import revoke, tell_provider
from keyspan.channel.views import Revocation, Rule, Way
from keyspan.connections.profile import Profile
from keyspan.connections.states import Change, Status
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
        self._warned = False
        self._start_afresh()

    @property
    def is_first_use(self) -> bool:
        return not self.keeper.locker.standing.used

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

    async def accept(self, wish: Wish, record: Record | None, findings: Findings, *, another_account: bool) -> None:
        """Put a verified sign-in in force. With no record, the server needs none."""
        locker, now = self.keeper.locker, time.time()
        if another_account:  # First, so that no crash leaves them to the new account.
            self.services.config.change(self.profile.name, space=None, approved={})
            await self.services.database.forget(self.profile.name)
        grant = record.grant if record else None
        is_final = grant and not grant.refresh_token and wish.profile.entry.way is Way.OAUTH
        async with self.keeper.renewer.lock:
            previous = await locker.stored()
            await locker.replace(
                wish.profile,
                record or (previous if previous and previous.fits(wish.profile) else None),
                Change.SIGNED_IN if record else Change.FOUND_OPEN,
                account_id=findings.account_id,
                account=findings.account,
                scopes=grant.scopes if grant else [],
                signed_in_at=now if grant else None,
                refreshed_at=now if grant else None,
                ends_at=grant.expires_at if grant and is_final else None,
                unanswered=0,
                used=locker.standing.used or wish.need is None,
            )
        self.keeper.reset()
        self.advice, self._warned = "", False
        self.save_sign_in_settings(wish.profile)
        if previous and (another_account or previous.way != wish.profile.entry.way):
            background.start(tell_provider(self.keeper, previous))
        self._take_in(findings, afresh=another_account, keep_sessions=bool(wish.need and wish.need.status == 403))
        self.log("signed in" if record else "connected")

    def save_sign_in_settings(self, profile: Profile) -> None:
        """Rules and the space may have changed while the user was signing in."""
        changes = msgspec.structs.asdict(profile.entry)
        self.services.config.change(profile.name, **{k: v for k, v in changes.items() if k not in _KEPT_FIELDS})
        self.services.reload()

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
        is_open = self.keeper.locker.standing.status is Status.NEW and not self.profile.provider.tools.open
        await self.keeper.locker.note(Change.FOUND_OPEN if is_open else None, used=True)

    def due(self) -> float:
        warning = schedule.warning(self.keeper.locker.standing, self.profile.provider.tokens)
        return min(self.keeper.due(bool(self.attachments)), math.inf if self._warned else warning)

    async def maintain(self) -> None:
        if time.time() >= schedule.warning(self.keeper.locker.standing, self.profile.provider.tokens):
            self._warned = True
            self.services.changed()
        await self.keeper.maintain(bool(self.attachments))

    def log(self, event: str) -> None:
        self.services.activity.record_event(self.profile.name, event)

    async def close(self) -> None:
        await self.desk.cancel()
        await self.keeper.settle()
        await self.endpoint.close()

    def _take_in(self, findings: Findings, *, afresh: bool, keep_sessions: bool) -> None:
        if afresh:
            self._start_afresh()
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
        self.endpoint = Endpoint(profile.entry.url, self.keeper, services.routing, services.changed)
        self.shelf = Shelf(services.database, profile.name, profile.entry.url)
        self.policy = Policy(profile, services.database, services.config, services.reload)
        self.spaces = Spaces(profile, services.database, services.config, services.reload)
        consent = Consent(self.policy, services.approvals, services.audience, self._account, self._is_withdrawn)
        self.gate = Gate(self.policy, self.spaces, consent, services.links)
        for attachment in self.attachments:
            attachment.start_afresh()

    def _account(self) -> str:
        return self.keeper.locker.standing.account

    def _is_withdrawn(self, policy: Policy) -> bool:
        return self.is_gone or policy is not self.policy or self.keeper.locker.standing.status is Status.REVOKED


_KEPT_FIELDS = ("url", "rules", "approved", "space")
