"""A URL that is typed without its scheme."""

import pytest

from keyspan.config.resolve import resolve
from keyspan.errors import Problem
from keyspan.model import Options


@pytest.mark.parametrize(
    ("typed", "advised"),
    [
        ("127.0.0.1:8000/mcp", "http://127.0.0.1:8000/mcp"),
        ("localhost:8000", "http://localhost:8000"),
        ("[::1]:8000/mcp", "http://[::1]:8000/mcp"),
        ("example.com/mcp", "https://example.com/mcp"),
        ("ann:secret@example.com/mcp?key=secret", "https://…@example.com/mcp"),
    ],
)
def test_the_whole_url_is_advised_without_its_secrets(typed, advised):
    with pytest.raises(Problem) as refusal:
        resolve(typed, Options(), {}, {})
    assert refusal.value.remedy == f"Type it as: {advised}"
