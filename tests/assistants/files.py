"""Assistants' files as users have them.

Each sample has a remote entry called `wiki`, with the key PLAIN-2. Some hold another secret, PLAIN-1.
"""

import json
import os
import sys
import tomllib
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from keyspan.assistants import find
from keyspan.assistants.config_file import FORMATS

SAMPLES = {path.stem: path for path in sorted((Path(__file__).parent / "samples").iterdir())}
SAMPLE_URL = "http://127.0.0.1:9/mcp"
each_assistant = pytest.mark.parametrize("assistant", SAMPLES)
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX permissions and symlinks")

_READERS = {"json": json.loads, "jsonc": FORMATS["jsonc"].parse, "toml": tomllib.loads, "yaml": YAML(typ="safe").load}


def place(assistant, content=None):
    """Give the assistant a file: by default, its sample. `content` is bytes, text, or servers by name."""
    described = find(assistant)
    test_home = Path(os.environ["KEYSPAN_HOME"]).parent
    assert described.path.is_relative_to(test_home), "A variable leads to the real user's file"
    if isinstance(content, dict):
        content = json.dumps({described.section: content}, indent=2)
    content = SAMPLES[assistant].read_bytes() if content is None else content
    described.path.parent.mkdir(parents=True, exist_ok=True)
    described.path.write_bytes(content.encode() if isinstance(content, str) else content)
    return described.path


def servers(assistant):
    """Read the entries in the assistant's file, with a parser that is not Keyspan's where there is one."""
    described = find(assistant)
    return _READERS[described.format](described.path.read_text("utf-8-sig"))[described.section]


def backups(path):
    """List the backups of a file."""
    return sorted(path.parent.glob(f"{path.name}.keyspan-*.bak"))
