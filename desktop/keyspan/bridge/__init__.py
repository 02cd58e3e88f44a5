"""`keyspan-bridge`: the stdio server that assistants spawn.

Dozens run at once, so it imports as little as it can, and only the standard library. It never sees a token.
"""

import os
import sys

from keyspan import __version__

USAGE = """\
Usage: keyspan-bridge NAME|URL [--space ID] [--as ASSISTANT]
       keyspan-bridge --all [--as ASSISTANT]

The stdio MCP server for a Keyspan connection. Assistants run it; `keyspan install` sets them up.

  NAME|URL        The connection. A new URL is added on first use.
  --space ID      Pin this assistant to one space.
  --all           Offer every connection behind three tools.
  --as ASSISTANT  Which assistant this is, for its access and rules. Default: go by the name that it gives.
  --version       Show the version.
  --help          Show this message.
"""


def main() -> int:
    """Run the bridge, and return its exit code."""
    try:
        if sys.stdin is None or sys.stdout is None:
            print("keyspan-bridge: Its stdin or stdout is closed, so it has no assistant to serve.", file=sys.stderr)
            return 1
        if sys.stderr is None:  # Or the hub's socket would get its descriptor.
            sys.stderr = open(os.devnull, "w")  # noqa: SIM115
        return _run(sys.argv[1:])
    except KeyboardInterrupt:
        return 0
    except BrokenPipeError:  # Exiting in the usual way would try to write again, and complain.
        os._exit(1)


def _run(arguments: list[str]) -> int:
    from keyspan.bridge.relay import Relay  # Here, where Ctrl-C is caught.
    from keyspan.errors import Problem

    if "--help" in arguments or "-h" in arguments:
        print(USAGE, end="", flush=True)
        return 0
    if arguments == ["--version"]:
        print(f"keyspan-bridge {__version__}", flush=True)
        return 0
    role = _parse_role(arguments)
    if role is None:
        print(USAGE, end="", file=sys.stderr)
        return 2
    try:
        Relay(role).run()
    except Problem as problem:
        print(f"keyspan-bridge: {problem}", file=sys.stderr)
        return 1
    return 0


def _parse_role(arguments: list[str]) -> dict[str, str] | None:
    """Return what the hub is told of the arguments, or None if they are wrong."""
    role: dict[str, str] = {}
    words = iter(arguments)
    for word in words:
        option, equals, value = word.partition("=")
        if option in ("--space", "--as"):
            key, value = option[2:], value if equals else next(words, "")
        elif word == "--all":
            key, value = "role", "all"
        elif word.startswith("-"):
            return None
        else:
            key, value = "target", word
        if key in role or not value or (key == "as" and value.startswith("-")):
            return None
        role[key] = value
    if "role" in role:
        return None if "target" in role or "space" in role else role
    return {"role": "bridge", **role} if "target" in role else None
