"""What happens to a job when the user does something else in the middle of it."""

import gc
import re
import threading
import time
import weakref

import dask.array as da
import numpy as np
import pytest
from npe2 import PluginManifest
from qtpy.QtCore import QCoreApplication, QEvent

import napari_kde as kde
import scenes

IMAGE = scenes.blobs()[0]
WIDGETS = [
    x.display_name for x in PluginManifest.from_distribution("napari-kde").contributions.widgets
]


def jobs():
    return [thread for thread in threading.enumerate() if thread.name == "napari-kde job"]


@pytest.fixture
def held(user):
    """A segmentation whose job is under way, and stays so until `release` is called."""
    gate, reading = threading.Event(), threading.Event()

    def slow(chunk):
        if threading.current_thread() is not threading.main_thread():
            reading.set()
            gate.wait(60)
        return chunk

    gate.set()
    layer = user.viewer.add_image(
        da.from_array(IMAGE).map_blocks(slow, meta=IMAGE[:0, :0]), name="source", cache=False
    )
    user.viewer.add_image(IMAGE[::-1], name="other")
    panel = user.open("Segment", image=layer)
    gate.clear()
    reading.clear()
    user.press(panel, "Run", wait=False)
    user.qtbot.waitUntil(reading.is_set)
    user.qtbot.waitUntil(panel.bar.isVisible)

    def release():
        gate.set()
        user.qtbot.waitUntil(lambda: not jobs(), timeout=60_000)
        user.qtbot.wait(100)

    yield panel, layer, release
    release()


def results(user):
    return [layer for layer in user.viewer.layers if "segments" in layer.name]


def test_cancel_returns_at_once_and_leaves_nothing(user, held):
    panel, _, release = held
    user.press(panel, "Cancel", wait=False)
    assert not panel.bar.isVisible()
    release()
    assert (results(user), panel.status.text()) == ([], "Cancelled.")


@pytest.mark.parametrize("change", ["deleted", "moved", "settings", "dock closed"])
def test_a_stale_result_is_dropped(user, held, change):
    panel, layer, release = held
    if change == "deleted":
        user.viewer.layers.remove(layer)
    elif change == "moved":
        layer.events.translate()
    elif change == "settings":
        panel.form.fields["min_size"].value = 99
    else:
        user.viewer.window.remove_dock_widget(panel)
    release()
    assert not results(user)


@pytest.mark.parametrize("change", ["renamed", "reordered", "run again"])
def test_a_harmless_change_gives_one_result(user, held, change):
    panel, layer, release = held
    if change == "renamed":
        layer.name = "new name"
    elif change == "reordered":
        user.viewer.layers.reverse()
    else:
        user.press(panel, "Run", wait=False)
    release()
    (result,) = results(user)
    np.testing.assert_array_equal(result.data, kde.compute.segment(IMAGE))
    assert panel.form.fields["image"].menu.currentText() == layer.name
    np.testing.assert_array_equal(user.replay(panel, layer)[0][0].data, result.data)


def test_another_widget_works_meanwhile(user, held):
    _, _, release = held
    user.viewer.layers.selection.active = user.viewer.layers["other"]
    user.press(user.open("Box Filter"), "Run")
    assert user.viewer.layers[-1].name == "other box"
    release()
    assert len(results(user)) == 1


def test_closing_the_viewer_ends_the_job(user, held):
    _, _, release = held
    (job,) = jobs()
    user.viewer.close()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    release()
    assert job.result is None


def test_every_widget_says_what_it_needs_when_there_are_no_layers(user):
    needs = {"Measure": "needs a Labels layer", "Compute and Save": "where to save"}
    for name in WIDGETS:
        panel = user.open(name)
        panel.run_button.click()
        assert needs.get(name, "Open an image") in panel.status.text(), name
        user.viewer.window.remove_dock_widget(panel)


@pytest.mark.parametrize("names", [["Bilateral Filter"] * 50, WIDGETS], ids=["fifty times", "each"])
def test_opening_and_closing_leaks_no_widget_thread_or_listener(user, names):
    viewer, closed = user.viewer, []
    layer = viewer.add_image(IMAGE)
    events = (
        viewer.layers.events.inserted,
        viewer.dims.events.point,
        viewer.cursor.events.position,
        layer.events.data,
    )
    listeners = [len(event.callbacks) for event in events]
    for name in names:
        dock, panel = viewer.window.add_plugin_dock_widget("napari-kde", name)
        panel.run_button.click()
        closed.append(weakref.ref(panel))
        dock.destroyOnClose()
        del dock, panel
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    user.qtbot.waitUntil(lambda: not jobs(), timeout=120_000)
    gc.collect()
    assert [type(ref()).__name__ for ref in closed if ref() is not None] == []
    assert list(viewer.layers) == [layer]
    assert [len(event.callbacks) for event in events][1:] == listeners[1:]


def test_a_job_s_thread_never_collects_garbage(user):
    threads = set()

    def note(*_):
        threads.add(threading.current_thread())

    user.viewer.add_image(IMAGE)
    panel = user.open("Box Filter")
    gc.callbacks.append(note)
    panel.runner.start(lambda _: len([[] for _ in range(100_000)]), print)
    user.wait(panel)
    user.qtbot.waitUntil(gc.isenabled, timeout=120_000)
    gc.callbacks.remove(note)
    assert threads <= {threading.main_thread()}


def test_a_job_that_has_not_reported_yet_shows_its_seconds_and_no_animation(user):
    panel = user.open("Box Filter")
    may_report = threading.Event()

    def work(progress):
        may_report.wait(60)
        while True:
            progress(0.5)
            time.sleep(0.01)

    panel.runner.start(work, print)
    user.qtbot.waitUntil(panel.bar.isVisible)
    assert re.fullmatch(r"\d+ s", panel.bar.text())  # an animated bar has no text
    may_report.set()
    user.qtbot.waitUntil(lambda: panel.bar.text() == "50%")
    user.press(panel, "Cancel")
