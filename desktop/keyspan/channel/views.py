"""What the hub tells its front ends. Times are Unix seconds. Text from a server is raw: show it as text."""

from enum import StrEnum
from typing import Any, Self

from msgspec import Struct


class State(StrEnum):
    NEW = "not signed in"
    SIGNING_IN = "signing in"
    CONNECTED = "connected"
    NEEDS_SPACE = "choose a space"
    OFFLINE = "offline"
    LOCKED = "locked"
    EXPIRED = "sign in again"
    REVOKED = "revoked"


class _Typed(StrEnum):
    """Users write these in files, in whatever case."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return next((member for member in cls if member == str(value).strip().lower()), None)


class Way(_Typed):
    """A way to sign in."""

    OAUTH = "oauth"
    KEY = "key"
    CLIENT_CREDENTIALS = "client-credentials"


class Rule(_Typed):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


class Choice(StrEnum):
    """An answer to an approval prompt."""

    DENY = "Deny"
    ONCE = "Allow once"
    SESSION = "Allow until this assistant exits"
    ALWAYS = "Always allow"


class Phase(StrEnum):
    PREPARING = "preparing"
    WAITING = "waiting"
    """For the user, at `url`."""
    VERIFYING = "verifying"
    CONFIRMING = "confirming"
    """It is another account than before: answer with ConfirmAccount."""


class View(Struct, frozen=True, kw_only=True):
    pass


class Scope(View, frozen=True, kw_only=True):
    name: str
    meaning: str = ""
    default: bool = False


class Space(View, frozen=True, kw_only=True):
    id: str
    name: str


class SignIn(View, frozen=True, kw_only=True):
    """A sign-in under way."""

    phase: Phase
    reason: str = ""
    """Why an assistant started it, such as a tool and the scope that it needs."""
    url: str = ""
    user_code: str = ""
    """For the device grant: what the user types at `url`."""
    redirect_uri: str = ""
    """Set if it is fixed, so that the user can register it."""
    deadline: float | None = None
    old_account: str = ""
    new_account: str = ""


class ConnectionView(View, frozen=True, kw_only=True):
    name: str
    url: str
    title: str
    """The provider's name, or else the server's host."""
    provider: str | None
    way: Way
    state: State
    detail: str
    """What is wrong or worth knowing, and the next step. Often empty."""
    cause: str = ""
    """`detail` without its directions to the menu or a terminal, for where a button stands beside it."""
    needs_user: bool
    """The user should act: `detail` says how."""
    account: str
    scopes: list[Scope]
    """Those granted."""
    space: Space | None
    spaces: list[Space]
    last_used: float | None
    last_used_by: str
    sign_in_by: float | None
    """When the provider will end this sign-in, if that is known."""
    assistants: list[str]
    """Those attached now."""
    rules: dict[str, Rule]
    """`{"*": ALLOW}` turns asking off."""
    changed_tools: int
    """How many tools wait for a review."""
    sign_in: SignIn | None


class Parameter(View, frozen=True, kw_only=True):
    name: str
    type: str
    required: bool
    description: str


class Change(View, frozen=True, kw_only=True):
    """One part of a tool's definition that is not as the user last knew it."""

    part: str
    before: str
    after: str


class ToolView(View, frozen=True, kw_only=True):
    name: str
    title: str
    description: str
    annotations: dict[str, Any]
    badges: list[str]
    """Of: read-only, write, destructive, idempotent, open-world, not labelled."""
    parameters: list[Parameter]
    rule: Rule
    """What happens to a call."""
    reason: str
    """Why, in a few words."""
    pattern: str | None
    """The user's rule that applies, if one does."""
    changes: list[Change]


class Argument(View, frozen=True, kw_only=True):
    """One value of a call, for a person to read. Nested values have paths such as `rows[0].title`."""

    path: str
    value: str


class Approval(View, frozen=True, kw_only=True):
    id: int
    assistant: str
    connection: str
    account: str
    space: Space | None
    tool: ToolView
    arguments: list[Argument]
    choices: list[Choice]
    deadline: float
    timed_out: bool
    """The call has been refused. Allowing it now lets an identical retry through once."""


class Link(View, frozen=True, kw_only=True):
    """A preview card. The URL is a credential: keep it in memory, and off the screen."""

    id: int
    connection: str
    name: str
    url: str
    time: float
    expires_at: float | None


class Activity(View, frozen=True, kw_only=True):
    id: int
    time: float
    assistant: str
    connection: str
    space: str
    tool: str
    """Empty for a sign-in event."""
    decision: str
    duration_ms: float | None
    outcome: str


class ProviderView(View, frozen=True, kw_only=True):
    id: str
    title: str
    summary: str
    url: str
    ways: list[Way]
    """Empty if it needs no sign-in."""
    own_client: bool
    """OAuth needs the user's own client id."""
    scopes: list[Scope]


class CallResult(View, frozen=True, kw_only=True):
    is_error: bool
    text: str
    """For a person."""
    json: str
    """The server's whole result."""


class Revocation(View, frozen=True, kw_only=True):
    complete: bool
    """False if the credential may still work at the provider."""
    message: str


class Check(View, frozen=True, kw_only=True):
    """One finding of the doctor. It holds no secret."""

    subject: str
    ok: bool
    detail: str
    remedy: str = ""
    fixable: bool = False
    fixed: bool = False


class HubInfo(View, frozen=True, kw_only=True):
    pid: int
    version: str
    home: str
    started: float
    bridges: int


class Event(View, frozen=True, tag=True):
    pass


class Snapshot(Event, frozen=True, kw_only=True):
    """Everything that a front end draws. Watchers get a new one after each change."""

    connections: list[ConnectionView]
    approvals: list[Approval]
    links: list[Link]
    settings: dict[str, str]
    latest_activity: int
    """The id of the newest row; when it grows, read the rows after the last one seen."""
    problem: str
    """Set while config.toml has a mistake; the rest is then as it last was."""
    notice: str = ""
    """Worth telling once, such as that a damaged state.sqlite was set aside."""


class Progress(Event, frozen=True, kw_only=True):
    """For the client that sent Connect."""

    connection: str
    sign_in: SignIn


class OpenLink(Event, frozen=True, kw_only=True):
    """This client should pass `url` to `open_browser`."""

    url: str


class PickSpace(Event, frozen=True, kw_only=True):
    """For the tray app: an assistant needs a space, so bring up the picker."""

    connection: str


class Raise(Event, frozen=True, kw_only=True):
    """For the tray app: a second launch wants the window shown."""


class Stopping(Event, frozen=True, kw_only=True):
    """For watchers: the user has stopped the hub, so do not start it again unasked."""


AnyEvent = Snapshot | Progress | OpenLink | PickSpace | Raise | Stopping
