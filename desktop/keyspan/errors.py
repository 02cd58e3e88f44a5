"""Every failure that a person is told about.

Problem
├── NeedsUser           a model should read it and pass it on, so it becomes a tool result
│   ├── SignInNeeded
│   ├── Locked
│   └── Refused
│       └── Sandboxed
├── Unavailable         trying later may work
│   ├── NotSent
│   └── MayHaveRun
├── Unsupported
└── HubDown
    └── HubUnresponsive
"""

TYPE_CHECKING = False  # The bridge imports this module, and cannot spare the time to import `typing`.
if TYPE_CHECKING:
    from collections.abc import Iterable

    from keyspan.model import Action


class Problem(Exception):
    """A failure that says what happened and what to do next. It holds no secret.

    `advice` reads well anywhere. `action` is a step that each front end offers in its own way, and `remedy` is both
    as a terminal shows them.
    """

    def __init__(self, what: str, advice: str = "", action: "Action | None" = None) -> None:
        self.what, self.advice, self.action = what, advice, action
        self.remedy = f"{advice} {action.for_terminal}".strip() if action else advice
        super().__init__(f"{what} {self.remedy}".strip())

    @property
    def for_model(self) -> str:
        """The message for a model, which is to ask the user and not take the action itself."""
        return " ".join(filter(None, [self.what, self.advice, self.action.for_model if self.action else ""]))


class NeedsUser(Problem):
    """Only the user can put this right."""


class SignInNeeded(NeedsUser):
    """The request did not run, and would with a new sign-in."""

    def __init__(self, what: str, action: "Action | None" = None, challenge: dict[str, str] | None = None) -> None:
        super().__init__(what, action=action)
        self.challenge = challenge
        """The parameters of the server's Bearer challenge. None if the request never reached the server."""
        self.missing_scope = missing_scope(challenge or {})


class Locked(NeedsUser):
    """Secrets cannot be read or written now. None is lost."""


class Refused(NeedsUser):
    """Keyspan did not let the request through."""


class Sandboxed(Refused):
    """The client cannot write to Keyspan's home, so it may only list and call tools."""

    def __init__(self) -> None:
        what = "This process cannot write to Keyspan's home, as in a sandbox, so it can only list and call tools."
        super().__init__(what, "Only the user can do the rest, in the Keyspan app or their own terminal.")


class Unavailable(Problem):
    """The network or the server is at fault."""

    retry_after: float = 0


class NotSent(Unavailable):
    """No connection was made, so the request did not run."""


class MayHaveRun(Unavailable):
    """The request may have reached the server, and its answer did not come back."""


class Unsupported(Problem):
    """Something answered, but not as an MCP server does."""


class HubDown(Problem):
    """The hub is not running, could not start, or went away."""


class HubUnresponsive(HubDown):
    """The hub's process exists, but answers nothing."""

    def __init__(self, what: str = "Keyspan's hub is not responding.") -> None:
        super().__init__(what, "End it with `keyspan hub stop`; it starts again when it is needed.")


def missing_scope(challenge: dict[str, str]) -> str | None:
    """Return the scope that a valid token lacks, which a server may leave unnamed. None if it lacks none."""
    return challenge.get("scope", "") if challenge.get("error") == "insufficient_scope" else None


def unknown_connection(name: str, known: "Iterable[str]") -> Problem:
    """Return the failure for a name that no connection has."""
    from keyspan.text import one_line, suggestion

    return Problem(
        f"There is no connection named '{one_line(name)}'.{suggestion(name, known)}",
        "See `keyspan list`, or add one with: keyspan connect URL",
    )
