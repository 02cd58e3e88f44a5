"""The domain's types. The enums' values are stored in files and printed by `--json`, so they never change."""

import itertools
import os
from collections.abc import Container
from enum import StrEnum
from typing import Self

from msgspec import Struct, field

from keyspan.text import one_line

DEFAULT_REDIRECT_URI = "http://127.0.0.1:27625/callback"
"""For an OAuth client whose redirect URI was registered ahead of time."""
NO_PROVIDER = "none"
"""Chosen as a connection's provider, it keeps every catalog entry from applying."""


class _AnyCase(StrEnum):
    """An enum that users write in files, in whatever case."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return next((member for member in cls if member == str(value).strip().lower()), None)


class AuthMethod(_AnyCase):
    """How a connection signs in. Files and `--json` call it `way`."""

    OAUTH = "oauth"
    KEY = "key"
    CLIENT_CREDENTIALS = "client-credentials"


class Rule(_AnyCase):
    """What happens to a tool call, from the most lenient to the strictest."""

    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


class Access(_AnyCase):
    """What an assistant may do with a connection, from the most lenient to the strictest."""

    TRUST = "trust"
    """Its own prompts decide, except where a rule, a reserved tool or another space asks or denies."""
    ASK = "ask"
    READ = "read"
    OFF = "off"


class Kind(StrEnum):
    """What a call does."""

    READ = "read-only"
    WRITE = "write"
    UNLABELLED = "not labelled"
    DESTRUCTIVE = "destructive"


class Reason(StrEnum):
    """Why a call is allowed, asked about or denied."""

    RULE = "your rule"
    RESERVED = "reserved for a person"
    ALWAYS_ALLOWED = "always allowed"
    SESSION_GRANT = "allowed for this assistant"
    CONNECTION_GRANT = "allowed for 15 minutes"
    TRUSTED = "access is trust"
    ACCESS_READ = "access is read"
    ACCESS_OFF = "access is off"
    CHANGED = "changed since you allowed it"
    READ_ONLY = "read-only"
    NEWLY_READ_ONLY = "newly read-only"
    WRITE = "can change things"
    DESTRUCTIVE = "destructive"
    UNLABELLED = "not labelled"
    NO_SPACE = "no space"
    ANOTHER_SPACE = "another space"


class Choice(StrEnum):
    """An answer to an approval prompt."""

    DENY = "Deny"
    ONCE = "Allow once"
    SESSION = "Allow until this assistant exits"
    CONNECTION = "Allow this connection for 15 minutes"
    ALWAYS = "Always allow"
    ALWAYS_ASSISTANT = "Always allow for this assistant"
    ALWAYS_PROJECT = "Always allow in this project"
    SPACE = "Allow this space too"
    NEVER = "Never allow"

    @property
    def allows(self) -> bool:
        """Whether the call runs."""
        return self not in (Choice.DENY, Choice.NEVER)


class _Scoped(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What holds for a tool, perhaps only for one assistant or for those started in or under a folder."""

    tool: str
    assistant: str | None = field(default=None, name="for")
    folder: str | None = field(default=None, name="in")

    def __post_init__(self) -> None:
        if self.assistant is not None and not self.assistant.strip():
            raise ValueError("`for` needs an assistant's name")
        if self.folder is not None and not os.path.isabs(os.path.expanduser(self.folder)):
            raise ValueError(f"`in` needs a folder's whole path, which {self.folder!r} is not")

    @property
    def conditions(self) -> list[str]:
        """Its conditions, each as a user reads it."""
        return [f"{word} {value}" for word, value in (("for", self.assistant), ("in", self.folder)) if value]


class ToolRule(_Scoped, frozen=True, kw_only=True):
    """A rule for the tools that match the glob `tool`. `when` has a glob for each dotted path into the arguments."""

    rule: Rule
    when: dict[str, str] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(step.strip() for path in self.when for step in path.split(".")):
            raise ValueError("`when` needs an argument's name, or a dotted path such as filter.status")

    @property
    def conditions(self) -> list[str]:
        return super().conditions + [f"when {path}={glob}" for path, glob in self.when.items()]

    def __str__(self) -> str:
        return " ".join([self.tool, self.rule, *self.conditions])


class AlwaysAllowed(_Scoped, frozen=True, kw_only=True):
    """An "Always allow", for a tool while its definition has this digest."""

    digest: str


class Outcome(StrEnum):
    """How a tool call ended. A JSON-RPC error is logged as ERROR followed by its code."""

    OK = "ok"
    TOOL_ERROR = "tool error"
    ERROR = "error"
    FAILED = "failed"
    NOT_RUN = "did not run"
    MAY_HAVE_RUN = "may have run"
    CANCELLED = "cancelled"
    WAITING = "waiting for approval"


class Space(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A workspace, team, project or site within one account."""

    id: str
    name: str
    spellings: tuple[str, ...] = ()
    """What else the server takes in place of the id."""

    @property
    def label(self) -> str:
        """Its name and id, for a message."""
        return one_line(self.name if self.id in (self.name, UNREADABLE_SPACE.id) else f"{self.name} ({self.id})")


UNREADABLE_SPACE = Space(id="\0", name="one that cannot be read")
"""Stands for a space that a call names in a way that Keyspan cannot read."""


class Options(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Changes to a connection's settings. None leaves one as it is."""

    name: str | None = None
    provider: str | None = None
    way: AuthMethod | None = None
    """If None, a key or headers among the secrets mean KEY."""
    scopes: list[str] | None = None
    client_id: str | None = None
    redirect_uri: str | None = None
    client_metadata_url: str | None = None
    resource: str | None = None
    """An empty string sends no `resource`."""
    issuer: str | None = None
    authorize_params: dict[str, str] | None = None


class Secrets(Struct, frozen=True, kw_only=True):
    """The secrets that a user gives for a connection. `private_key` is PEM text."""

    api_key: str | None = None
    headers: dict[str, str] = {}
    client_secret: str | None = None
    private_key: str | None = None

    def __repr__(self) -> str:
        return "Secrets(…)"


class ActionKind(StrEnum):
    """What a user can do about a problem."""

    SIGN_IN = "sign-in"
    ENTER_KEY = "enter-key"
    ENTER_CLIENT_ID = "enter-client-id"
    CHOOSE_SPACE = "choose-space"
    CHANGE_SETTING = "change-setting"
    REPAIR = "repair"
    RESUME = "resume"
    DROP_PROVIDER = "drop-provider"


_NEED_A_PERSON = ActionKind.SIGN_IN, ActionKind.ENTER_KEY, ActionKind.ENTER_CLIENT_ID


class Action(Struct, frozen=True):
    """A step that fixes a problem: a command in a terminal, a button in the window, a request in a chat."""

    kind: ActionKind
    subject: str
    """The connection's name, or the setting's key."""
    purpose: str
    """Completes "To …", as in "sign in"."""
    command: str

    @classmethod
    def setting(cls, key: str, value: str, purpose: str) -> "Action":
        """Return the action of changing a setting. `value` may be a placeholder, such as PATH."""
        return cls(ActionKind.CHANGE_SETTING, key, purpose, f"keyspan config set {key} {value}".strip())

    @property
    def for_terminal(self) -> str:
        """The sentence that gives a user the command."""
        return f"To {self.purpose}, run: {self.command}"

    @property
    def for_model(self) -> str:
        """The sentence that has a model ask the user. Only a sign-in's command is given, since that needs a person."""
        command = f", or to run: {self.command}" if self.kind in _NEED_A_PERSON else "."
        return f"To {self.purpose}, ask the user to open Keyspan{command}"


def unused_name(wanted: str, taken: Container[str]) -> str:
    """Return `wanted`, with a number added if that is taken."""
    candidates = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
    return next(name for name in candidates if name not in taken)
