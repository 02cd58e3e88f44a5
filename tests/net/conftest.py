import pytest

from tests.net.company import Proxy


@pytest.fixture
def proxy(surroundings, issuers):
    issuers.append(surroundings.enter_context(Proxy()))
    return issuers[-1]
