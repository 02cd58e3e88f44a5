"""What front ends ask of the hub. A request's type argument is its reply; a failure arrives as a Problem."""

from enum import StrEnum
from typing import Generic, TypeVar

from msgspec import Struct, field

from keyspan.ipc.views import (
    Activity,
    CallResult,
    Check,
    ConnectionView,
    HubInfo,
    ProposedRead,
    ProviderView,
    Revocation,
    Scope,
    Snapshot,
    ToolView,
)
from keyspan.model import Access, Choice, Options, Rule, Secrets

Reply = TypeVar("Reply")

SETTINGS = {
    "key-file": "Keep secrets in a file encrypted with this key, in place of the keychain",
    "proxy": "An HTTP proxy such as http://user@host:3128, or 'none' to ignore the environment's",
    "proxy-password": "The proxy's password, kept with the other secrets",
    "no-proxy": "Hosts to reach without the proxy, separated by commas",
    "ca-file": "PEM certificates to trust, besides the system's",
}


class Role(StrEnum):
    """What a client that watches can do for the user."""

    TRAY = "tray"
    """Answers approvals, opens the browser and picks spaces."""
    APPROVER = "approver"
    CALLER = "caller"
    """Answers approvals for its own CallTool only."""
    OBSERVER = "observer"


class Request(Struct, Generic[Reply], frozen=True, tag=True):
    """A control request. Its class's name is its tag on the wire."""


class ForConnection(Request[Reply], frozen=True):
    """A request about one connection."""

    name: str


class Status(Request[Snapshot], frozen=True):
    """Get the current Snapshot."""


class Watch(Request[Snapshot], frozen=True):
    """Get a Snapshot event after each change from now on. One that a request causes comes before its reply."""

    role: Role = Role.OBSERVER


class About(Request[HubInfo], frozen=True):
    """Describe the hub's process."""


class Stop(Request[None], frozen=True):
    """Stop the hub. The connection closes once it has stopped. Without `force`, it refuses to lose anything."""

    force: bool = False


class ShowWindow(Request[bool], frozen=True):
    """Raise the tray app's window. False if none is running."""


class ListProviders(Request[list[ProviderView]], frozen=True):
    """List the catalog's providers."""


class GetConnection(ForConnection[ConnectionView], frozen=True):
    """Describe one connection."""


class ListScopes(Request[list[Scope]], frozen=True):
    """Ask the server which scopes it offers. `target` is a connection, a URL or a provider."""

    target: str


class Add(Request[ConnectionView], frozen=True):
    """Save a connection to a URL or provider, with no network. For one that exists, change its options."""

    target: str
    options: Options = field(default_factory=Options)
    secrets: Secrets = field(default_factory=Secrets)


class Connect(Add, frozen=True):
    """Add if new, sign in, verify and list the spaces, with Progress and OpenLink events on the way.

    The reply's state is NEEDS_SPACE if the user must pick one. Disconnecting cancels the sign-in.
    For a second account, give the URL or provider and a new `options.name`.
    """

    space: str | None = None
    browser: bool = True
    device: bool = False


class CancelSignIn(ForConnection[None], frozen=True):
    """Cancel a connection's sign-in that is under way."""


class PasteRedirect(ForConnection[None], frozen=True):
    """Finish a sign-in with the address at which a browser on another machine ended up."""

    url: str


class ConfirmAccount(ForConnection[None], frozen=True):
    """Accept or refuse a sign-in that turned out to be for another account than before."""

    accept: bool


class Revoke(ForConnection[Revocation], frozen=True):
    """Revoke a connection's sign-in and delete its tokens."""


class Remove(ForConnection[Revocation], frozen=True):
    """Revoke a connection's sign-in, then forget the connection."""


class ListTools(ForConnection[list[ToolView]], frozen=True):
    """List a connection's tools, denied ones included: from the server if it answers soon, else as saved."""

    assistant: str | None = None
    folder: str | None = None
    """With these, each tool says what happens to the calls of that assistant in that folder."""


class CallTool(ForConnection[CallResult], frozen=True):
    """Call a tool, through the same checks as an assistant's call. A refusal is a Problem."""

    tool: str
    arguments: str = "{}"
    """JSON text."""
    caller: str = "keyspan call"


class ListSpaces(ForConnection[ConnectionView], frozen=True):
    """Ask the server for the account's spaces again."""


class FindSpace(ForConnection[str], frozen=True):
    """Return the id of a space, given its name or id. Before the spaces have been listed, it is taken to be an id."""

    space: str


class ChooseSpace(ForConnection[ConnectionView], frozen=True):
    """Choose a connection's space, by name or id."""

    space: str


class SetRules(ForConnection[None], frozen=True):
    """Set rules by glob. None removes the rule, or the "Always allow", with these very conditions."""

    rules: dict[str, Rule | None]
    assistant: str | None = None
    folder: str | None = None
    """A whole path."""
    when: dict[str, str] = {}


class SetAccess(ForConnection[ConnectionView], frozen=True):
    """Set everyone's access, or one assistant's. None goes back to `ask`, or to everyone's."""

    access: Access | None
    assistant: str | None = None


class SetAlsoSpaces(ForConnection[ConnectionView], frozen=True):
    """Set the ids of the spaces that a call may name besides the chosen one."""

    spaces: list[str]


class SetPaused(Request[None], frozen=True):
    """Pause or resume one connection, or everything. Resuming everything also resumes each connection."""

    paused: bool
    name: str | None = None


class EndGrant(Request[None], frozen=True):
    """End one of a Snapshot's grants."""

    grant: int


class ProposeReads(ForConnection[list[ProposedRead]], frozen=True):
    """List the tools that neither the server nor the catalog labels."""


class ConfirmReads(ForConnection[ConnectionView], frozen=True):
    """Save a review: the reply to ProposeReads, with `is_read` as the user wants it."""

    tools: list[ProposedRead]


class SetAsking(ForConnection[None], frozen=True):
    """Change everyone's access between `ask` and `trust`. It never lifts `read` or `off`."""

    asking: bool


class Answer(Request[None], frozen=True):
    """Answer an approval prompt."""

    approval: int
    choice: Choice
    reason: str = ""
    """With a denial, what the model is told."""


class Review(ForConnection[None], frozen=True):
    """Accept a changed tool as it now is, or else have it ask every time."""

    tool: str
    accept: bool


class ReadActivity(Request[list[Activity]], frozen=True):
    """Read rows of the activity log, newest first. `after` and `before` are row ids."""

    name: str | None = None
    search: str = ""
    """Matches the assistant, space, tool, decision or outcome."""
    after: int | None = None
    before: int | None = None
    limit: int = 200


class SetSetting(Request[str], frozen=True):
    """Change one of SETTINGS, or unset it with None. The reply says what was done."""

    key: str
    value: str | None


class Diagnose(Request[list[Check]], frozen=True):
    """Run the hub's checks, which cover everything but the assistants' entries."""

    name: str | None = None
    fix: bool = False
