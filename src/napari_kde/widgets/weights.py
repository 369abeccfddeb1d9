"""A form field in which to type a convolution kernel."""

import numpy as np
from magicgui.widgets import Container, SpinBox
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from .fields import parse_numbers

_ROW_HEIGHT = 22
_MAX_SIDE = 9


class WeightsField(Container[SpinBox]):
    """A square table of weights. It starts as the identity kernel."""

    def __init__(self) -> None:
        self.side = SpinBox(
            value=3, min=3, max=_MAX_SIDE, step=2, tooltip="The number of rows and columns."
        )
        super().__init__(widgets=[self.side], labels=False)
        self.margins = (0, 0, 0, 0)
        self.table = QTableWidget()
        for header in (self.table.horizontalHeader(), self.table.verticalHeader()):
            header.hide()
            header.setMinimumSectionSize(16)
            header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.native.layout().addWidget(self.table)
        self._fill([["0", "0", "0"], ["0", "1", "0"], ["0", "0", "0"]])
        self.side.changed.connect(self._resize)
        self.table.itemChanged.connect(self._edited)

    @property
    def value(self) -> list[list[float]]:
        return [[_parse_weight(text) for text in row] for row in self._texts()]

    @value.setter
    def value(self, weights: list[list[float]]) -> None:
        self.side.value = len(weights)
        self._fill([[f"{weight:g}" for weight in row] for row in weights])
        self._edited()

    def _texts(self) -> list[list[str]]:
        indices = range(self.table.rowCount())
        return [[self.table.item(y, x).text().strip() for x in indices] for y in indices]

    def _fill(self, texts: list[list[str]]) -> None:
        self.table.blockSignals(True)
        self.table.setRowCount(len(texts))
        self.table.setColumnCount(len(texts))
        self.table.setFixedHeight(_ROW_HEIGHT * len(texts) + 4)
        for y, x in np.ndindex(len(texts), len(texts)):
            self.table.setItem(y, x, QTableWidgetItem(texts[y][x]))
        self.table.blockSignals(False)

    def _resize(self) -> None:
        """Pad or crop the table about its centre."""
        side = self.side.value
        texts = np.pad(np.array(self._texts(), object), _MAX_SIDE, constant_values="0")
        start = len(texts) // 2 - side // 2
        self._fill(texts[start : start + side, start : start + side].tolist())

    def _edited(self) -> None:
        self.changed.emit(self)


def _parse_weight(text: str) -> float:
    weight, *others = parse_numbers(text or "0", "weights", whole=False)
    if others:
        raise ValueError(f"weights: {text!r} is more than one number. A cell holds one.")
    return float(weight)
