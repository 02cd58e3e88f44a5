"""Lets the user call a tool from a form. The call passes the same checks as an assistant's."""

import json
from contextlib import suppress

import msgspec
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from keyspan.errors import Problem
from keyspan.ipc.requests import CallTool
from keyspan.ipc.views import CallResult, Parameter, ToolView
from keyspan.text import one_line
from keyspan.tray.kit.badges import Badges
from keyspan.tray.kit.cards import Banner
from keyspan.tray.kit.controls import Button, MainButton, checkbox, field
from keyspan.tray.kit.dialogs import Dialog
from keyspan.tray.kit.labels import Line, caption, hint
from keyspan.tray.kit.layout import MARGIN, STRETCH, column, form, row, scrolling
from keyspan.tray.kit.literal import for_tooltip
from keyspan.tray.kit.prose import Prose, Run
from keyspan.tray.kit.theme import Tone
from keyspan.tray.link import HubLink

_MOST_FIELDS = 200
_MOST_SHOWN = 500_000
_MOST_INDENTED = 50_000
_EXAMPLES = {"integer": "42", "number": "4.2", "array": '["a", "b"]', "object": '{"name": "value"}'}


def encode_arguments(typed: list[tuple[Parameter, str]]) -> str:
    """Return a JSON object. Values that are not text go in as typed, so that a long number keeps its digits."""
    members = [f"{json.dumps(parameter.name)}: {_encode(parameter, text)}" for parameter, text in typed if text]
    return "{" + ", ".join(members) + "}"


def _encode(parameter: Parameter, text: str) -> str:
    kind = _kind(parameter)
    if kind == "string":
        return json.dumps(text)
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except msgspec.DecodeError:
        if kind not in _EXAMPLES:
            return json.dumps(text)
        raise Problem(f"“{parameter.name}” is not a valid {kind}.", f"Write it like this: {_EXAMPLES[kind]}") from None
    return text


def _kind(parameter: Parameter) -> str:
    """The first word of a type such as "array of string" or "string or null"."""
    return parameter.type.partition(" ")[0]


class TryDialog(Dialog):
    def __init__(self, parent: QWidget, hub: HubLink, connection: str, tool: ToolView) -> None:
        super().__init__(parent, "Try a tool")
        self._hub, self._connection, self._tool = hub, connection, tool
        self._result: CallResult | None = None
        self._inputs = [(parameter, _input(parameter)) for parameter in tool.parameters[:_MOST_FIELDS]]
        self._banner = Banner()
        self._output = Prose("Result")
        self._output.setPlaceholderText("The result appears here. This is a real call, on your real account.")
        self._raw = checkbox("Show as JSON", lambda _: self._draw())
        self._run = MainButton("Run", self._call)
        badges = Badges()
        badges.set_badges(tool.badges)
        fields = form(*((one_line(found.name, 30) + " *" * found.required, box) for found, box in self._inputs))
        inputs = scrolling(fields)
        inputs.setFixedHeight(min(fields.sizeHint().height(), 220))
        self.setLayout(
            column(
                Line(tool.name, scale=1.4, bold=True),
                badges,
                inputs if self._inputs else hint("It takes no arguments."),
                self._banner,
                row(caption("Result"), STRETCH, self._raw),
                self._output,
                row(STRETCH, Button("Close", self.reject), self._run),
                margin=MARGIN,
                grow=self._output,
            )
        )
        self.resize(580, 520)

    def _call(self) -> None:
        typed = [
            (found, box.text() if isinstance(box, QLineEdit) else box.currentData()) for found, box in self._inputs
        ]
        try:
            request = CallTool(self._connection, self._tool.name, encode_arguments(typed), caller="Keyspan window")
        except Problem as problem:
            self._fail(problem)
            return
        self._banner.hide()
        self._run.setEnabled(False)
        self._result = None
        self._output.write([[Run("Running…", Tone.QUIET)]])
        self._hub.ask(self, request, self._finish, self._fail)

    def _finish(self, result: CallResult) -> None:
        self._result = result
        self._run.setEnabled(True)
        if result.is_error:
            self._banner.say(Tone.DANGER, "The tool reported an error.")
        self._draw()

    def _fail(self, problem: Problem) -> None:
        self._run.setEnabled(True)
        self._output.write([])
        self._banner.complain(problem)

    def _draw(self) -> None:
        if self._result:
            raw = self._raw.isChecked()
            text = _indented(self._result.json if raw else self._result.text) or "It returned nothing."
            cut = "\n\nThe rest is too long to show here. For all of it, use: keyspan call" * (len(text) > _MOST_SHOWN)
            self._output.write([[Run(text[:_MOST_SHOWN], fixed=raw), Run(cut, Tone.QUIET)]])


def _indented(text: str) -> str:
    """Many tools answer with JSON on one line."""
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.format(text) if len(text) <= _MOST_INDENTED else text
    return text


def _input(parameter: Parameter) -> QLineEdit | QComboBox:
    box: QLineEdit | QComboBox
    if _kind(parameter) == "boolean":
        box = QComboBox()
        box.setAccessibleName(parameter.name)
        for label, value in ("Not set", ""), ("Yes", "true"), ("No", "false"):
            box.addItem(label, value)
    else:
        box = field(parameter.name, one_line(parameter.description) or _EXAMPLES.get(_kind(parameter), ""))
        box.setMaxLength(_MOST_SHOWN)
    box.setToolTip(for_tooltip(parameter.description))
    return box
