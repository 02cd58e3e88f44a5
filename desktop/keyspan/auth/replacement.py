"""Puts a new credential in place of a connection's old one. `prepare` is as for `CredentialCache.replace`."""

import time
from collections.abc import Callable

from keyspan import background
from keyspan.auth.authenticator import Authenticator
from keyspan.auth.record import Record, with_secrets
from keyspan.auth.revocation import tell_provider
from keyspan.auth.state import Change
from keyspan.config.resolve import ResolvedConnection
from keyspan.model import AuthMethod, Secrets


async def keep_verified(
    keeper: Authenticator,
    record: Record,
    prepare: Callable[[], None],
    *,
    account_id: str,
    account: str,
    by_user: bool,
    is_another: bool,
) -> None:
    """An OAuth record with no grant means that the server needs none."""
    locker, grant, now = keeper.locker, record.grant, time.time()
    is_open = record.way is AuthMethod.OAUTH and not grant
    async with keeper.renewer.lock:
        previous = await locker.replaceable()
        await locker.replace(
            record.signed_out() if is_open else record,
            Change.FOUND_OPEN if is_open else Change.SIGNED_IN,
            prepare=prepare,
            account_id=account_id,
            account=account,
            scopes=grant.scopes if grant else [],
            signed_in_at=now if grant else None,
            refreshed_at=now if grant else None,
            ends_at=grant.expires_at if grant and not record.is_renewable else None,
            client_ends_at=grant.client.expires_at if grant else None,
            unanswered=0,
            declined_at=0,
            used=locker.standing.used or by_user,
        )
    keeper.reset()
    # A second sign-in to one account may share the first's grant, so that one is left to lapse.
    if previous and (is_another or previous.way is not record.way):
        background.start(tell_provider(keeper, previous))


async def keep_untried(
    keeper: Authenticator, profile: ResolvedConnection, secrets: Secrets, prepare: Callable[[], None]
) -> None:
    """Another way to sign in takes the old credential with it. Whose a new key is, is not known."""
    locker = keeper.locker
    async with keeper.renewer.lock:
        previous = await locker.replaceable()
        fits = previous and previous.fits(profile)
        record = with_secrets(await locker.basis(profile), secrets) if fits or secrets != Secrets() else None
        if record and record.way is AuthMethod.KEY:
            await locker.replace(record, Change.SIGNED_IN, prepare=prepare, account_id="", account="")
        else:
            await locker.replace(record, None if fits else Change.CLEARED, prepare=prepare)
    keeper.reset()
    if previous and not fits:
        background.start(tell_provider(keeper, previous))
