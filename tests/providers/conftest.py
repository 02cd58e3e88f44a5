"""Each provider's imitation, under the catalog entry that Keyspan ships for it."""

import pytest

from tests.providers.bucky import Bucky
from tests.providers.busabase import Busabase
from tests.providers.buzzabout import Buzzabout


@pytest.fixture
def listed(keyspan, providers):
    def start(kind):
        keyspan.add_to_catalog(provider := providers(kind))
        return provider

    return start


@pytest.fixture
def bucky(listed):
    return listed(Bucky)


@pytest.fixture
def buzzabout(listed):
    return listed(Buzzabout)


@pytest.fixture
def busabase(listed):
    return listed(Busabase)
