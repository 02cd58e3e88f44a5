"""Every failure that a person is told about.

Problem
├── NeedsUser           a model should read it and pass it on, so it becomes a tool result
│   ├── SignInNeeded
│   ├── Locked
│   └── Refused
├── Outage              trying later may work
│   ├── Unreachable     the request was not sent
│   └── Interrupted     the request may have been sent
├── NotMcp
└── HubDown
"""


class Problem(Exception):
    """Says what happened and what to do next, and holds no secret."""

    def __init__(self, what: str, remedy: str = "") -> None:
        super().__init__(f"{what} {remedy}".strip())
        self.what = what
        self.remedy = remedy


class NeedsUser(Problem):
    """Only the user can put this right."""


class SignInNeeded(NeedsUser):
    """The request did not run, and would with a new sign-in."""

    status = 0
    """401 or 403 if the server refused the request, else 0."""
    challenge = ""
    """The server's WWW-Authenticate header."""


class Locked(NeedsUser):
    """Secrets cannot be read or written now. None is lost."""


class Refused(NeedsUser):
    """Keyspan did not let the request through."""


class Outage(Problem):
    """The network or the server is at fault."""

    retry_after: float = 0


class Unreachable(Outage):
    """No connection was made, so nothing was sent."""


class Interrupted(Outage):
    """The request may have reached the server, and its answer did not come back."""


class NotMcp(Problem):
    """Something answered, but not as an MCP server does."""


class HubDown(Problem):
    """The hub is not running, could not start, or went away."""
