"""The copies of an assistant's file that are kept beside it."""

import itertools
import os
import re
import time
from contextlib import suppress
from pathlib import Path

from keyspan.system.files import replace_file

_NEWEST_KEPT = 5


def back_up(path: Path, content: bytes) -> Path:
    stem = f"{path}.keyspan-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (f"{stem}{f'-{number}' if number else ''}.bak" for number in itertools.count())
    backup = Path(next(name for name in names if not os.path.lexists(name)))
    replace_file(backup, content)
    return backup


def prune(path: Path, newest: Path) -> None:
    """Keep the newest few, and the first, which is the file as it was before Keyspan ever changed it."""
    ours = re.compile(rf"{re.escape(path.name)}\.keyspan-\d{{8}}-\d{{6}}(-\d+)?\.bak")
    with suppress(OSError):  # The edit has succeeded, and a backup too many harms nothing.
        older = [each for each in path.parent.iterdir() if ours.fullmatch(each.name) and each != newest]
        older.sort(key=lambda each: (each.lstat().st_mtime_ns, each.stem))
        for backup in older[1 : 1 - _NEWEST_KEPT]:
            backup.unlink()
