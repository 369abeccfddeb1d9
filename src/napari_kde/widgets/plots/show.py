"""Showing a result from the console."""

from typing import Any

import napari
import pyqtgraph as pg

from ...compute import ChromaticityDensity
from ...compute import JointDensity
from ...compute import Landscape
from .canvas import Canvas
from .densities import DensityPlot
from .registration import LandscapePlot


def show(result: Any, polar: bool) -> Canvas:
    """In a dock of the open viewer, or else in a window that lasts as long as it is kept."""
    viewer = napari.current_viewer()
    pg.mkQApp()
    plot: Any = LandscapePlot(viewer) if isinstance(result, Landscape) else DensityPlot(viewer)
    if isinstance(result, Landscape):
        plot.draw(result)
    elif isinstance(result, ChromaticityDensity):
        plot.draw("chromaticity", {"density": result.map()})
    else:
        plot.draw(
            "joint" if isinstance(result, JointDensity) else "hue" if polar else "value",
            {"probability": result},
        )
    if viewer is None:
        plot.resize(560, 420)
        plot.show()
    else:
        viewer.window.add_dock_widget(plot, name=f"Plot {len(viewer.window.dock_widgets) + 1}")
    return plot
