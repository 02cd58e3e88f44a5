"""YAML, in block or flow style."""

import io
import json
import sys
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode
from ruamel.yaml.reader import ReaderError

from keyspan.assistants.formats import Format, ParseError, line_start, next_line, splice_lines


class Yaml(Format):
    """Edits YAML at the positions that the parser gives for its nodes."""

    def parse(self, text: str) -> Any:
        try:
            return _library().load(text)
        except MarkedYAMLError as error:
            reason = "a key is given twice" if isinstance(error, DuplicateKeyError) else "this is not valid YAML"
            raise ParseError(error.problem_mark.line + 1, reason) from None
        except ReaderError as error:
            raise ParseError(text.count("\n", 0, error.position) + 1, "a control character") from None

    def put(self, text: str, section: str, name: str, entry: dict[str, Any]) -> str:
        root = _library().compose(text)
        if not isinstance(root, MappingNode):
            return splice_lines(text, len(text), len(text), _block({section: {name: entry}}, 0, 2))
        found = _pair(root, section)
        if found is None or (root.flow_style and not isinstance(found[1], MappingNode)):
            return _put(text, root, section, {name: entry}, 2)
        key, servers = found
        if isinstance(servers, MappingNode) and (servers.value or root.flow_style):
            return _put(text, servers, name, entry, _column(servers) - _column(root) if servers.value else 2)
        # The section is empty: `{}`, `null`, or nothing at all. A comment after it stays.
        colon = text.index(":", key.end_mark.index) + 1
        if servers.value != "":
            text = text[:colon] + text[servers.end_mark.index :]
        at = next_line(text, colon)
        return splice_lines(text, at, at, _block({name: entry}, _column(root) + 2, 2))

    def remove(self, text: str, section: str, name: str) -> str:
        section_key, servers = _pair(_library().compose(text), section)
        found = _pair(servers, name)
        if found is None:  # It comes from a merge key.
            return text
        key, value = found
        if servers.flow_style:
            after = text[value.end_mark.index :].lstrip(" ").removeprefix(",").lstrip(" ")
            return text[: key.start_mark.index] + after
        text = splice_lines(text, line_start(text, key.start_mark.index), _block_end(text, key), [])
        if len(servers.value) > 1:
            return text
        colon = text.index(":", section_key.end_mark.index) + 1
        return text[:colon] + " {}" + text[colon:]  # With nothing after it, the section would be null.


def _library() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    yaml.width = sys.maxsize
    yaml.representer.sort_base_mapping_type_on_output = False
    return yaml


def _pair(mapping: MappingNode, name: str) -> Any:
    return next((pair for pair in mapping.value if pair[0].value == name), None)


def _column(mapping: MappingNode) -> int:
    return int(mapping.value[0][0].start_mark.column)


def _put(text: str, mapping: MappingNode, name: str, value: Any, step: int) -> str:
    old = _pair(mapping, name)
    if mapping.flow_style:
        new = json.dumps({name: value}, ensure_ascii=False)[1:-1]
        if old:
            return text[: old[0].start_mark.index] + new + text[old[1].end_mark.index :]
        at = text.index("{", mapping.start_mark.index) + 1
        return text[:at] + new + ", " * bool(mapping.value) + text[at:]
    end = _block_end(text, (old or mapping.value[-1])[0])
    start = line_start(text, old[0].start_mark.index) if old else end
    return splice_lines(text, start, end, _block({name: value}, _column(mapping), step))


def _block_end(text: str, key: Any) -> int:
    """Return where the lines under a key end. A node's own end mark runs on over the next key's comments."""
    end = index = next_line(text, key.start_mark.index)
    while index < len(text):
        line = text[index : next_line(text, index)]
        index += len(line)
        depth = len(line) - len(line.lstrip(" ")) - key.start_mark.column
        if line.strip() and (depth > 0 or (depth == 0 and line.lstrip().startswith(("- ", "]", "}")))):
            end = index
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    return end


def _block(data: dict[str, Any], column: int, step: int) -> list[str]:
    yaml, rendered = _library(), io.StringIO()
    yaml.indent(mapping=step)
    yaml.dump(data, rendered)
    return [" " * column + line for line in rendered.getvalue().splitlines()]
