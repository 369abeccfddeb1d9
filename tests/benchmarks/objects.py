"""`segment_objects` and `measure` beside scikit-image, and their growth with the image."""

from functools import partial

import numpy as np
from measuring import against, header, peak_bytes, race, row
from scipy import ndimage
from skimage import filters, measure, segmentation

import scenes
from napari_kde import compute


def watershed(image, spacing, radius=11):
    """The usual recipe, told the objects' radius."""
    radii = radius / np.array(spacing)
    smooth = ndimage.gaussian_filter(image.astype("f4"), radii / 8)
    mask = ndimage.binary_fill_holes(smooth > filters.threshold_otsu(smooth))
    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask, spacing), radii / 8)
    peaks = mask & (distance == ndimage.maximum_filter(distance, np.ceil(radii).astype(int)))
    return segmentation.watershed(-distance, ndimage.label(peaks)[0], mask=mask)


def main():
    tile, _ = scenes.blobs((7, 7))
    plane = np.tile(tile, (4, 4))
    volume, _ = scenes.blobs((3, 4, 4), (2, 1, 1))
    large = np.tile(plane, (3, 3))
    labels = compute.segment_objects(large)
    properties = ("area", "centroid", "axis_major_length", "intensity_mean", "intensity_max")

    header("Job", "napari-kde", "Rival", "Its time", "Ratio")
    for image, spacing in ((plane, (1, 1)), (volume, (2, 1, 1))):
        against(
            f"`segment_objects`, {' × '.join(map(str, image.shape))}",
            partial(compute.segment_objects, image, spacing=spacing),
            "scikit-image watershed, told the size",
            partial(watershed, image, spacing),
        )
    against(
        f"`measure`, {labels.max():,} objects",
        partial(compute.measure, labels, large),
        "scikit-image regionprops",
        partial(measure.regionprops_table, labels, large, properties),
        1,
    )
    print()
    header("Image", "Time", "Peak memory, in float32 copies")
    for image in (plane, large):
        job = partial(compute.segment_objects, image)
        (seconds,) = race(job, rounds=3)
        row(f"{len(image):,}²", f"{seconds:.2f} s", f"{peak_bytes(job) / image.size / 4:.1f}")
