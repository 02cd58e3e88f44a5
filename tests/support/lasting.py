"""An installation that several tests share, where a hub's start for each would be most of their time."""

from contextlib import contextmanager

import pytest

from tests.support.installation import Installation

ISSUED = set()
"""The tokens of every provider that has stopped, since such an installation outlives its providers."""


@contextmanager
def lasting_installation(folder):
    with pytest.MonkeyPatch.context() as monkeypatch:
        installation = Installation(folder, monkeypatch)
        try:
            yield installation
        finally:
            installation.close()
        installation.assert_clean(ISSUED)
