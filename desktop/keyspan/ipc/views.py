"""What the hub tells its front ends. Times are Unix seconds. Text from a server is raw: show it as text."""

from enum import StrEnum
from typing import Any, Self

from msgspec import Struct

from keyspan.errors import Problem
from keyspan.model import Access, Action, AlwaysAllowed, AuthMethod, Choice, Kind, Reason, Rule, Space, ToolRule

Failure = tuple[str, str, Action | None]
"""A Problem as the control API sends it: what happened, the advice and the action."""


class State(StrEnum):
    """A connection's state, in the words that users see."""

    NEW = "not signed in"
    SIGNING_IN = "signing in"
    CONNECTED = "connected"
    NEEDS_SPACE = "choose a space"
    OFFLINE = "offline"
    LOCKED = "locked"
    EXPIRED = "sign in again"
    REVOKED = "revoked"
    MISCONFIGURED = "fix its settings"
    PAUSED = "paused"


class Badge(StrEnum):
    """What is known of a tool. Its first badge is its kind."""

    READ_ONLY = "read-only"
    WRITE = "write"
    DESTRUCTIVE = "destructive"
    UNLABELLED = "not labelled"
    IDEMPOTENT = "idempotent"
    OPEN_WORLD = "open-world"


class Phase(StrEnum):
    """How far a sign-in has got."""

    PREPARING = "preparing"
    WAITING = "waiting"
    """For the user, at `url`."""
    VERIFYING = "verifying"
    CONFIRMING = "confirming"
    """It is another account than before: answer with ConfirmAccount."""


class View(Struct, frozen=True, kw_only=True):
    """Immutable data for a front end to show."""


class Scope(View, frozen=True, kw_only=True):
    """An OAuth scope, and what it lets Keyspan do."""

    name: str
    meaning: str = ""
    default: bool = False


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
    """A connection, with its account and state."""

    name: str
    url: str
    title: str
    """The provider's name, or else the server's host."""
    provider: str | None
    way: AuthMethod
    state: State
    detail: str
    """What is wrong or worth knowing, and the next step as a terminal shows it. Often empty."""
    cause: str = ""
    """The same without the command, for where `action` is offered beside it."""
    action: Action | None = None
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
    asking: bool
    """Whether Keyspan asks before a tool changes anything."""
    can_revoke: bool
    changed_tools: int
    """How many tools wait for a review."""
    sign_in: SignIn | None
    access: Access = Access.ASK
    access_for: dict[str, Access] = {}
    conditional_rules: list[ToolRule] = []
    approved_for: list[AlwaysAllowed] = []
    """Each "Always allow" for one assistant or project. Those for everyone are among `rules`."""
    also_spaces: list[str] = []
    unreviewed: int = 0
    """How many tools nobody has labelled. ProposeReads settles them."""

    @property
    def is_connected(self) -> bool:
        """Whether the sign-in works, with or without a chosen space."""
        return self.state in (State.CONNECTED, State.NEEDS_SPACE)


class Parameter(View, frozen=True, kw_only=True):
    """One property of a tool's input schema."""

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
    """A tool, and what Keyspan does with a call to it."""

    name: str
    title: str
    description: str
    annotations: dict[str, Any]
    badges: list[Badge]
    parameters: list[Parameter]
    rule: Rule
    """What happens to a call."""
    reason: Reason
    pattern: str | None
    """The user's rule that applies, if one does."""
    changes: list[Change]
    matched: str = ""
    """That rule in full, with its conditions."""
    other_rules: list[str] = []
    """The other rules with conditions that can decide a call to it."""
    labelled_by: str = ""
    """Set if its kind is not the server's own word."""
    depends_on_arguments: bool = False
    """Whether it is a wrapper, or can be made to only propose. Its kind is then the strictest possible."""


class ProposedRead(View, frozen=True, kw_only=True):
    """An unlabelled tool in a review."""

    name: str
    description: str
    digest: str
    is_read: bool
    """What the user said before or, for a tool that they have not reviewed, what it looks like."""
    is_new: bool
    """Whether they have yet to review it as it is now defined."""


class GrantView(View, frozen=True, kw_only=True):
    """Something that an assistant has been allowed for now."""

    id: int
    connection: str
    assistant: str
    tool: str
    """Empty for the whole connection."""
    kind: Kind | None
    ends: float | None
    """None if it lasts until the assistant exits."""


class Argument(View, frozen=True, kw_only=True):
    """One value of a call, for a person to read. Nested values have paths such as `rows[0].title`."""

    path: str
    value: str


class Approval(View, frozen=True, kw_only=True):
    """A tool call that waits for the user's answer."""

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
    other_spaces: list[Space] = []
    """Those that the call names, and that the user has not allowed."""
    wrapper: str = ""
    """The tool through which `tool` is called, if any."""
    folder: str = ""
    """The project that Choice.ALWAYS_PROJECT is for."""
    can_review: bool = False
    """Whether the tool is unlabelled, so that ProposeReads may end such prompts."""


class Link(View, frozen=True, kw_only=True):
    """A link that a tool returned. The URL is a credential: keep it in memory, and off the screen."""

    id: int
    connection: str
    name: str
    url: str
    time: float
    expires_at: float | None


class Activity(View, frozen=True, kw_only=True):
    """A row of the activity log."""

    id: int
    time: float
    assistant: str
    connection: str
    space: str
    tool: str
    """Empty for an event, such as a sign-in or a change of rules."""
    decision: str
    duration_ms: float | None
    outcome: str
    rule: str = ""
    """The user's rule that decided the call, if one did."""


class ProviderView(View, frozen=True, kw_only=True):
    """An entry in the provider catalog."""

    id: str
    title: str
    summary: str
    url: str
    ways: list[AuthMethod]
    """Empty if it needs no sign-in."""
    own_client: bool
    """OAuth needs the user's own client id."""
    scopes: list[Scope]

    def matches(self, search: str) -> bool:
        """Whether its id, title, summary or URL holds the text, in any case."""
        return search.strip().rstrip("/").casefold() in f"{self.id} {self.title} {self.summary} {self.url}".casefold()


class CallResult(View, frozen=True, kw_only=True):
    """A tool's result."""

    is_error: bool
    text: str
    """For a person."""
    json: str
    """The server's whole result."""


class Revocation(View, frozen=True, kw_only=True):
    """How revoking a sign-in went."""

    complete: bool
    """False if the credential may still work at the provider."""
    message: str


class Check(View, frozen=True, kw_only=True):
    """One finding of the doctor. It holds no secret."""

    subject: str
    ok: bool
    detail: str
    remedy: str = ""
    """As a terminal shows it. The window shows `advice`, and offers `action`."""
    advice: str = ""
    action: Action | None = None
    fixable: bool = False
    fixed: bool = False

    @classmethod
    def failed(cls, subject: str, problem: Problem, *, fixable: bool = False) -> Self:
        """Return the finding that reports a problem."""
        step: dict[str, Any] = {"remedy": problem.remedy, "advice": problem.advice, "action": problem.action}
        return cls(subject=subject, ok=False, detail=problem.what, fixable=fixable, **step)

    @property
    def passed(self) -> bool:
        """Whether nothing is left to do about it."""
        return self.ok or self.fixed


class HubInfo(View, frozen=True, kw_only=True):
    """The running hub. `bridges` counts those that are connected."""

    pid: int
    version: str
    home: str
    started: float
    bridges: int


class Event(View, frozen=True, tag=True):
    """What the hub sends unasked. Its class's name is its tag on the wire."""


class Snapshot(Event, frozen=True, kw_only=True):
    """Everything that a front end draws. Watchers get a new one after each change."""

    connections: list[ConnectionView]
    approvals: list[Approval]
    links: list[Link]
    settings: dict[str, str]
    latest_activity: int
    """The id of the newest row; when it grows, read the rows after the last one seen."""
    problem: str
    """Set while config.toml has a mistake that stops every call; the rest is then as it last was."""
    unusable: list[str] = []
    """The connections that config.toml names with a mistake, and that are not listed as they were never valid."""
    notice: str = ""
    """Worth telling once, such as that a damaged state.sqlite was set aside."""
    grants: list[GrantView] = []
    paused: bool = False
    """Whether everything is paused."""

    def checked(self) -> Self:
        """Return this snapshot, or raise its problem, for a caller that must not act on an outdated one."""
        if self.problem:
            raise Problem(self.problem)
        return self


class Progress(Event, frozen=True, kw_only=True):
    """A step of a sign-in, for the client that sent Connect."""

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
