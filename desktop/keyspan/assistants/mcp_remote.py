"""Reads an `mcp-remote URL [PORT] [FLAGS]` command line."""

import hashlib
import json
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from keyspan.assistants.remote_entry import RemoteEntryBuilder
from keyspan.model import AuthMethod

_PROGRAM = re.compile(r"(?:.*[/\\])?mcp-remote(?:@[^/\\]+|\.cmd|\.exe)?")
_IN_SHELL_COMMAND = re.compile(r"\smcp-remote\S*\s")
_HEADER = re.compile(r"([\w-]+):\s*(.*)")
_FIRST_PORT, _PORTS = 3335, 45816

_UNNEEDED = {
    "--transport": "Keyspan finds the transport by itself",
    "--protocol": "Keyspan finds the protocol by itself",
    "--allow-http": "Keyspan uses plain HTTP only on this machine",
    "--enable-proxy": "Keyspan always uses the system's proxy",
    "--device-code": "sign in with `keyspan connect --device`",
}


def arguments_of(command_line: Sequence[str]) -> list[str] | None:
    """Return mcp-remote's arguments, whether it is run directly, by npx or by a shell. None for another program."""
    words = [part for word in command_line for part in _shell_words(word)]
    starts = [index + 1 for index, word in enumerate(words) if _PROGRAM.fullmatch(word)]
    # The last, since `npx -p mcp-remote mcp-remote` names it twice.
    return words[starts[-1] :] if starts else None


def read_arguments(builder: RemoteEntryBuilder, arguments: Sequence[str]) -> None:
    """Give the builder the URL and settings that mcp-remote's arguments hold."""
    positional, flags = _split(arguments)
    builder.url = positional[0] if positional else ""
    callback = {"--host": "127.0.0.1" if sys.platform == "win32" else "localhost", "--callback-path": "/oauth/callback"}
    for flag, value in flags:
        if flag in callback:
            callback[flag] = value
        else:
            _read_flag(builder, flag, value)
    port = next((word for word in positional[1:] if word.isdecimal()), None)
    registered = builder.options.keys() & {"client_id", "client_metadata_url"}
    if registered and builder.options.get("way") != AuthMethod.CLIENT_CREDENTIALS:
        # The provider knows this client by the redirect URI that mcp-remote used.
        address = f"{callback['--host']}:{port or _default_port(builder)}"
        builder.options["redirect_uri"] = f"http://{address}{callback['--callback-path']}"
        return
    for what in [*([f"The port {port}"] if port else []), *(flag for flag, _ in flags if flag in callback)]:
        builder.skip(what, "Keyspan registers its own callback")


def _shell_words(word: str) -> list[str]:
    try:
        return shlex.split(word) if _IN_SHELL_COMMAND.search(word) else [word]
    except ValueError:
        return [word]


def _split(arguments: Sequence[str]) -> tuple[list[str], list[tuple[str, str]]]:
    """Separate positional arguments from flags. A flag's value is the next word, unless that is the URL or a flag."""
    positional: list[str] = []
    flags: list[tuple[str, str]] = []
    awaits_value = False
    for word in arguments:
        if word.startswith("--"):
            flag, _, value = word.partition("=")
            flags.append((flag, value))
        elif awaits_value and (positional or not word.startswith(("http://", "https://"))):
            flags[-1] = (flags[-1][0], word)
        else:
            positional.append(word)
        awaits_value = word.startswith("--") and word != "--" and "=" not in word
    return positional, [pair for pair in flags if pair[0] != "--"]


def _read_flag(builder: RemoteEntryBuilder, flag: str, value: str) -> None:
    match flag:
        case "--header":
            _read_header(builder, flag, value)
        case "--header-file":
            for line in map(str.strip, (_read_file(builder, flag, value) or "").splitlines()):
                if line and not line.startswith("#"):
                    _read_header(builder, f"A line of {flag}", line)
        case "--header-command":
            builder.skip_secret(flag, "Keyspan runs no command to get a key")
        case "--static-oauth-client-info" | "--static-oauth-client-metadata":
            _read_client(builder, flag, value)
        case "--client-metadata-url":
            builder.options["client_metadata_url"] = value
        case "--client-credentials":
            builder.options["way"] = AuthMethod.CLIENT_CREDENTIALS
        case "--resource":
            builder.options.setdefault("resource", value.strip())
        case "--disable-resource-parameter":
            builder.options["resource"] = ""
        case "--authorization-server":
            builder.options["issuer"] = value
        case "--authorize-param" if "=" in value:
            name, _, setting = value.partition("=")
            builder.options.setdefault("authorize_params", {})[name.strip()] = setting
        case "--ignore-tool" if value:
            builder.hidden_tools.append(value)
        case _ if flag in _UNNEEDED:
            builder.skip(flag, _UNNEEDED[flag])
        case _:
            builder.skip(flag)


def _read_header(builder: RemoteEntryBuilder, source: str, line: str) -> None:
    if header := _HEADER.fullmatch(line.strip()):
        builder.add_header(header[1], header[2])
    else:
        builder.skip_secret(source, "it is not in the form Name:Value")


def _read_client(builder: RemoteEntryBuilder, flag: str, value: str) -> None:
    text = _read_file(builder, flag, value[1:]) if value.startswith("@") else value
    if text is None:
        return
    try:
        builder.add_client(dict(json.loads(text)), flag)
    except (ValueError, TypeError):
        builder.skip_secret(flag, "it is not a JSON object")


def _read_file(builder: RemoteEntryBuilder, flag: str, path: str) -> str | None:
    try:
        return Path(builder.expand(path) or path).expanduser().read_text("utf-8-sig")
    except (OSError, ValueError):
        builder.skip_secret(flag, "its file cannot be read")
        return None


def _default_port(builder: RemoteEntryBuilder) -> int:
    """Return the callback port that mcp-remote 0.18 derives from these settings when none is given."""
    options = builder.options
    tables = [options.get("authorize_params"), builder.headers]
    parts = [
        builder.url,
        options.get("resource"),
        *(json.dumps(table, sort_keys=True, separators=(",", ":"), ensure_ascii=False) for table in tables if table),
        options.get("client_metadata_url"),
        options.get("issuer") and f"authorization-server={options['issuer']}",
    ]
    digest = hashlib.md5("|".join(filter(None, parts)).encode(), usedforsecurity=False).hexdigest()
    return _FIRST_PORT + int(digest[:4], 16) % _PORTS
