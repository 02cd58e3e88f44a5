"""Finds the files that ship with Keyspan, and replaces files atomically."""

import os
import stat
import sys
import time
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
RESOURCES = _PACKAGE / "resources" if (_PACKAGE / "resources").is_dir() else _PACKAGE.parents[1] / "resources"
"""Inside the package when installed, and at the top of the checkout when run from one."""


def replace_file(path: Path, content: bytes) -> None:
    """Replace a file so that a crash leaves the old or the new one. Symlinks and permissions are kept."""
    target = path.resolve()
    temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with open(temporary, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            temporary.chmod(stat.S_IMODE(target.stat().st_mode))
        _rename(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


if sys.platform == "win32":

    def _rename(temporary: Path, target: Path) -> None:
        for _ in range(20):  # Windows refuses while another program, often a virus scanner, has the file open.
            try:
                return os.replace(temporary, target)
            except PermissionError:
                time.sleep(0.05)
        return os.replace(temporary, target)

else:

    def _rename(temporary: Path, target: Path) -> None:
        os.replace(temporary, target)
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)  # Without this, a power cut can undo the rename.
        finally:
            os.close(folder)
