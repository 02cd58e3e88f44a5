"""Replaces a file so that a crash leaves either the old one or the new one."""

import os
import stat
import sys
import time
from pathlib import Path


def replace_file(path: Path, content: bytes) -> None:
    """Write through a symlink, and keep the file's permissions. A new file is private to the user."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        _rename(draft, target)
    finally:
        draft.unlink(missing_ok=True)


if sys.platform == "win32":

    def _rename(draft: Path, target: Path) -> None:
        for _ in range(20):  # Windows refuses while another program, often a virus scanner, has the file open.
            try:
                return os.replace(draft, target)
            except PermissionError:
                time.sleep(0.05)
        return os.replace(draft, target)

else:

    def _rename(draft: Path, target: Path) -> None:
        os.replace(draft, target)
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)  # Without this, a power cut can undo the rename.
        finally:
            os.close(folder)
