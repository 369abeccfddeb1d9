import napari
import pytest
from napari.components import ViewerModel
from napari.utils.notifications import notification_manager
from qtpy.QtCore import QCoreApplication, QEvent, QPoint, QPointF, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QPushButton


class User:
    """Drives widgets in a real viewer."""

    def __init__(self, viewer, qtbot):
        self.viewer, self.qtbot, self.notices = viewer, qtbot, []

    def open(self, name, **values):
        window = self.viewer.window
        panel = window.dock_widgets.get(f"{name} (KDE)")
        if panel is None:
            _, panel = window.add_plugin_dock_widget("napari-kde", name)
        self.set(panel, **values)
        return panel

    def choose_in_menu(self, name):
        """Under Plugins > KDE, where a dock gets another title than from a script."""
        menu = self.viewer.window.plugins_menu
        menu.aboutToShow.emit()
        (own,) = [action.menu() for action in menu.actions() if action.text() == "KDE"]
        (action,) = [x for x in own.actions() if x.text().removesuffix(" (KDE)") == name]
        action.trigger()

    def set(self, panel, **values):
        for name, value in values.items():
            panel.form.fields[name].value = value
        self.wait(panel)

    def wait(self, panel):
        self.qtbot.waitUntil(lambda: not panel.busy, timeout=120_000)

    def press(self, panel, text, wait=True):
        (button,) = [x for x in panel.findChildren(QPushButton) if x.text() == text]
        assert button.isEnabled()
        button.click()
        if wait:
            self.wait(panel)

    def drag(self, panel, *points):
        """With the mouse, through points in the coordinates of the first plot."""
        graphics, box = panel.plot.graphics, panel.plot.plots[0].vb
        self.qtbot.wait(50)
        first, *rest = (
            QPoint(graphics.mapFromScene(box.mapViewToScene(QPointF(*x)))) for x in points
        )
        QTest.mousePress(graphics.viewport(), Qt.MouseButton.LeftButton, pos=first)
        for point in rest:
            self.qtbot.wait(30)
            QTest.mouseMove(graphics.viewport(), point)
        QTest.mouseRelease(graphics.viewport(), Qt.MouseButton.LeftButton, pos=rest[-1])
        self.wait(panel)

    def replay(self, panel, *sources):
        """What the copied Python adds to a viewer that has these layers and no window."""
        self.press(panel, "Copy as Python")
        model = ViewerModel()
        for layer in sources:
            model.add_layer(layer.create(*layer.as_layer_data_tuple()))
        names = {"viewer": model}
        exec(QApplication.clipboard().text(), names)
        return list(model.layers)[len(sources) :], names


@pytest.fixture
def user(qtbot, monkeypatch):
    """With the installed plugin and the real console, which napari's own fixture leaves out."""
    made = User(napari.Viewer(), qtbot)
    made.viewer.window.resize(1300, 950)
    monkeypatch.setattr(notification_manager, "dispatch", made.notices.append)
    yield made
    if made.viewer in napari.Viewer._instances:
        made.viewer.close()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert not [x.exception for x in made.notices if hasattr(x, "exception")]
