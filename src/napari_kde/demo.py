"""`python -m napari_kde`: the four jobs on the samples, in the viewer or else in a picture."""

import argparse
import os
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import imageio.v3 as iio
import numpy as np
from napari.layers import Layer
from skimage import color, segmentation, transform

import napari_kde as kde

from . import samples

_PICTURE = "napari-kde-demo.png"
_SIDE = 384


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m napari_kde", description=__doc__)
    parser.add_argument("--picture", metavar="PNG", help="write a picture, and open no window")
    picture = parser.parse_args(arguments).picture
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        picture = picture or _PICTURE

    print("The first run compiles the kernels, which takes a minute.", flush=True)
    made = work()
    if picture:
        iio.imwrite(picture, _picture(made))
        print(f"Wrote {picture}: the inputs above, the results below.")
    else:
        import napari

        show(napari.Viewer(title="napari-kde"), made)
        napari.run()


def work() -> dict[str, Any]:
    """Do the four jobs, and print their figures."""
    nuclei, tissue, fixed, moving = (
        Layer.create(*each) for each in samples.nuclei() + samples.tissue() + samples.pair()
    )

    def timed(name: str, job: Callable[[], Any], figure: Callable[[Any], str]) -> Any:
        start, result = time.perf_counter(), job()
        print(f"{name:<13}{figure(result)} ({time.perf_counter() - start:.1f} s)", flush=True)
        return result

    def gain(smooth: Any) -> str:
        before, after = (np.std(x.data - samples.clean_nuclei()) for x in (nuclei, smooth))
        return f"noise down from {before:.0f} to {after:.0f} counts"

    smooth = timed("Filter", lambda: kde.bilateral(nuclei), gain)
    labels = timed("Segment", lambda: kde.segment(tissue), lambda x: f"{len(x.features)} regions")
    found = timed(
        "Register",
        lambda: kde.register(fixed, moving),
        lambda x: (
            f"turned {x.angle:.2f} degrees, truly {-samples.PAIR_ANGLE:.2f}; reliable: {x.reliable}"
        ),
    )
    placed, apart = kde.resample(moving, found, onto=fixed), kde.joint_density(fixed, moving)
    joint = timed(
        "Density",
        lambda: kde.joint_density(fixed, placed),
        lambda x: (
            f"information up from {apart.mutual_information:.2f} to {x.mutual_information:.2f} nats"
        ),
    )
    return {
        "nuclei": nuclei, "smooth": smooth, "tissue": tissue, "labels": labels,
        "fixed": fixed, "moving": moving, "placed": placed, "apart": apart, "joint": joint,
    }  # fmt: skip


def show(viewer: Any, made: dict[str, Any]) -> None:
    """The layers side by side, each result under its input, and the joint density in a dock."""
    green, magenta = kde.overlay(made["fixed"], made["placed"])
    columns = (
        ([made["nuclei"]], [made["tissue"]], [made["moving"]]),
        ([made["smooth"]], [made["labels"]], [green, magenta]),
    )
    side = 1.05 * made["fixed"].scale[0] * len(green.data)
    for y, row in enumerate(columns):
        for x, layers in enumerate(row):
            for layer in layers:
                layer.translate = (y * side, x * side)
                viewer.add_layer(layer)
    viewer.reset_view()
    _, plot = viewer.window.add_plugin_dock_widget("napari-kde", "Density Plot")
    plot.form.fields["image"].value, plot.form.fields["against"].value = green, magenta


def _picture(made: dict[str, Any]) -> np.ndarray:
    def grey(layer: Any) -> np.ndarray:
        low, high = layer.contrast_limits
        return np.clip(np.nan_to_num((layer.data - low) / (high - low)), 0, 1)

    def overlay(placed: Any) -> np.ndarray:
        return np.dstack([grey(placed), grey(made["fixed"]), grey(placed)])

    def joint(found: Any) -> np.ndarray:
        return (found.probability.T[::-1] / found.probability.max()) ** 0.4

    def tile(values: np.ndarray) -> np.ndarray:
        values = color.gray2rgb(values) if values.ndim == 2 else values
        return transform.resize(values, (_SIDE, _SIDE), order=int(len(values) > _SIDE))

    tissue = made["tissue"].data
    unmoved = kde.resample(made["moving"], kde.Registration(np.eye(3)), onto=made["fixed"])
    outlined = segmentation.mark_boundaries(tissue, made["labels"].data, (0, 0.6, 0), mode="thick")
    rows = (
        (grey(made["nuclei"]), tissue / 255, overlay(unmoved), joint(made["apart"])),
        (grey(made["smooth"]), outlined, overlay(made["placed"]), joint(made["joint"])),
    )
    return (255 * np.vstack([np.hstack([tile(each) for each in row]) for row in rows])).astype(
        np.uint8
    )
