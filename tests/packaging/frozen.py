"""A pytest plugin that turns any test on the frozen programs in $KEYSPAN_TEST_BIN: `-p tests.packaging.frozen`.

The check_*.py files below this folder need it. They change the system, so pytest runs them only when they are named.
"""

import os
import re

from keyspan.system import programs


def pytest_configure():
    programs.FROZEN_FOLDER = os.path.abspath(os.environ["KEYSPAN_TEST_BIN"])


def notices_in(folder):
    """The sections of the third-party notices, by title."""
    _, *parts = re.split(r"\n={79}\n(.+)\n={79}\n", (folder / "THIRD-PARTY-NOTICES.txt").read_text(encoding="utf-8"))
    return dict(zip(parts[::2], parts[1::2], strict=True))
