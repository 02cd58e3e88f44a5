"""Edits one entry of a config file's text, and no other character.

The round-trip libraries reflow what they did not change, so here they only parse; an edit is a splice.
"""

from keyspan.assistants.formats.base import Format, Malformed
from keyspan.assistants.formats.json_text import Json
from keyspan.assistants.formats.toml_text import Toml
from keyspan.assistants.formats.yaml_text import Yaml

__all__ = ["FORMATS", "Format", "Json", "Malformed"]

FORMATS: dict[str, Format] = {
    "json": Json(comments=False),
    "jsonc": Json(comments=True),
    "toml": Toml(),
    "yaml": Yaml(),
}
