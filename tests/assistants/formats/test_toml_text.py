import tomllib

import pytest

from keyspan.assistants.config_file import FORMATS
from keyspan.assistants.formats import ParseError

TOML = FORMATS["toml"]
ENTRY = {"command": 'C:\\Program Files\\"x"\\é.exe', "env": {"A": "b"}}

SHAPES = {
    "table": "[s.a]\nx = 1\n\n[s.a.env]\nY = '#'\n\n# about b\n[s.b]\nx = 2\n",
    "tables far apart": "[s.a]\nx = 1\n[other]\nz = 0\n# about b\n[s.b]\nx = 2\n[s.a.env]\ny = 1\n",
    "quoted header": "[ \"s\" . 'a' ]  # [s.b]\nx = [\n  ['[s.b]'],\n]\n# about b\n[s.b]\nx = 2",
    "inline entries": "[s]\na = { x = 1 }\n# about b\nb = { x = 2 }\n",
    "dotted keys": "s.a.x = 1\n# about b\ns.b.x = 2\ns.a.y = '''\n[s.b]\n'''\n[other]\nz = 0\n",
    "inline section": "# about b\ns = { a = { x = 1 }, b = { x = 2 } }\nz = 0\n",
    "windows line ends": "[s.a]\r\nx = 1\r\n\r\n# about b\r\n[s.b]\r\nx = 2\r\n",
    "array of tables": "[[s.a.list]]\nx = 1\n[[s.a.list]]\nx = 2\n# about b\n[s.b]\nx = 2\n",
}
each_shape = pytest.mark.parametrize("text", SHAPES.values(), ids=SHAPES)


@each_shape
@pytest.mark.parametrize("name", ["a", "new", "dotted.name"])
def test_an_entry_is_added_or_replaced(text, name):
    data = tomllib.loads(text)
    data["s"][name] = ENTRY

    edited = TOML.put(text, "s", name, ENTRY)

    assert tomllib.loads(edited) == data
    assert "# about b" in edited
    assert ("\n" in edited.replace("\r\n", "")) == ("\r" not in text)


@each_shape
def test_an_entry_is_removed_whole_and_its_neighbours_comment_stays(text):
    data = tomllib.loads(text)
    del data["s"]["a"]

    edited = TOML.remove(text, "s", "a")

    assert tomllib.loads(edited) == data
    assert "# about b" in edited


@pytest.mark.parametrize(
    "text", ["", "z = 0", "# only a comment\n", *(SHAPES[k] for k in SHAPES if k != "inline section")]
)
def test_removing_undoes_adding(text):
    assert TOML.remove(TOML.put(text, "s", "new", ENTRY), "s", "new") == text


@pytest.mark.parametrize("text", ["[s.a]\nx = 1\nx = 2\n", "[s.a]\nx = 1\n[s.a]\n", "[s.a]\nx = 1\ny = C:\\z\n"])
def test_a_mistake_is_found_on_its_line(text):
    with pytest.raises(ParseError) as caught:
        TOML.parse(text)
    assert caught.value.line == 3
