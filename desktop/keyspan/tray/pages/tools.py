"""The Tools tab of a connection's page."""

import glob
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QPainter, QShowEvent
from PySide6.QtWidgets import QMenu, QSplitter, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from keyspan.errors import Problem
from keyspan.ipc.requests import ListTools, Review, SetRules
from keyspan.ipc.views import ConnectionView, Parameter, ToolView
from keyspan.model import Rule
from keyspan.tray.dialogs.try_tool import TryToolDialog
from keyspan.tray.formatting import plural
from keyspan.tray.hub_client import HubClient
from keyspan.tray.threads import PendingResult
from keyspan.tray.tool_details import describe_changes, explain_badges, paint_badges
from keyspan.tray.widgets.controls import Button, PrimaryButton, combo_box, search_field
from keyspan.tray.widgets.item_views import Column, Index, TableModel, TableView
from keyspan.tray.widgets.labels import ElidedLabel
from keyspan.tray.widgets.layout import column, container, row
from keyspan.tray.widgets.messages import problem_text
from keyspan.tray.widgets.text_view import Paragraph, Span, TextView, join_sections
from keyspan.tray.widgets.theme import Tone
from keyspan.tray.widgets.windows import show_window

_DEFAULT_SPLIT, _REVIEW_SPLIT = (600, 340), (300, 640)
_CHANGED_FILTER = "Changed"
_FILTERS: dict[str, Callable[[ToolView], object]] = {
    "All tools": lambda _: True,
    "Allowed": lambda tool: tool.rule is Rule.ALLOW,
    "Asked about": lambda tool: tool.rule is Rule.ASK,
    "Denied": lambda tool: tool.rule is Rule.DENY,
    _CHANGED_FILTER: lambda tool: tool.changes,
}
_BADGE_COLUMN, _RULE_COLUMN = 1, 2
_COLUMNS: list[Column[ToolView]] = [
    Column(
        "Tool",
        lambda tool: f"{tool.name} (changed)" if tool.changes else tool.name,
        tone=lambda tool: Tone.WARNING if tool.changes else None,
    ),
    Column("What it does", lambda tool: ", ".join(tool.badges), tooltip=lambda tool: explain_badges(tool.badges)),
    Column("Rule", lambda tool: f"{tool.rule.capitalize()} ▾", 11, tooltip=lambda tool: tool.reason),
]


class ToolsTab(QWidget):
    """Lets the user search a connection's tools, read about them, set their rules, review changes and try them."""

    def __init__(self, hub: HubClient) -> None:
        super().__init__()
        self._hub = hub
        self._name = self._placeholder = ""
        self._reload_key: object = None
        self._pending = PendingResult()
        self._tools: list[tuple[ToolView, str]] = []
        """Each tool, with the text that a search looks in."""
        self.search, self._filter = search_field("Search tools"), combo_box("Show", list(_FILTERS))
        self._table = _ToolTable()
        self._table.take_navigation_keys_from(self.search)
        placeholder = "Select a tool to read about it. Select several to set their rule at once."
        self._details, self._count = TextView("About the tool", placeholder), ElidedLabel(tone=Tone.MUTED)
        self._rule_button, self._try_button = Button("Set rule"), Button("Try it…", self._try_selected)
        self._rule_button.setMenu(self._table.rule_menu)
        keep, accept = partial(self._review, False), partial(self._review, True)
        self._review_buttons = container(row(Button("Keep asking", keep), PrimaryButton("Accept the change", accept)))
        self._splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=8)
        self._splitter.addWidget(self._table)
        self._splitter.addWidget(self._details)
        self._splitter.setSizes(_DEFAULT_SPLIT)
        filters = row(self.search, self._filter, grow=self.search)
        buttons = row(self._count, self._rule_button, self._try_button, self._review_buttons, grow=self._count)
        self.setLayout(column(14, filters, self._splitter, buttons, grow=self._splitter))
        self.search.textChanged.connect(self._apply_filter)
        self._filter.currentIndexChanged.connect(self._apply_filter)
        self._table.selectionModel().selectionChanged.connect(self._show_selection)
        self._table.rule_chosen.connect(self._set_rule)

    def set_view(self, view: ConnectionView) -> None:
        """Show a connection's tools. They are loaded again if something that affects them has changed."""
        if view.name != self._name:
            self._name = view.name
            self._pending.discard()
            self.search.clear()
            self._filter.setCurrentIndex(0)
            self._set_tools([], "Loading…")
        policy = view.access, view.rules, view.conditional_rules, view.changed_tools, view.unreviewed
        reload_key = view.name, view.state, view.account, view.scopes, policy
        if reload_key != self._reload_key:
            self._reload_key = reload_key
            self._load()

    def show_changed(self) -> None:
        """List only the tools that wait for a review."""
        self.search.clear()
        self._filter.setCurrentText(_CHANGED_FILTER)
        self._splitter.setSizes(_REVIEW_SPLIT)
        self._table.setFocus()

    def showEvent(self, _event: QShowEvent) -> None:
        self._load()

    def _load(self) -> None:
        if self.isVisible() and self._name:
            self._pending.discard()
            self._pending = self._hub.send(self, ListTools(self._name), self._set_tools, self._on_error)

    def _on_error(self, problem: Problem) -> None:
        self._set_tools([], problem_text(problem))

    def _set_tools(self, tools: list[ToolView], placeholder: str = "This server offers no tools.") -> None:
        self._placeholder = placeholder
        self._tools = [
            (tool, f"{tool.name} {tool.title} {' '.join(tool.badges)} {tool.description[:500]}".casefold())
            for tool in tools
        ]
        if tools and self._filter.currentText() == _CHANGED_FILTER and not any(tool.changes for tool in tools):
            self._filter.setCurrentIndex(0)  # The review is over.
            self._splitter.setSizes(_DEFAULT_SPLIT)
        self._apply_filter()

    def _apply_filter(self) -> None:
        matches = _FILTERS[self._filter.currentText()]
        found = [(tool, text) for tool, text in self._tools if matches(tool)]
        for word in self.search.text().casefold().split():
            found = [(tool, text) for tool, text in found if word in text]
        if self._table.table_model.set_items([tool for tool, _ in found], key=lambda tool: tool.name):
            self._table.select_first(lambda tool: bool(tool.changes))
        self._table.set_placeholder("No tool matches." if self._tools else self._placeholder)
        self._show_selection()

    def _show_selection(self) -> None:
        selected, shown = self._table.selected_items(), self._table.table_model.rowCount()
        only = selected[0] if len(selected) == 1 else None
        total = plural(len(self._tools), "tool")
        listed = total if shown == len(self._tools) else f"{shown:,} of {total}"
        self._count.setText(f"{len(selected):,} selected" if len(selected) > 1 else listed)
        self._rule_button.setEnabled(bool(selected))
        self._try_button.setEnabled(only is not None)
        self._review_buttons.setVisible(bool(only and only.changes))
        self._details.set_paragraphs(_describe_tool(only) if only else [])

    def _set_rule(self, rule: Rule | None) -> None:
        """Set the selected tools' rule. Rules are globs, and a tool that is called * must not match all the others."""
        rules = {glob.escape(tool.name): rule for tool in self._table.selected_items()}
        self._hub.send(self, SetRules(self._name, rules), lambda _: self._load())

    def _review(self, accept: bool) -> None:
        for tool in self._table.selected_items():
            self._hub.send(self, Review(self._name, tool.name, accept), lambda _: self._load())

    def _try_selected(self) -> None:
        for tool in self._table.selected_items():
            show_window(TryToolDialog(self, self._hub, self._name, tool))


def _describe_tool(tool: ToolView) -> list[Paragraph]:
    rule = Span(f"   {tool.rule.capitalize()}: {tool.reason}", Tone.MUTED)
    summary = [Span(tool.title or tool.name, bold=True), rule], [Span(tool.description or "It has no description.")]
    notes = [f"Its kind comes from: {tool.labelled_by}"] if tool.labelled_by else []
    notes += [f"Conditional rule: {other}" for other in tool.other_rules]
    parameters = [*map(_describe_parameter, tool.parameters)]
    return join_sections(describe_changes(tool.changes), summary, [[Span(n, Tone.MUTED)] for n in notes], parameters)


def _describe_parameter(parameter: Parameter) -> Paragraph:
    kind = Span(f"  {parameter.type}{', required' if parameter.required else ''}  ", Tone.MUTED)
    return Span(parameter.name, bold=True), kind, Span(parameter.description)


class _ToolTable(TableView[ToolView]):
    """The table of tools, with a menu that sets the selected tools' rule."""

    rule_chosen = Signal(object)
    """Carries the Rule, or None for the default."""

    def __init__(self) -> None:
        super().__init__("Tools", TableModel(_COLUMNS))
        self.setSelectionMode(TableView.SelectionMode.ExtendedSelection)
        self.setItemDelegateForColumn(_BADGE_COLUMN, _BadgeDelegate(self))
        self.rule_menu = QMenu(self)
        choices = {"Allow without asking": Rule.ALLOW, "Ask each time": Rule.ASK, "Deny and hide": Rule.DENY}
        for text, rule in (*choices.items(), ("Use the default", None)):
            self.rule_menu.addAction(text, partial(self.rule_chosen.emit, rule))
        self.clicked.connect(self._edit_cell)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self._show_rule_menu(event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_F2):
            self._edit_cell(self.currentIndex().siblingAtColumn(_RULE_COLUMN))
        else:
            super().keyPressEvent(event)

    def _edit_cell(self, index: Index) -> None:
        if index.column() == _RULE_COLUMN:
            self._show_rule_menu(self.viewport().mapToGlobal(self.visualRect(index).bottomLeft()))

    def _show_rule_menu(self, position: QPoint) -> None:
        if self.selected_items():
            self.rule_menu.popup(position)


class _BadgeDelegate(QStyledItemDelegate):
    """Paints badges in place of a cell's text, which stays in the model for screen readers."""

    def __init__(self, table: _ToolTable) -> None:
        super().__init__(table)
        self._model = table.table_model

    def displayText(self, *_: object) -> str:
        return ""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        paint_badges(painter, option.rect.adjusted(4, 0, -4, 0), self._model.items[index.row()].badges)
