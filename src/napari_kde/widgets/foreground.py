"""The Detect Foreground widget."""

from typing import Any

from napari import Viewer
from napari.layers import Image

from ..compute.engine.operation import operation_of
from ..layers import foreground
from ..layers.call import Call
from .fields import CheckListField, LayerField
from .form import Form
from .panel import Panel
from .script import Step


class DetectForeground(Panel):
    """Finds what moves in a clip."""

    def __init__(self, napari_viewer: Viewer) -> None:
        outputs = operation_of(foreground.Foreground.output).parameters["output"].choices
        own_fields = {
            "clip": LayerField(napari_viewer, (Image,)),
            "add": CheckListField(outputs, outputs[:1], "The layers to add."),
        }
        super().__init__(
            napari_viewer, Form(napari_viewer, foreground.detect_foreground, own_fields)
        )
        self.column.addStretch(1)

    def automatic_data(self) -> list[Any]:
        return [self.required_layer("clip")]

    def steps(self) -> list[Step]:
        clip = self.required_layer("clip")
        detection = Call.of(foreground.detect_foreground, clip, **self.form.options())
        steps = [Step(detection, "foreground")]
        for name in reversed(self.form["add"]):  # so that the mask ends up on top
            output = Call.of(foreground.Foreground.output, detection, name)
            steps.append(Step(output, role=name, source=clip))
        return steps
