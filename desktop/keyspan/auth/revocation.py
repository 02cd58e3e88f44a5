"""Ends a sign-in, here and at the provider."""

from keyspan.auth.authenticator import Authenticator
from keyspan.auth.record import Record
from keyspan.auth.state import Change
from keyspan.errors import Locked, Problem
from keyspan.ipc.views import Revocation
from keyspan.model import AuthMethod

_DO_IT_THERE = "To be sure, remove Keyspan in the provider's own settings."


async def revoke(keeper: Authenticator, *, forget: bool) -> Revocation:
    """It holds from the next request, whatever the keychain and the network then do."""
    locker, name = keeper.locker, keeper.locker.profile.name
    await locker.note(Change.REVOKED, scopes=[], used=True)
    async with keeper.renewer.lock:
        try:
            record = await locker.stored()
        except Locked as locked:
            if forget:
                await locker.replace(None, None)
            remedy = _DO_IT_THERE if forget else "Once it is unlocked, revoke again."
            message = f"{name} is now blocked here, but the server could not be told. {locked.what} {remedy}"
            return Revocation(complete=False, message=message)
        outcome = await tell_provider(keeper, record)
        try:
            deleted = await locker.replace(record.signed_out() if record and not forget else None, None)
        except Locked:
            deleted = await locker.replace(None, None)
    keeper.reset()
    if deleted:
        return outcome
    message = f"{outcome.message} The keychain is locked, so its entries will go once it is unlocked."
    return Revocation(complete=outcome.complete, message=message)


async def tell_provider(keeper: Authenticator, record: Record | None) -> Revocation:
    name = keeper.locker.profile.name
    if record and record.way is AuthMethod.KEY:
        message = f"Deleted the key for {name} from this machine. It works until you delete it at the provider too."
        return Revocation(complete=False, message=message)
    if not record or not record.grant:
        return Revocation(complete=True, message=f"Revoked {name}. It had no sign-in to end.")
    try:
        if await (await keeper.renewer.oauth(record)).revoke(record.grant):
            return Revocation(complete=True, message=f"Revoked {name} at the server, and deleted its tokens.")
        cause = "It offers no way to revoke."
    except Problem as problem:
        cause = problem.what
    message = f"Deleted the tokens for {name}, but the server could not be told. {cause} {_DO_IT_THERE}"
    return Revocation(complete=False, message=message)
