"""The device grant (RFC 8628), for a machine whose browser is elsewhere."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated
from urllib.parse import quote

import msgspec
from mcp.client.oauth import OAuthError, OAuthUnavailableError, RegisteredClient

from keyspan.auth.oauth.client import STEPS
from keyspan.auth.oauth.flow import Authorization, Flow, timed_out
from keyspan.errors import Problem, Unavailable
from keyspan.ipc.views import Phase, SignIn
from keyspan.model import DEFAULT_REDIRECT_URI
from keyspan.urls import is_secure

_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
_MAX_REPLY = 256 * 1024
_REPLY_SECONDS = 30
_LONGEST_WAIT = 1800


class _DeviceCode(msgspec.Struct):
    device_code: str
    user_code: str
    verification_uri: str
    expires_in: Annotated[float, msgspec.Meta(gt=0)]
    verification_uri_complete: str | None = None
    interval: float = 5


@asynccontextmanager
async def sign_in(flow: Flow) -> AsyncIterator[Authorization]:
    """Show the user a code, poll until they have entered it, and yield their authorization."""
    endpoint = (flow.discovery.authorization_server.model_extra or {}).get("device_authorization_endpoint")
    if not isinstance(endpoint, str) or not is_secure(endpoint):
        raise Problem("This provider does not offer the device grant.", "Use --no-browser instead.")
    client = flow.fixed_client() or await _registered_client(flow)
    code = await _ask_for_code(flow, endpoint, client)
    deadline = time.time() + min(code.expires_in, _LONGEST_WAIT)
    link = code.verification_uri_complete or code.verification_uri
    flow.show(SignIn(phase=Phase.WAITING, url=link, user_code=code.user_code, deadline=deadline), None)
    interval = max(code.interval, 1)
    while time.time() + interval < deadline:
        await asyncio.sleep(interval)
        with flow.oauth.translating_errors():
            try:
                tokens = await STEPS.request_tokens(
                    flow.oauth.context(),
                    flow.discovery,
                    client,
                    flow.scopes,
                    grant_type=_GRANT,
                    device_code=code.device_code,
                    scope=None,
                )
            except (OAuthError, Unavailable) as error:
                interval += _extra_interval(error)
                continue
        yield flow.authorized(tokens, client)
        return
    raise timed_out()


def _extra_interval(error: OAuthError | Unavailable) -> float:
    """Return how much longer to wait between polls, or raise if polling is over."""
    if isinstance(error, Unavailable | OAuthUnavailableError) or error.error_code == "slow_down":
        return 5
    if error.error_code == "authorization_pending":
        return 0
    raise timed_out() if error.error_code == "expired_token" else error


async def _registered_client(flow: Flow) -> RegisteredClient:
    name = f"{flow.issuer} device"
    async with flow.registrations.locks[name]:
        registration = await flow.registrations.find(name, flow.scopes) or await flow.registrations.register(
            name,
            flow.oauth,
            flow.discovery,
            flow.scopes,
            redirect_uri=DEFAULT_REDIRECT_URI,
            allow_fixed_redirect_uri=True,
            registration_params={"grant_types": ["authorization_code", "refresh_token", _GRANT]},
        )
    return flow.oauth.sdk_client(registration.client, flow.issuer)


async def _ask_for_code(flow: Flow, endpoint: str, client: RegisteredClient) -> _DeviceCode:
    resource = None if flow.oauth.config.entry.resource == "" else flow.discovery.resource
    form = {"client_id": client.client_id, "scope": " ".join(flow.scopes), "resource": resource}
    basic = None
    if client.assertion_provider:
        form["client_assertion_type"] = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
        form["client_assertion"] = await client.assertion_provider(flow.issuer)
    elif client.token_endpoint_auth_method == "client_secret_post":
        form["client_secret"] = client.client_secret
    elif client.client_secret:
        basic = quote(client.client_id, safe=""), quote(client.client_secret, safe="")  # RFC 6749, section 2.3.1.
    body = b""
    try:
        async with (
            asyncio.timeout(_REPLY_SECONDS),
            flow.oauth.http_client() as http,
            http.stream(
                "POST", endpoint, data={name: value for name, value in form.items() if value}, auth=basic
            ) as reply,
        ):
            async for chunk in reply.aiter_bytes():
                if len(body := body + chunk) > _MAX_REPLY:
                    break
        code = msgspec.json.decode(body, type=_DeviceCode, strict=False)
    except TimeoutError:
        raise Unavailable("The provider did not answer the request for a device code.", "Try again later.") from None
    except msgspec.DecodeError:
        if client.kind == "dynamic" and b"invalid_client" in body:
            await flow.registrations.discard(f"{flow.issuer} device")
        raise Problem(
            f"The provider gave no device code (HTTP {reply.status_code}).", "Try again, or use --no-browser."
        ) from None
    if not is_secure(code.verification_uri_complete or code.verification_uri):
        raise Problem("The provider's sign-in link is not HTTPS.", "Tell the provider.")
    return code
