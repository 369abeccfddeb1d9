"""The frame of every widget: a scrolling column, a status line, and listeners that end with it."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from napari.utils.notifications import notification_manager, show_error
from qtpy.QtCore import QEvent, QSize
from qtpy.QtWidgets import QHBoxLayout, QPushButton, QScrollArea, QVBoxLayout, QWidget

from .fields import plain_label

# Errors whose message tells the user what to do. Any other is a bug, and shows its traceback.
USER_ERRORS = (ValueError, TypeError, OSError, MemoryError, ImportError)


def button(text: str, action: Callable[[], None], tooltip: str) -> QPushButton:
    made = QPushButton(text, toolTip=f"<qt>{tooltip}</qt>")
    made.clicked.connect(action)
    return made


class Dock(QScrollArea):
    """A subclass adds its widgets, `status` among them, to `column`."""

    def __init__(self) -> None:
        super().__init__()
        self.setWidget(QWidget())
        self.setWidgetResizable(True)
        self.column = QVBoxLayout(self.widget())
        self.column.setContentsMargins(6, 6, 6, 6)
        self.status = plain_label()
        self._inline_error = ""
        self._connections: list[tuple[Any, Callable[..., None]]] = []

    def add_row(self, *widgets: QWidget) -> None:
        row = QHBoxLayout()
        for widget in widgets:
            row.addWidget(widget)
        self.column.addLayout(row)

    def add_buttons(self, *buttons: tuple[str, Callable[[], None], str]) -> list[QPushButton]:
        """A row of buttons, each from its text, its action and its tooltip."""
        added = [button(*each) for each in buttons]
        self.add_row(*added)
        return added

    @contextlib.contextmanager
    def showing_errors(self) -> Iterator[None]:
        """Around what a button does."""
        try:
            yield
        except USER_ERRORS as error:
            self.show_error(error)

    def show_error(self, error: Exception) -> None:
        """Show an error in the status line and as a notification."""
        self.status.setText(str(error))
        if isinstance(error, USER_ERRORS):
            show_error(str(error))
        else:
            notification_manager.receive_error(type(error), error, error.__traceback__)

    def show_inline_error(self, error: Exception) -> None:
        """For background work, where half-typed input must not raise a notification."""
        if isinstance(error, USER_ERRORS):
            self._inline_error = str(error)
            self.status.setText(self._inline_error)
        else:
            self.show_error(error)

    def clear_inline_error(self) -> None:
        if self.status.text() == self._inline_error:
            self.status.setText("")

    def listen(self, slot: Callable[..., None], *events: Any) -> None:
        """Connect to napari's events until the widget is closed."""
        for event in events:
            event.connect(slot)
            self._connections.append((event, slot))

    def teardown(self) -> None:
        """Called when the widget is closed."""
        while self._connections:
            event, slot = self._connections.pop()
            event.disconnect(slot)

    def sizeHint(self) -> QSize:
        return QSize(360, self.widget().sizeHint().height() + 10)

    def minimumSizeHint(self) -> QSize:
        return QSize(max(self.widget().minimumSizeHint().width() + 16, 330), 120)

    def event(self, event: QEvent) -> bool:
        # napari closes a dock by taking the widget out of it.
        removed = event.type() == QEvent.Type.ParentChange and self.parent() is None
        if removed or event.type() in (QEvent.Type.Close, QEvent.Type.DeferredDelete):
            self.teardown()
        return bool(super().event(event))
