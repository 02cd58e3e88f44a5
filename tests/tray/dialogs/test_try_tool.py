import pytest

from keyspan.errors import Problem
from keyspan.ipc.views import Parameter
from keyspan.tray.dialogs.try_tool import encode_arguments


def typed(kind, text):
    return [(Parameter(name="x", type=kind, required=False, description=""), text)]


@pytest.mark.parametrize(
    ("kind", "text", "encoded"),
    [
        ("string", "007", '{"x": "007"}'),
        ("string", 'true, "y": 1', '{"x": "true, \\"y\\": 1"}'),
        ("string", "", "{}"),
        ("integer", "12345678901234567890123", '{"x": 12345678901234567890123}'),
        ("array", '["a"]', '{"x": ["a"]}'),
        ("any", "some words", '{"x": "some words"}'),
    ],
)
def test_what_is_typed_becomes_a_value_of_the_parameters_type(kind, text, encoded):
    assert encode_arguments(typed(kind, text)) == encoded


@pytest.mark.parametrize(("kind", "text"), [("integer", "1,000"), ("number", "NaN"), ("object", "{a: 1}")])
def test_a_mistake_names_the_parameter_and_gives_an_example(kind, text):
    with pytest.raises(Problem, match=f"“x” is not a valid {kind}. Write it like this"):
        encode_arguments(typed(kind, text))


def try_tool(user, name):
    user.control("Views of this connection").setCurrentIndex(1)
    user.pick("Tools", name)
    user.click("Try it…")


def test_the_result_is_plain_unless_json_is_asked_for(demo, app, user):
    try_tool(user, "echo")
    user.type("text", "Hello there")
    user.click("Run")
    user.wait(lambda: user.control("Result").toPlainText() == "Hello there")
    user.click("Show as JSON")
    user.sees('"content"')


def test_a_write_is_asked_about_as_an_assistants_would_be(demo, app, user):
    try_tool(user, "add_note")
    user.type("title", "Welcome")
    user.click("Run")
    user.click("Allow once")
    user.sees("The tool reported an error.", "already a note called 'Welcome'")


def test_a_result_that_is_json_on_one_line_is_indented(demo, app, user):
    try_tool(user, "echo")
    user.type("text", '{"id":12345678901234567890123}')
    user.click("Run")
    user.sees('{\n  "id": 12345678901234567890123\n}')
