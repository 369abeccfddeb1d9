"""The landscape widget: mutual information against one or two parameters."""

from typing import Any

import numpy as np
from napari import Viewer

from ..compute.registration.landscape import PARAMETERS
from ..layers import provenance
from ..layers.registration import landscape
from ..layers.registration import register
from .fields import NumberField
from .fields import SeveralField
from .fields import choice
from .form import Form
from .panel import Panel
from .panel import Task
from .plots.registration import LandscapePlot
from .registration import pair_fields
from .registration import pair_of
from .registration import warm_up

_SPAN_HELP = "From, to, and the number of steps. Shifts are in the fixed layer's unit."


class Landscape(Panel):
    """It is taken around where the moving layer is, so choose a registered layer to see a peak."""

    def __init__(self, napari_viewer: Viewer) -> None:
        declared, names = vars(landscape)["declared"]["estimators"], [(x, x) for x in PARAMETERS]
        own = pair_fields(napari_viewer) | {
            "estimators": SeveralField(
                vars(register)["declared"]["estimator"].choices,
                declared.default,
                declared.option.help,
            ),
            "across": choice(names),
            "across_values": NumberField(
                "across values", (-10, 10, 41), whole=False, optional=False
            ),
            "up": choice([("none", None), *names]),
            "up_values": NumberField("up values", (-10, 10, 21), whole=False, optional=False),
        }
        for name in ("across_values", "up_values"):
            own[name].native.setToolTip(_SPAN_HELP)
        super().__init__(
            napari_viewer, Form(napari_viewer, landscape, own, ("estimators",)), warm_up
        )
        self.plot = LandscapePlot(napari_viewer)
        self.column.addWidget(self.plot, 1)

    def task(self) -> Task:
        fixed, moving, options = pair_of(self)
        options["estimators"] = tuple(self.form["estimators"])
        parameters: dict[str, Any] = {}
        for name in ("across", "up"):
            if self.form[name] is not None:
                span = self.form[f"{name}_values"]
                if np.shape(span) != (3,) or not 2 <= span[2] <= 1000 or not span[0] < span[1]:
                    raise ValueError(
                        f"{name} values must be three numbers: from, to, and 2 to 1000 steps."
                    )
                parameters[self.form[name]] = (
                    np.linspace(span[0], span[1], int(span[2])).round(10).tolist()
                )
        return Task(
            lambda progress: landscape(fixed, moving, parameters, **options, progress=progress),
            self.plot.draw,
            [f"found = {provenance.call(landscape, fixed, moving, parameters, **options)}"],
        )
