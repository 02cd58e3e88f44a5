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
from windows import msi

VERSION = runpy.run_path("desktop/keyspan/__init__.py")["__version__"]


def package(*arguments: str) -> tuple[Any, Path]:
    """Run `briefcase package`, which by itself reads only pyproject.toml. Return the app's config and the installer."""
    console = Console()
    command_class, rest = parse_cmdline(["package", *arguments, "--no-input"], console=console)
    command = command_class(console=console)
    options, overrides = command.parse_options(extra=rest)
    command.parse_config(Path("briefcase.toml").resolve(), overrides=overrides | {"version": VERSION})
    if sys.platform == "win32":
        _amend_before_compiling(command)
    command(**options)
    app = command.apps["keyspan"]
    return app, command.distribution_path(app)


def _amend_before_compiling(command: Any) -> None:
    """Amend the MSI's source, which Briefcase generates anew and compiles within one command."""
    package_app = command.package_app

    def amend_and_package(app: Any, **options: Any) -> Any:
        msi.amend(command.bundle_path(app) / f"{app.app_name}.wxs")
        return package_app(app, **options)

    command.package_app = amend_and_package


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
