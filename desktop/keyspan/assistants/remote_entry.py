"""Converts an assistant's entry for a remote server into a connection's options and secrets."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from keyspan.assistants.catalog import Assistant
from keyspan.assistants.config_file import EntryId
from keyspan.errors import Problem
from keyspan.model import DEFAULT_REDIRECT_URI, AuthMethod, Options, Secrets
from keyspan.text import one_line
from keyspan.urls import split_key

# ${NAME}, ${env:NAME}, ${NAME:-default}, ${input:id}, {env:NAME} and {file:path}; then a bare $NAME.
_BRACED = r"(?:\$\{(?:env:)?|\{env:|\{(?=file:))(?P<braced>[^}]+?)(?::-(?P<default>[^}]*))?\}"
_BARE = r"|\$(?P<bare>[A-Za-z_]\w*)"
_PORTLESS = re.compile(r"^http://[\w.]+(?=/|$)")
_SECRET_NAME = re.compile("key|token|secret|passw|auth|sig", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class RemoteEntry:
    """An entry that reaches a remote server without Keyspan, and so could be imported."""

    assistant: Assistant
    id: EntryId
    url: str
    """Safe to show."""
    options: Options
    secrets: Secrets
    hidden_tools: tuple[str, ...]
    notes: tuple[str, ...]
    """What cannot be carried over, a sentence for each."""
    problem: str
    """Why it cannot be imported at all. Usually empty."""
    lacks_key: bool
    """It signs in with a secret that Keyspan cannot read."""

    @property
    def name(self) -> str:
        """The entry's name as shown, with its project if it has one."""
        return str(self.id)

    @property
    def has_keys(self) -> bool:
        """Whether it holds a secret that Keyspan could read."""
        return self.secrets != Secrets()


@dataclass(repr=False)
class RemoteEntryBuilder:
    """Collects the parts of a RemoteEntry while an entry is parsed. `variables` is the entry's own `env`."""

    assistant: Assistant
    id: EntryId
    variables: Mapping[str, str]
    url: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    client_secret: str | None = None
    hidden_tools: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    lacks_key: bool = False
    used_variables: set[str] = field(default_factory=set)

    def expand(self, text: str) -> str | None:
        """Fill in variables as the assistant would, or return None if one has no value here."""
        pattern = re.compile(_BRACED + _BARE * self.assistant.remote.bare_variables)

        def fill(match: re.Match[str], known: Mapping[str, str]) -> str:
            name = match["braced"] or match.groupdict()["bare"]
            self.used_variables.add(name)
            if name in known and known is not os.environ:  # The entry's own variables may refer to the user's.
                return pattern.sub(lambda inner: fill(inner, os.environ), known[name])
            return os.environ[name] if match["default"] is None else os.environ.get(name) or match["default"]

        try:
            return pattern.sub(lambda match: fill(match, self.variables), text)
        except KeyError:
            return None

    def skip(self, what: str, why: str = "Keyspan has nothing like it") -> None:
        """Note that a setting cannot be imported."""
        self.notes.append(f"{one_line(what, 60)} is not carried over: {why}.")

    def skip_secret(self, what: str, why: str = "its value is not in the file or the environment") -> None:
        """Note that a secret cannot be imported."""
        self.lacks_key = True
        self.skip(what, why)

    def add_header(self, name: str, value: str) -> None:
        """Add a header, with its variables filled in."""
        if expanded := (self.expand(value) or "").strip():
            self.headers[name] = expanded
        else:
            self.skip_secret(f"The header {name}")

    def add_client(self, settings: Mapping[str, Any], source: str) -> None:
        """Add an OAuth client's settings, however their keys are spelled: client_id, clientId or CLIENT_ID."""
        port = str(urlsplit(DEFAULT_REDIRECT_URI).port)
        for key, value in settings.items():
            text = self.expand(" ".join(map(str, value)) if isinstance(value, list) else str(value))
            match key.replace("_", "").lower(), text:
                case _ if value is None or key == "enabled":
                    pass
                case _, None:
                    self.skip_secret(f"{key} in {source}")
                case "clientid", _:
                    self.options["client_id"] = text
                case "clientsecret", _:
                    self.client_secret = text
                case (("scope" | "scopes"), str(scopes)):
                    self.options["scopes"] = scopes.split()
                case (("redirecturi" | "callbackurl"), _):
                    self.options["redirect_uri"] = text
                case "callbackport", str():
                    port = text
                    self.options.setdefault("redirect_uri", "http://localhost/callback")
                case _:
                    self.skip(f"{key} in {source}")
        if uri := self.options.get("redirect_uri"):  # With no port, the client is registered for any (RFC 8252).
            self.options["redirect_uri"] = _PORTLESS.sub(lambda origin: f"{origin[0]}:{port}", uri)

    def build(self) -> RemoteEntry:
        """Return the finished entry."""
        url, key, problem = "", None, ""
        try:
            url, key = self._split_url()
        except Problem as error:
            problem = str(error)
        for variable in self.variables:
            if variable not in self.used_variables:
                self.skip(f"The variable {variable}", "`keyspan config` sets a proxy or CA for every connection")
        options = dict(self.options)
        if self.headers and not key and not self._signs_in_by_header():
            options.setdefault("way", AuthMethod.OAUTH)  # Used only if the server asks for a sign-in.
        return RemoteEntry(
            assistant=self.assistant,
            id=self.id,
            url=url,
            options=Options(**options),
            secrets=Secrets(api_key=key, headers=self.headers, client_secret=self.client_secret),
            hidden_tools=tuple(self.hidden_tools),
            notes=tuple(self.notes),
            problem=problem,
            lacks_key=self.lacks_key,
        )

    def _signs_in_by_header(self) -> bool:
        """Whether a header is the credential. Others go beside OAuth, as when they choose a tenant."""
        if self.lacks_key:
            return False
        if self.options.keys() & {"client_id", "client_metadata_url", "scopes"}:
            return "authorization" in map(str.lower, self.headers)
        return any(map(_SECRET_NAME.search, self.headers))

    def _split_url(self) -> tuple[str, str | None]:
        """Return the URL, and the key that was in it."""
        url = (self.expand(self.url) or "").strip()
        try:
            parts = urlsplit(url)
        except ValueError:
            raise Problem("Its address is not a URL.") from None
        if not parts.hostname:
            raise Problem("Its address is not a URL, or needs a variable that has no value here.")
        if "@" in parts.netloc:
            raise Problem("Its address holds a user name or password.", "Connect to the server anew.")
        return split_key(url)
