import pytest

from tests.net.proxy import Proxy


@pytest.fixture
def proxy(exit_stack, issuers):
    issuers.append(exit_stack.enter_context(Proxy()))
    return issuers[-1]
