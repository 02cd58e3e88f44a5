"""The "Try a tool" dialog."""

import json
from contextlib import suppress

import msgspec
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from keyspan.errors import Problem
from keyspan.ipc.requests import CallTool
from keyspan.ipc.views import CallResult, Parameter, ToolView
from keyspan.text import one_line
from keyspan.tray.hub_client import HubClient
from keyspan.tray.tool_details import BadgeRow
from keyspan.tray.widgets.controls import Button, PrimaryButton, check_box, combo_box, line_edit
from keyspan.tray.widgets.escaping import escape_tooltip
from keyspan.tray.widgets.labels import ElidedLabel, hint, subheading
from keyspan.tray.widgets.layout import MARGIN, STRETCH, column, form, row, scroll_area
from keyspan.tray.widgets.messages import Banner
from keyspan.tray.widgets.text_view import Span, TextView
from keyspan.tray.widgets.theme import Tone
from keyspan.tray.widgets.windows import Dialog

_MAX_FIELDS = 200
_MAX_TEXT_LENGTH = 500_000
_MAX_INDENTED_LENGTH = 50_000
_EXAMPLES = {"integer": "42", "number": "4.2", "array": '["a", "b"]', "object": '{"name": "value"}'}
_BOOLEANS = {"Not set": "", "Yes": "true", "No": "false"}


class TryToolDialog(Dialog):
    """Calls a tool with arguments from a form. The call passes the same checks as an assistant's."""

    def __init__(self, parent: QWidget, hub: HubClient, connection: str, tool: ToolView) -> None:
        super().__init__(parent, "Try a tool")
        self._hub, self._connection, self._tool = hub, connection, tool
        self._result: CallResult | None = None
        self._fields = [(parameter, _make_field(parameter)) for parameter in tool.parameters[:_MAX_FIELDS]]
        self._banner = Banner()
        self._output = TextView("Result", "The result appears here. This is a real call, on your real account.")
        self._show_json = check_box("Show as JSON", lambda _: self._show_result())
        self._run_button = PrimaryButton("Run", self._run)
        fields = form(*((one_line(each.name, 30) + " *" * each.required, field) for each, field in self._fields))
        inputs = scroll_area(fields)
        inputs.setFixedHeight(min(fields.sizeHint().height(), 220))
        self.setLayout(
            column(
                ElidedLabel(tool.name, scale=1.4, bold=True),
                BadgeRow(tool.badges),
                inputs if self._fields else hint("It takes no arguments."),
                self._banner,
                row(subheading("Result"), STRETCH, self._show_json),
                self._output,
                row(STRETCH, Button("Close", self.reject), self._run_button),
                margin=MARGIN,
                grow=self._output,
            )
        )
        self.resize(580, 520)

    def _run(self) -> None:
        try:
            arguments = encode_arguments([(parameter, _text_of(field)) for parameter, field in self._fields])
        except Problem as problem:
            self._on_error(problem)
            return
        self._banner.hide()
        self._run_button.setEnabled(False)
        self._result = None
        self._output.set_paragraphs([[Span("Running…", Tone.MUTED)]])
        request = CallTool(self._connection, self._tool.name, arguments, caller="Keyspan window")
        self._hub.send(self, request, self._on_result, self._on_error)

    def _on_result(self, result: CallResult) -> None:
        self._result = result
        self._run_button.setEnabled(True)
        if result.is_error:
            self._banner.show_message(Tone.DANGER, "The tool reported an error.")
        self._show_result()

    def _on_error(self, problem: Problem) -> None:
        self._run_button.setEnabled(True)
        self._output.set_paragraphs([])
        self._banner.show_problem(problem)

    def _show_result(self) -> None:
        if self._result:
            as_json = self._show_json.isChecked()
            text = _indent_json(self._result.json if as_json else self._result.text) or "It returned nothing."
            spans = [Span(text[:_MAX_TEXT_LENGTH], monospace=as_json)]
            if len(text) > _MAX_TEXT_LENGTH:
                spans.append(
                    Span("\n\nThe rest is too long to show here. For all of it, use: keyspan call", Tone.MUTED)
                )
            self._output.set_paragraphs([spans])


def encode_arguments(values: list[tuple[Parameter, str]]) -> str:
    """Return a JSON object. Values that are not strings go in as typed, so that a long number keeps its digits."""
    members = [f"{json.dumps(parameter.name)}: {_encode(parameter, text)}" for parameter, text in values if text]
    return "{" + ", ".join(members) + "}"


def _encode(parameter: Parameter, text: str) -> str:
    kind = _base_type(parameter)
    if kind == "string":
        return json.dumps(text)
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except msgspec.DecodeError:
        if kind not in _EXAMPLES:
            return json.dumps(text)
        raise Problem(f"“{parameter.name}” is not a valid {kind}.", f"Write it like this: {_EXAMPLES[kind]}") from None
    return text


def _base_type(parameter: Parameter) -> str:
    """Return the first JSON type in one such as "string or null"."""
    return parameter.type.partition(" ")[0]


def _indent_json(text: str) -> str:
    """Indent the text if it is JSON, which many tools return on one line."""
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.format(text) if len(text) <= _MAX_INDENTED_LENGTH else text
    return text


def _make_field(parameter: Parameter) -> QLineEdit | QComboBox:
    field: QLineEdit | QComboBox
    if _base_type(parameter) == "boolean":
        field = combo_box(parameter.name, list(_BOOLEANS))
    else:
        field = line_edit(parameter.name, one_line(parameter.description) or _EXAMPLES.get(_base_type(parameter), ""))
        field.setMaxLength(_MAX_TEXT_LENGTH)
    field.setToolTip(escape_tooltip(parameter.description))
    return field


def _text_of(field: QLineEdit | QComboBox) -> str:
    return field.text() if isinstance(field, QLineEdit) else _BOOLEANS[field.currentText()]
