import pytest

from keyspan.guard.spaces import space_called
from keyspan.model import Space

SPACES = [Space(id=key, name=name) for key, name in {"1": "Work", "2": "Ops", "3": "OPS", "4": "1"}.items()]


@pytest.mark.parametrize(("typed", "meant"), [("1", "1"), ("work", "1"), ("OPS", "3"), ("ops", None), ("wor", None)])
def test_a_space_is_found_only_where_one_alone_can_be_meant(typed, meant):
    found = space_called(typed, SPACES)
    assert (found and found.id) == meant
