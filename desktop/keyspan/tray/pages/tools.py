"""A connection's tools: search them, read about them, set their rules, review changes and try them."""

import glob
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QSplitter, QWidget

from keyspan.errors import Problem
from keyspan.ipc.requests import ListTools, Review, SetRules
from keyspan.ipc.views import ConnectionView, ToolView
from keyspan.model import Rule
from keyspan.tray import tool_text
from keyspan.tray.background import Errand
from keyspan.tray.kit.controls import Button, MainButton, search_field
from keyspan.tray.kit.dialogs import present
from keyspan.tray.kit.labels import Line
from keyspan.tray.kit.layout import column, panel, row
from keyspan.tray.kit.prose import Paragraph, Prose, Run, sections
from keyspan.tray.kit.theme import Tone
from keyspan.tray.link import HubLink
from keyspan.tray.pages.tool_table import RULES, ToolTable
from keyspan.tray.prompts.try_tool import TryDialog
from keyspan.tray.wording import count

_USUAL_SPLIT, _REVIEW_SPLIT = (600, 340), (300, 640)
_FILTERS: dict[str, Callable[[ToolView], object]] = {
    "All tools": lambda _: True,
    "Allowed": lambda tool: tool.rule is Rule.ALLOW,
    "Asked about": lambda tool: tool.rule is Rule.ASK,
    "Denied": lambda tool: tool.rule is Rule.DENY,
    "Changed": lambda tool: tool.changes,
}


class ToolsTab(QWidget):
    def __init__(self, hub: HubLink) -> None:
        super().__init__()
        self._hub = hub
        self._name = ""
        self._version: object = None
        self._loading = Errand()
        self._tools: list[tuple[ToolView, str]] = []
        self._why_empty = ""
        self.search = search_field("Search tools")
        self._filter = QComboBox()
        self._filter.setAccessibleName("Show")
        self._filter.addItems(list(_FILTERS))
        self._table = ToolTable()
        self._table.steer_from(self.search)
        self._details = Prose("About the tool")
        self._details.setPlaceholderText("Select a tool to read about it. Select several to set their rule at once.")
        self._count = Line(tone=Tone.QUIET)
        self._rule, self._try = Button("Set rule"), Button("Try it…", self._open_try)
        self._rule.setMenu(self._table.rule_menu)
        keep, accept = partial(self._review, False), partial(self._review, True)
        self._verdict = panel(row(Button("Keep asking", keep), MainButton("Accept the change", accept)))
        split = self._split = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=8)
        split.addWidget(self._table)
        split.addWidget(self._details)
        split.setSizes(_USUAL_SPLIT)
        actions = row(self._count, self._rule, self._try, self._verdict, grow=self._count)
        self.setLayout(column(14, row(self.search, self._filter, grow=self.search), split, actions, grow=split))
        self.search.textChanged.connect(self._apply_filter)
        self._filter.currentIndexChanged.connect(self._apply_filter)
        self._table.selectionModel().selectionChanged.connect(self._draw_selection)
        self._table.rule_chosen.connect(self._set_rule)

    def draw(self, view: ConnectionView) -> None:
        if view.name != self._name:
            self._name = view.name
            self._loading.drop()
            self.search.clear()
            self._filter.setCurrentIndex(0)
            self._adopt([], "Loading…")
        version = view.name, view.state, view.account, view.scopes, view.rules, view.changed_tools
        if version != self._version:
            self._version = version
            self._load()

    def show_changed(self) -> None:
        self.search.clear()
        self._filter.setCurrentText("Changed")
        self._split.setSizes(_REVIEW_SPLIT)
        self._table.setFocus()

    def showEvent(self, _event: QShowEvent) -> None:
        self._load()

    def _load(self) -> None:
        if self.isVisible() and self._name:
            self._loading.drop()
            self._loading = self._hub.ask(self, ListTools(self._name), self._adopt, self._explain)

    def _explain(self, problem: Problem) -> None:
        self._adopt([], str(problem))

    def _adopt(self, tools: list[ToolView], why_empty: str = "This server offers no tools.") -> None:
        self._why_empty = why_empty
        self._tools = [
            (tool, f"{tool.name} {tool.title} {' '.join(tool.badges)} {tool.description[:500]}".casefold())
            for tool in tools
        ]
        if tools and self._filter.currentText() == "Changed" and not any(tool.changes for tool in tools):
            self._filter.setCurrentIndex(0)  # The review is over.
            self._split.setSizes(_USUAL_SPLIT)
        self._apply_filter()

    def _apply_filter(self) -> None:
        wanted = _FILTERS[self._filter.currentText()]
        found = [(tool, text) for tool, text in self._tools if wanted(tool)]
        for word in self.search.text().casefold().split():
            found = [(tool, text) for tool, text in found if word in text]
        if self._table.rows.replace([tool for tool, _ in found], key=lambda tool: tool.name):
            self._table.select(lambda tool: bool(tool.changes))
        self._table.set_placeholder("No tool matches." if self._tools else self._why_empty)
        self._draw_selection()

    def _draw_selection(self) -> None:
        selected, shown = self._table.selected(), len(self._table.rows.items)
        only = selected[0] if len(selected) == 1 else None
        total = count(len(self._tools), "tool")
        listed = total if shown == len(self._tools) else f"{shown:,} of {total}"
        self._count.setText(f"{len(selected):,} selected" if len(selected) > 1 else listed)
        self._rule.setEnabled(bool(selected))
        self._try.setEnabled(only is not None)
        self._verdict.setVisible(bool(only and only.changes))
        self._details.write(_describe(only) if only else [])

    def _set_rule(self, rule: Rule | None) -> None:
        """Rules are globs, so a name is escaped: a tool called * must not set the rule for all."""
        rules = {glob.escape(tool.name): rule for tool in self._table.selected()}
        self._hub.ask(self, SetRules(self._name, rules), lambda _: self._load())

    def _review(self, accept: bool) -> None:
        for tool in self._table.selected():
            self._hub.ask(self, Review(self._name, tool.name, accept), lambda _: self._load())

    def _open_try(self) -> None:
        for tool in self._table.selected():
            present(TryDialog(self, self._hub, self._name, tool))


def _describe(tool: ToolView) -> list[Paragraph]:
    title = [Run(tool.title or tool.name, bold=True), Run(f"   {RULES[tool.rule]}: {tool.reason}", Tone.QUIET)]
    description = [Run(tool.description or "The server does not describe it.")]
    return sections(tool_text.changes(tool.changes), [title, description], tool_text.parameters(tool.parameters))
