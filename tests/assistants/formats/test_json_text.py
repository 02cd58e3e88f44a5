import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from keyspan.assistants.config_file import FORMATS
from keyspan.assistants.formats import ParseError

JSONC = FORMATS["jsonc"]
ENTRY = {"c": 1}
untimed = settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])

gaps = st.lists(st.sampled_from([" ", "\t", "\n", "\r\n", '// a, "b" } \n', "/* ] , \n */"]), max_size=3).map("".join)
values = st.sampled_from(['"//"', '"\\" /* ,}"', "1.50", "[1,]", "{}", '{"s": {"new": null}}'])


@st.composite
def objects(draw, members):
    parts = [f'{draw(gaps)}"{name}"{draw(gaps)}:{draw(gaps)}{value}{draw(gaps)}' for name, value in members.items()]
    trailing = draw(st.sampled_from(["", ","])) if parts else ""
    return "{" + ",".join(parts) + trailing + draw(gaps) + "}"


@st.composite
def files(draw):
    servers = draw(objects(draw(st.dictionaries(st.sampled_from("abc"), values))))
    members = draw(st.permutations([("x", draw(values)), ("s", servers)]))
    return draw(gaps) + draw(objects(dict(members[: draw(st.integers(0, 2))]))) + draw(gaps)


def survives_in(before, after):
    characters = iter(after)
    return all(character in characters for character in before)


@untimed
@given(files())
def test_adding_an_entry_only_inserts_text(text):
    data = JSONC.parse(text)

    edited = JSONC.put(text, "s", "new", ENTRY)

    assert JSONC.parse(edited) == data | {"s": data.get("s", {}) | {"new": ENTRY}}
    assert survives_in(text, edited)


@untimed
@given(files(), st.sampled_from("abc"))
def test_removing_an_entry_only_deletes_text(text, name):
    text = JSONC.put(text, "s", name, ENTRY)
    data = JSONC.parse(text)
    del data["s"][name]

    edited = JSONC.remove(text, "s", name)

    assert JSONC.parse(edited) == data
    assert survives_in(edited, text)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", '{\n  "s": {\n    "new": {\n      "c": 1\n    }\n  }\n}\n'),
        ("// empty\r\n", '// empty\r\n{\r\n  "s": {\r\n    "new": {\r\n      "c": 1\r\n    }\r\n  }\r\n}\r\n'),
        ('{\n\t"s": {}\n}', '{\n\t"s": {\n\t\t"new": {\n\t\t\t"c": 1\n\t\t}\n\t}\n}'),
        ('{"s": null}', '{"s": {"new": {"c": 1}}}'),
        ('{"s": {"new": 0, "b": 2}}', '{"s": {"new": {"c": 1}, "b": 2}}'),
        ('{"s": {"a": 1}, "s": {"b": 2}}', '{"s": {"a": 1}, "s": {"b": 2, "new": {"c": 1}}}'),
    ],
    ids=["empty", "only a comment", "tabs", "null section", "replaced in place", "section pasted twice"],
)
def test_an_entry_takes_the_style_of_its_file(before, after):
    assert JSONC.put(before, "s", "new", ENTRY) == after


@pytest.mark.parametrize(
    "text",
    [
        '{\n  "s": {}\n}\n',
        '{\n  "s": {\n    // none yet\n  }\n}\n',
        '{\n  "s": {  \n    "a": 1  \n  }\n}\n',
        '{\n  "s": {\r\n    "a": 1\r\n  }\n}\n',
        '{\n  "s": {\n    "a": 1, // mine\n  },\n}\n',
    ],
    ids=["empty section", "only a comment", "trailing spaces", "mixed line ends", "trailing comma"],
)
def test_removing_undoes_adding(text):
    assert JSONC.remove(JSONC.put(text, "s", "new", ENTRY), "s", "new") == text


def test_an_entry_given_twice_is_removed_twice():
    assert json.loads(JSONC.remove('{"s": {"a": 1, "b": 2, "a": 3}}', "s", "a")) == {"s": {"b": 2}}


@pytest.mark.parametrize(("text", "reason"), [('{\n"a": 1,\n}', "a trailing comma"), ("{\n// b\n}", "a comment")])
def test_plain_json_refuses_what_its_assistant_could_not_read(text, reason):
    with pytest.raises(ParseError, match=reason) as caught:
        FORMATS["json"].parse(text)
    assert caught.value.line == 2
