"""Has Briefcase wrap the frozen folder as this system's installer."""

import os
import runpy
import sys
from pathlib import Path
from typing import Any

from briefcase.cmdline import parse_cmdline
from briefcase.console import Console
from briefcase.exceptions import BriefcaseError
from linux import deb

VERSION = runpy.run_path("desktop/keyspan/__init__.py")["__version__"]


def package(*arguments: str) -> tuple[Any, Path]:
    """Run `briefcase package`, which by itself reads only pyproject.toml. Return the app's config and the installer."""
    console = Console()
    command_class, rest = parse_cmdline(["package", *arguments, "--no-input"], console=console)
    command = command_class(console=console)
    options, overrides = command.parse_options(extra=rest)
    command.parse_config(Path("briefcase.toml").resolve(), overrides=overrides | {"version": VERSION})
    command(**options)
    app = command.apps["keyspan"]
    return app, command.distribution_path(app)


def main() -> None:
    if sys.platform == "linux":
        deb.build(lambda: package("--packaging-format=deb", "--adhoc-sign"))
    else:
        identity = os.environ.get("KEYSPAN_SIGNING_IDENTITY")
        signing = f"--identity={identity}" if identity else "--adhoc-sign"
        package(f"--packaging-format={'dmg' if sys.platform == 'darwin' else 'msi'}", signing)


if __name__ == "__main__":
    try:
        main()
    except BriefcaseError as error:
        sys.exit(str(error))
