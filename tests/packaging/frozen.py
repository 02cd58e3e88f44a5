"""A pytest plugin that turns any test on the frozen programs in $KEYSPAN_TEST_BIN: `-p tests.packaging.frozen`.

The check_*.py files below this folder need it. They change the system, so pytest runs them only when they are named.
"""

import os

from keyspan.system import programs


def pytest_configure():
    programs.FROZEN_FOLDER = os.path.abspath(os.environ["KEYSPAN_TEST_BIN"])
