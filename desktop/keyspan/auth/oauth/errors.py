"""Turns the SDK's OAuth errors, which speak to programmers, into Problems that speak to users."""

import re

from mcp.client.oauth import AuthorizationRequiredError, OAuthError, OAuthUnavailableError, PreRegistrationRequiredError

from keyspan.auth.record import ClientRejected, Record
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import MayHaveRun, Problem, SignInNeeded, Unavailable
from keyspan.model import DEFAULT_REDIRECT_URI, Action, ActionKind, AuthMethod
from keyspan.text import one_line

_TOKEN_LIKE = re.compile(r"[\w.~+=-]{24,}")
"""Also hidden in a description, since an authorization code or a verifier is in no record."""
_ADVICE = {
    "resource_mismatch": "Check the URL. If it is right, name the resource with --resource.",
    "issuer_mismatch": "If you trust it, name it with --issuer.",
    "pkce_not_advertised": "If it does support PKCE, name it with --issuer.",
    "unsafe_url": "If that is your own sign-in server, name it with --issuer.",
    "invalid_url": "The server's metadata is at fault: tell its owner.",
    "client_rejected": "Check the client id and secret, then sign in again.",
    "invalid_settings": "Correct the connection's settings.",
    "unsupported_grant_type": "The provider does not offer this way to sign in: choose another.",
    "invalid_scope": "Choose the scopes with --scope.",
    "invalid_target": "Name the resource with --resource, or send none with --no-resource.",
}


class NoMetadata(Problem):
    """The server does not say how to sign in."""


def explain(error: OAuthError, config: ResolvedConnection, record: Record) -> Problem:
    """Return the Problem for one of the SDK's errors, with any secret hidden."""
    what = one_line(str(error).split(". ")[0])  # Its further sentences name the SDK's own settings.
    if isinstance(error, OAuthUnavailableError):
        status = error.response.status_code if error.response is not None else 0
        # A gateway's 500, 502 or 504 says nothing of whether the provider acted.
        is_unclear = (status >= 500 and status != 503) or error.error_code == "server_error"
        unanswered = is_unclear or error.reason in ("timeout", "network_error")
        outage = (MayHaveRun if unanswered else Unavailable)(f"{what}.", "Try again later.")
        outage.retry_after = error.retry_after or 0
        return outage
    if error.description:
        what += f" ({one_line(_TOKEN_LIKE.sub('…', record.redact(error.description[:2000])))})"
    connect = f"keyspan connect {config.entry.url.partition('?')[0]}"
    if isinstance(error, PreRegistrationRequiredError) or error.reason == "registration_refused":
        detail = "" if isinstance(error, PreRegistrationRequiredError) else f" {what}."
        redirect_uri = config.entry.redirect_uri or DEFAULT_REDIRECT_URI
        or_key = " It also takes an API key." if AuthMethod.KEY in config.provider.ways else ""
        return Problem(
            f"This provider does not let Keyspan register itself, so it needs your own client id.{detail}",
            f"Register an app there with the redirect URI {redirect_uri}.{or_key}",
            Action(ActionKind.ENTER_CLIENT_ID, config.name, "give its client id", f"{connect} --client-id ID"),
        )
    if error.error_code == "access_denied":
        return Problem("The sign-in was denied in the browser.", "Sign in again if you did not mean to.")
    if error.reason == "metadata_not_found":
        action = Action(ActionKind.ENTER_KEY, config.name, "give a key", f"{connect} --api-key")
        return NoMetadata(f"{what}.", "It may take an API key instead.", action)
    advice = _ADVICE.get(error.error_code or "") or _ADVICE.get(error.reason) or "Sign in again."
    kind = ClientRejected if error.error_code in ("invalid_client", "unauthorized_client") else Problem
    return kind(f"{what}.", advice)


def refresh_failure(error: OAuthError, config: ResolvedConnection, record: Record) -> Problem:
    """Return what a failed refresh means. Only the provider's own refusal ends the sign-in, and not a gateway's."""
    if not isinstance(error, AuthorizationRequiredError):
        return explain(error, config, record)
    if error.response is None:
        return MayHaveRun("The provider's reply holds no token that can be read.", "Try again later.")
    status, content_type = error.response.status_code, error.response.headers.get("Content-Type", "")
    if error.error_code or (status in (400, 401) and "html" not in content_type):
        return SignInNeeded(f"The provider refused to renew it ({error.error_code or f'HTTP {status}'}).")
    return Unavailable(f"The token request failed with HTTP {status}.", "Try again later.")
