"""Showing a result from the console."""

from typing import Annotated, Any

import napari
import pyqtgraph as pg

from ...compute import ChromaticityDensity, Density, HueDensity, JointDensity, Landscape
from ...compute.engine.options import Option
from ...layers.operation import layer_operation
from .densities import DensityPlot
from .registration import LandscapePlot


@layer_operation()
def plot(
    result: Annotated[
        Density | JointDensity | ChromaticityDensity | Landscape, Option("The result to draw.")
    ],
) -> Any:
    """Draw a density or a landscape. `result.plot()` does the same.

    Returns
    -------
    QWidget
        The plot: in a dock of the open viewer, or else in a window that lasts while it is kept.
    """
    viewer = napari.current_viewer()
    pg.mkQApp()
    canvas: Any = LandscapePlot(viewer) if isinstance(result, Landscape) else DensityPlot(viewer)
    match result:
        case Landscape():
            canvas.draw(result)
        case ChromaticityDensity():
            canvas.draw("chromaticity", {"density": result.map()})
        case JointDensity():
            canvas.draw("joint", {"probability": result})
        case _:
            canvas.draw(
                "hue" if isinstance(result, HueDensity) else "value", {"probability": result}
            )
    if viewer is None:
        canvas.resize(560, 420)
        canvas.show()
    else:
        viewer.window.add_dock_widget(canvas, name=f"Plot {len(viewer.window.dock_widgets) + 1}")
    return canvas
