"""The options that `add` and `connect` share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from keyspan.cli.completion import provider_ids
from keyspan.cli.terminal import read_secret
from keyspan.errors import Problem
from keyspan.model import DEFAULT_REDIRECT_URI, AuthMethod, Options, Secrets

NEVER_AN_ARGUMENT = "A secret is never an argument: Keyspan asks for it unseen, or reads one line from stdin."

_SECRET_FLAGS = ("api_key", "client_secret", "headers")
_OPTIONS = (
    click.option("--name", help="What to call the connection. A new name adds another account."),
    click.option("--provider", metavar="ID", shell_complete=provider_ids, help="Use this catalog entry for the URL."),
    click.option("--scope", "scopes", metavar="SCOPE", multiple=True, help="Ask for this scope. Repeatable."),
    click.option("--api-key", is_flag=True, help="Read a key, and sign in with it."),
    click.option("--header", "headers", metavar="NAME", multiple=True, help="Read a secret header. Repeatable."),
    click.option("--oauth", is_flag=True, help="Sign in with OAuth, even beside --header."),
    click.option("--client-id", metavar="ID", help="A client that you registered with the provider."),
    click.option("--client-secret", is_flag=True, help="Read that client's secret."),
    click.option("--redirect-uri", metavar="URI", help=f"That client's. Default: {DEFAULT_REDIRECT_URI}"),
    click.option("--client-metadata-url", metavar="URL", help="A client ID metadata document."),
    click.option("--client-credentials", is_flag=True, help="Sign in as the client, with no user."),
    click.option(
        "--private-key",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="That client's PEM key. Implies --client-credentials, unless you give --oauth.",
    ),
    click.option("--resource", metavar="URI", help="Send this `resource` in place of the server's own."),
    click.option("--no-resource", is_flag=True, help="Send no `resource`."),
    click.option("--issuer", metavar="URL", help="Sign in at this authorization server."),
    click.option("--authorize-param", "params", metavar="NAME=VALUE", multiple=True, help="Add to the sign-in link."),
)


def connection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command. It must allow extra arguments, or click would echo a secret typed as one."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def read_options(given: dict[str, Any]) -> tuple[Options, Secrets]:
    """Check the options and read their secrets, in this order: the key, each header, the client's secret."""
    _check_usage(given)
    options = Options(
        name=given["name"],
        provider=given["provider"],
        way=_auth_method(given),
        scopes=[scope for typed in given["scopes"] for scope in typed.split()] or None,
        client_id=given["client_id"],
        redirect_uri=given["redirect_uri"],
        client_metadata_url=given["client_metadata_url"],
        resource="" if given["no_resource"] else given["resource"],
        issuer=given["issuer"],
        authorize_params=dict(pair.split("=", 1) for pair in given["params"]) or None,
    )
    return options, Secrets(
        private_key=_read_private_key(given["private_key"]) if given["private_key"] else None,
        api_key=read_secret("The API key") if given["api_key"] else None,
        headers={name: read_secret(f"The value of {name}") for name in given["headers"]},
        client_secret=read_secret("The client secret") if given["client_secret"] else None,
    )


def _auth_method(given: dict[str, Any]) -> AuthMethod | None:
    if given["oauth"]:
        return AuthMethod.OAUTH
    return AuthMethod.CLIENT_CREDENTIALS if given["client_credentials"] or given["private_key"] else None


def _check_usage(given: dict[str, Any]) -> None:
    if click.get_current_context().args:
        hint = NEVER_AN_ARGUMENT if any(map(given.get, _SECRET_FLAGS)) else "To name the connection, use --name."
        raise click.UsageError(f"There is an argument too many. {hint}")
    if any(re.search(r"[:=\s]", name) for name in given["headers"]):
        raise click.UsageError(f"--header takes only the header's name. {NEVER_AN_ARGUMENT}")
    if sum(given[flag] for flag in ("api_key", "oauth", "client_credentials")) > 1:
        raise click.UsageError("Choose one of --api-key, --oauth and --client-credentials.")
    if given["api_key"] and given["private_key"]:
        raise click.UsageError("Choose one of --api-key and --private-key.")
    if given["no_resource"] and given["resource"]:
        raise click.UsageError("Choose one of --resource and --no-resource.")
    if any(pair.find("=") < 1 for pair in given["params"]):
        raise click.UsageError("--authorize-param takes NAME=VALUE, such as prompt=consent.")


def _read_private_key(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise Problem(f"Cannot read {path}: {error.strerror}.", "Give --private-key the path of a PEM file.") from None
