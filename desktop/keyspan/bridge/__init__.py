"""`keyspan-bridge`: the stdio server that assistants spawn.

Dozens run at once, so it imports as little as it can, and only the standard library. It never sees a token.
"""

import os
import sys

from keyspan import __version__

USAGE = """\
Usage: keyspan-bridge NAME|URL [--space ID]
       keyspan-bridge --all

The stdio MCP server for a Keyspan connection. Assistants run it; `keyspan install` sets them up.

  NAME|URL    The connection. A new URL is added on first use.
  --space ID  Pin this assistant to one space.
  --all       Offer every connection behind two tools.
  --version   Show the version.
  --help      Show this message.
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
    words = [word for text in arguments for word in (text.split("=", 1) if text.startswith("--space=") else [text])]
    match words:
        case ["--all"]:
            return {"role": "all"}
        case [target] if not target.startswith("-"):
            return {"role": "bridge", "target": target}
        case [target, "--space", space] | ["--space", space, target] if space and not target.startswith("-"):
            return {"role": "bridge", "target": target, "space": space}
    return None
