import pytest

from keyspan.assistants.config_file import FORMATS
from keyspan.assistants.formats import ParseError

YAML = FORMATS["yaml"]
ENTRY = {"cmd": "C:\\Program Files\\a: #b\\é.exe", "args": ["--all", "123", "no"]}

SHAPES = {
    "block": "s:\n  a:\n    x: |\n      text\n      # text too\n\n  # about b\n  b:\n    x: 2\n\n# last\nz: 0\n",
    "wide indent": "---\ns:\n    a:\n        x:\n        - 1\n    # about b\n    b: {x: 2}\n...\n",
    "no last line end": "s:\n  a: {x: 1}\n  # about b\n  b:\n    x: 2",
    "windows line ends": "s:\r\n  a:\r\n    x: 1\r\n  # about b\r\n  b:\r\n    x: 2\r\n",
    "alias": "z: &z {x: 1}\ns:\n  a: *z\n  # about b\n  b: *z\ny: 1\n",
    "flow": "s: {a: {x: 1}, b: {x: 2}}  # about b\n",
    "json": '# about b\n{\n  "s": {\n    "a": {"x": 1},\n    "b": {"x": 2}\n  }\n}\n',
}
each_shape = pytest.mark.parametrize("text", SHAPES.values(), ids=SHAPES)


@each_shape
@pytest.mark.parametrize("name", ["a", "new", "123"])
def test_an_entry_is_added_or_replaced(text, name):
    data = YAML.parse(text)
    data["s"][name] = ENTRY

    edited = YAML.put(text, "s", name, ENTRY)

    assert YAML.parse(edited) == data
    assert "# about b" in edited


@each_shape
def test_an_entry_is_removed_whole_and_its_neighbours_comment_stays(text):
    data = YAML.parse(text)
    del data["s"]["a"]

    edited = YAML.remove(text, "s", "a")

    assert YAML.parse(edited) == data
    assert "# about b" in edited


@pytest.mark.parametrize("text", [*SHAPES.values(), "s: {}  # none yet\nz: 0\n"])
def test_removing_undoes_adding(text):
    assert YAML.remove(YAML.put(text, "s", "new", ENTRY), "s", "new") == text


@pytest.mark.parametrize(
    "text", ["", "---\n", "# nothing\n", "z: 0", "s:\nz: 0\n", "s: null # c\n", "s:", "{}", "{s: null}"]
)
def test_a_missing_or_empty_section_is_filled(text):
    assert YAML.parse(YAML.put(text, "s", "new", ENTRY)) == (YAML.parse(text) or {}) | {"s": {"new": ENTRY}}


@pytest.mark.parametrize("text", ["s:\n  a: SECRET\n  a: 2\n", "s:\n  a: SECRET\n\tb: 2\n", "s:\n  a: 1\n  b: \x00\n"])
def test_a_mistake_is_found_on_its_line_and_no_value_is_quoted(text):
    with pytest.raises(ParseError) as caught:
        YAML.parse(text)
    assert caught.value.line == 3
    assert "SECRET" not in str(caught.value)
