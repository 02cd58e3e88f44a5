"""Drives the app in this process, finding controls only by their text or accessible name."""

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QTableView, QTextEdit, QWidget

from tests.support.waiting import wait_until

_MAX_ROWS_READ = 200


class User:
    """Reads, clicks and types. Each method runs Qt's event loop until what it needs is there."""

    def wait(self, condition, what=""):
        """Return the first true value of `condition()`, running the app meanwhile."""
        __tracebackhide__ = True

        def after_events():
            loop = QEventLoop()
            QTimer.singleShot(5, loop.quit)
            loop.exec()
            return condition()

        try:
            return wait_until(after_events, what)
        except AssertionError as error:
            raise AssertionError(f"{error}. On the screen:\n{self.screen()[:4000]}") from None

    def result(self, pending):
        """Wait for the result of a call that an assistant has started."""
        self.wait(pending.done, "the call's answer")
        return pending.result()["result"]

    def visible(self, kind=QWidget):
        windows = [window for window in QApplication.topLevelWidgets() if not window.parent()]
        found = [widget for window in windows for widget in (window, *window.findChildren(QWidget))]
        return [widget for widget in found if isinstance(widget, kind) and widget.isVisible()]

    def screen(self):
        """Return all the visible text."""
        texts = [widget.text() for widget in self.visible((QLabel, QAbstractButton))]
        texts += [widget.toPlainText() for widget in self.visible(QTextEdit)]
        for table in self.visible(QTableView):
            texts += [" | ".join(row) for row in rows_of(table)] or [table.accessibleDescription()]
        return "\n".join(texts).replace("\N{ZERO WIDTH SPACE}", "")

    def sees(self, *texts):
        __tracebackhide__ = True
        self.wait(lambda: all(text in self.screen() for text in texts), repr(texts))

    def no_longer_sees(self, text):
        __tracebackhide__ = True
        self.wait(lambda: text not in self.screen(), f"{text!r} to go")

    def button(self, text):
        """Wait for an enabled button with that text. If there are several, prefer the one in the newest dialog."""
        return self._last(QAbstractButton, lambda button: button.text() == text and button.isEnabled(), text)

    def control(self, name):
        """Wait for a widget with that accessible name."""
        return self._last(QWidget, lambda widget: widget.accessibleName() == name, name)

    def click(self, text):
        button = self.button(text)
        near_label = button.rect().center()
        near_label.setX(8)  # A check box is wider than the part that can be clicked.
        QTest.mouseClick(button, Qt.MouseButton.LeftButton, pos=near_label)

    def type(self, name, text):
        box = self.control(name)
        box.selectAll()
        QTest.keyClick(box, Qt.Key.Key_Delete)
        QTest.keyClicks(box, text)

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        QTest.keyClick(self.wait(QApplication.focusWidget, "the keyboard's focus"), key, modifier)

    def switch_to(self, window):
        """Deactivate and activate a window, as switching from another program does."""
        elsewhere = QWidget()
        elsewhere.show()
        for front in elsewhere, window:
            front.activateWindow()
            self.wait(lambda front=front: QApplication.activeWindow() is front, "the window to come to the front")
        elsewhere.close()

    def tab_order(self):
        """Press Tab until the focus comes round again, and return the name of each stop."""
        stops = [self.wait(QApplication.focusWidget, "the keyboard's focus")]
        while True:
            self.press(Qt.Key.Key_Tab)
            if QApplication.focusWidget() in stops:
                return [stop.accessibleName() or stop.text() for stop in stops]
            stops.append(QApplication.focusWidget())

    def rows(self, name):
        return rows_of(self.control(name))

    def pick(self, name, text, column=0):
        """Click the row of that list which starts with `text`."""
        table = self.control(name)
        found = self.wait(lambda: [n for n, row in enumerate(rows_of(table)) if row[0].startswith(text)], text)
        cell = table.model().index(found[0], column)
        table.scrollTo(cell)
        QTest.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=table.visualRect(cell).center())

    def choose(self, menu, *path):
        """Wait for an item of a menu, by the start of its text at each level, and trigger it."""
        menu.aboutToShow.emit()
        self.wait(lambda: item_of(menu, *path), " > ".join(path)).trigger()
        menu.close()

    def _last(self, kind, wanted, what):
        found = self.wait(lambda: [widget for widget in self.visible(kind) if wanted(widget)], repr(what))
        return ([widget for widget in found if widget.window().parent()] or found)[-1]


def rows_of(table):
    model = table.model()
    rows, columns = range(min(model.rowCount(), _MAX_ROWS_READ)), range(model.columnCount())
    return [[model.index(row, column).data() for column in columns] for row in rows]


def item_of(menu, first, *rest):
    action = next((action for action in menu.actions() if action.text().startswith(first)), None)
    return item_of(action.menu(), *rest) if action and rest else action
