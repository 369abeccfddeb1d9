# Written by tools/write_stubs.py. Do not edit.
"""An image as a sample from a density: filters, segmentation, densities and registration.

The functions here work on napari layers. `napari_kde.compute` has the same ones for arrays.
"""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

from napari.layers import Image, Labels, Layer, Points, Shapes
from pandas import DataFrame

from napari_kde import compute, samples
from napari_kde.compute.common.noise import NoiseModel
from napari_kde.compute.densities.colocalization import Colocalization
from napari_kde.compute.densities.color import ChromaticityDensity
from napari_kde.compute.densities.results import Density, HueDensity, JointDensity
from napari_kde.compute.engine.arrays import ArrayLike
from napari_kde.compute.filters.explain import Explanation
from napari_kde.compute.registration.landscape import Landscape
from napari_kde.compute.registration.registration import Registration
from napari_kde.layers.batch.reports import BatchReport, FileReport
from napari_kde.layers.foreground import Foreground
from napari_kde.layers.objects import ObjectCandidates
from napari_kde.layers.recipes.recipe import Recipe
from napari_kde.layers.segmentation import SegmentTree

__version__: str
__all__ = [
    "BatchReport",
    "ChromaticityDensity",
    "Colocalization",
    "Density",
    "Explanation",
    "FileReport",
    "Foreground",
    "HueDensity",
    "JointDensity",
    "Landscape",
    "NoiseModel",
    "ObjectCandidates",
    "Recipe",
    "Registration",
    "SegmentTree",
    "apply_registration",
    "bilateral",
    "binomial",
    "box",
    "checkerboard",
    "chromaticity_density",
    "colocalization",
    "compare_densities",
    "compute",
    "conditional_mean",
    "convolve",
    "correct_drift",
    "deformation_grid",
    "denoise",
    "density",
    "density_image",
    "detect_foreground",
    "estimate_noise",
    "expansion_map",
    "explain",
    "hue_density",
    "isocontours",
    "joint_density",
    "landscape",
    "load",
    "mean_shift",
    "mean_shift_paths",
    "measure",
    "measure_selection",
    "mutual_information",
    "neighborhood",
    "object_candidates",
    "overlay",
    "plot",
    "register",
    "register_series",
    "resample",
    "residual",
    "run_batch",
    "samples",
    "save",
    "segment",
    "segment_objects",
    "segment_tree",
    "select",
    "separate_stains",
    "settings",
    "tissue_mask",
    "transform",
]

def apply_registration(
    layer: Layer,
    registration: Registration,
    *,
    onto: Image | Labels,
    on_grid: bool = True,
    keep_dtype: bool = False,
    channel_axis: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Layer:
    """What the Register widget adds: `resample`, or `transform` if that is asked for and can show.

    A volume is always resampled, because the 2D view cannot show one that is rotated out of plane.
    So are Points and Shapes, because napari saves their coordinates without their transform.

    Parameters
    ----------
    layer : Layer
        A layer that lies on the moving image.
    registration : Registration
        What `register` returned.
    onto : Image | Labels
        The fixed layer, whose grid the result has.
    on_grid : bool, default True
        Resample the layer onto the fixed layer's grid. Otherwise it keeps its pixels and is only
        moved in the viewer, so that napari's File menu saves it unregistered.
    keep_dtype : bool, default False
        Round and clip the result to the layer's own data type. 8-bit RGB layers keep theirs anyway,
        unless the result would not fit in it.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.
    """

def bilateral(
    layer: Image | Labels,
    *,
    sigma_spatial: float | None = None,
    sigma_range: float | Sequence[float] | None = None,
    keep_dtype: bool = False,
    radius: float | None = None,
    guide: Image | ArrayLike | None = None,
    region: Sequence[Any] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Image:
    """Smooth noise and keep edges: average nearby pixels, weighted by distance and similarity.

    A pixel at distance d, whose value differs by Δ over all channels, has the weight
    exp(−d²/2σs²) · exp(−Δ²/2σr²).

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    sigma_spatial : float, optional
        The standard deviation of the spatial Gaussian. In pixels of the finest axis.
    sigma_range : float | Sequence[float], optional
        Differences well above this are edges, and are kept. In the image's units.
    keep_dtype : bool, default False
        Round and clip the result to the layer's own data type. 8-bit RGB layers keep theirs anyway,
        unless the result would not fit in it.
    radius : float, optional
        The window's radius. By default it is twice sigma_spatial, rounded up. In pixels of the
        finest axis.
    guide : Image | ArrayLike, optional
        An image on the same grid whose edges are kept instead. sigma_range is then in its units.
    region : Sequence[Any], optional
        Only this part: an index or a slice for each axis of the layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Image
        A new layer that overlays the source.

    References
    ----------
    C. Tomasi and R. Manduchi, "Bilateral filtering for gray and color images", ICCV 1998, 839-846.
    https://doi.org/10.1109/ICCV.1998.710815

    Examples
    --------
    >>> viewer.add_layer(kde.bilateral(layer))  # doctest: +SKIP
    """

def binomial(
    layer: Image | Labels,
    *,
    size: int | None = None,
    keep_dtype: bool = False,
    region: Sequence[Any] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Image:
    """Blur evenly in all directions, much like a Gaussian with a sigma of √(size − 1) / 2.

    The weights along each axis are the coefficients of (1 + x)^(size − 1).

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    size : int, optional
        The side of the window. In pixels of the finest axis.
    keep_dtype : bool, default False
        Round and clip the result to the layer's own data type. 8-bit RGB layers keep theirs anyway,
        unless the result would not fit in it.
    region : Sequence[Any], optional
        Only this part: an index or a slice for each axis of the layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Image
        A new layer that overlays the source.

    Examples
    --------
    >>> viewer.add_layer(kde.binomial(layer))  # doctest: +SKIP
    """

def box(
    layer: Image | Labels,
    *,
    size: int | None = None,
    keep_dtype: bool = False,
    region: Sequence[Any] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Image:
    """Average a square window. It blurs edges. Beyond a size of 17, larger is hardly slower.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    size : int, optional
        The side of the square window. In pixels of the finest axis.
    keep_dtype : bool, default False
        Round and clip the result to the layer's own data type. 8-bit RGB layers keep theirs anyway,
        unless the result would not fit in it.
    region : Sequence[Any], optional
        Only this part: an index or a slice for each axis of the layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Image
        A new layer that overlays the source.

    Examples
    --------
    >>> viewer.add_layer(kde.box(layer))  # doctest: +SKIP
    """

def checkerboard(fixed: Image, placed: Image, *, squares: int = 8) -> Image:
    """The two layers in alternate squares, each within its contrast limits.

    Where they are registered, edges run on from one square into the next.

    Parameters
    ----------
    fixed : Image
        The fixed layer.
    placed : Image
        The moving layer, once it is registered.
    squares : int, default 8
        The number of squares along the longer side.
    """

def chromaticity_density(
    layer: Image | Labels,
    *,
    method: Literal["projected", "conditioned", "kernel"] = "projected",
    bandwidth: float | None = None,
    kernel: Literal["von_mises_fisher", "watson", "cosine"] = "von_mises_fisher",
    concentration: float | None = None,
    components: int | None = None,
    region: Sequence[Any] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> ChromaticityDensity:
    """The probability density of colours' directions in RGB space, whatever their brightness.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    method : {'projected', 'conditioned', 'kernel'}, default 'projected'
        From colours to directions: integrate the RGB density over brightness (projected), take it
        at one brightness (conditioned), or put the same kernel on every direction (kernel).
    bandwidth : float, optional
        The standard deviation of the Gaussian on each colour. By default from cross-validation. In
        the image's units.
    kernel : {'von_mises_fisher', 'watson', 'cosine'}, default 'von_mises_fisher'
        For the kernel method: the kernel's shape. Watson's also peaks in the opposite direction.
    concentration : float, optional
        For the kernel method: higher is narrower. By default it matches the bandwidth at a colour
        of typical brightness.
    components : int, optional
        Fit a mixture model with this many components, instead of a kernel on each pixel.
    region : Sequence[Any], optional
        Only this part: an index or a slice for each axis of the layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    ChromaticityDensity
        With `pdf(unit_vectors)`, `map()` and `plot()`.
    """

def colocalization(
    a: Image | Labels,
    b: Image | Labels,
    *,
    thresholds: Sequence[float] | None = None,
    bins: int | Sequence[int] | None = None,
    range: tuple[tuple[float, float] | None, tuple[float, float] | None] | None = None,
    channel: int | None = None,
    other_channel: int | None = None,
    region: Sequence[Any] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Colocalization:
    """Measure how far two layers' signals coincide, where the layers overlap in the world.

    Parameters
    ----------
    a : Image | Labels
        An Image layer.
    b : Image | Labels
        A second layer, read where it overlaps the first.
    thresholds : Sequence[float], optional
        For Manders's coefficients: each image's signal is what lies above its threshold. By default
        Costes's, below which the images are uncorrelated, or Otsu's if there are none such. In the
        image's units.
    bins : int | Sequence[int], optional
        The number of bins, or one number for each image.
    range : tuple[tuple[float, float] | None, tuple[float, float] | None], optional
        A (low, high) pair for each image. Values outside it are left out. By default it holds all
        but hot pixels and no-data values. In the image's units.
    channel : int, optional
        Use only this channel, rather than all of them.
    other_channel : int, optional
        Use only this channel of the second layer.
    region : Sequence[Any], optional
        Only this part: an index or a slice for each axis of the layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Colocalization
        With `pearson`, the pair `manders`, their `thresholds`, `mutual_information` in nats, and
        `plot()`.
    """

def compare_densities(
    fixed: Image, moving: Image, placed: Image, *, progress: Callable[[float], None] | None = None
) -> dict[str, JointDensity]:
    """The joint densities with the fixed layer before and after registration, on the same bins.

    A good registration sharpens the density. Both are of the centre of the middle plane.

    Parameters
    ----------
    fixed : Image
        The fixed layer.
    moving : Image
        The moving layer, as it was.
    placed : Image
        The moving layer, once it is registered.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    dict
        The densities "before" and "after". One is left out if its layers do not overlap there.
    """

def conditional_mean(
    layer: Image | Labels,
    *,
    radius: int | None = None,
    threshold: float | Sequence[float] | None = None,
    keep_dtype: bool = False,
    region: Sequence[Any] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Image:
    """Average the pixels of a square window that are close to the centre's value.

    An edge higher than the threshold is not blurred at all.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    radius : int, optional
        The square window extends this far from its centre. In pixels of the finest axis.
    threshold : float | Sequence[float], optional
        Pixels that differ by this or more are left out. In the image's units.
    keep_dtype : bool, default False
        Round and clip the result to the layer's own data type. 8-bit RGB layers keep theirs anyway,
        unless the result would not fit in it.
    region : Sequence[Any], optional
        Only this part: an index or a slice for each axis of the layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Image
        A new layer that overlays the source.

    Examples
    --------
    >>> viewer.add_layer(kde.conditional_mean(layer))  # doctest: +SKIP
    """

def convolve(
    layer: Image | Labels,
    weights: Image | ArrayLike,
    *,
    keep_dtype: bool = False,
    region: Sequence[Any] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Image:
    """Convolve with your own weights: to sharpen, to find edges, or to blur by a measured PSF.

    The image is mirrored about its outermost pixels, and a missing pixel counts as the mean of
    its neighbours. Weights are for whole pixels, so `spacing` does not change them. Large
    kernels are applied by the fast Fourier transform.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    weights : Image | ArrayLike
        The kernel, over the last spatial axes. It is not normalised.
    keep_dtype : bool, default False
        Round and clip the result to the layer's own data type. 8-bit RGB layers keep theirs anyway,
        unless the result would not fit in it.
    region : Sequence[Any], optional
        Only this part: an index or a slice for each axis of the layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Image
        A new layer that overlays the source.

    Examples
    --------
    >>> viewer.add_layer(kde.convolve(layer, weights))  # doctest: +SKIP
    """

def correct_drift(
    layer: Image | Labels,
    registrations: Sequence[Registration],
    *,
    crop: bool = False,
    interpolation: Literal["linear", "nearest", "cubic"] = "linear",
    keep_dtype: bool = False,
    fill: float | Sequence[float] | None = None,
    channel_axis: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Image | Labels:
    """A new layer in which each frame is moved back. It serves for every channel of the series.

    Parameters
    ----------
    layer : Image | Labels
        An Image or Labels layer.
    registrations : Sequence[Registration]
        What `register_series` returned.
    crop : bool, default False
        Keep only the area that every frame covers.
    interpolation : {'linear', 'nearest', 'cubic'}, default 'linear'
        For an Image. Labels are always taken from the nearest pixel.
    keep_dtype : bool, default False
        Round and clip the result to the layer's own data type. 8-bit RGB layers keep theirs anyway,
        unless the result would not fit in it.
    fill : float | Sequence[float], optional
        The value where the layer does not reach. By default NaN, 0 for Labels, and for an integer
        Image its background: the median along its border. In the image's units.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.
    """

def deformation_grid(
    registration: Registration,
    *,
    onto: Image | Labels,
    squares: int = 24,
    progress: Callable[[float], None] | None = None,
) -> Image:
    """A square grid, bent as the moving image is. It is straight where the affine part suffices.

    Parameters
    ----------
    registration : Registration
        What `register` returned.
    onto : Image | Labels
        The fixed layer, which the result covers.
    squares : int, default 24
        The number of squares along the longer side.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.
    """

def denoise(
    layer: Image | Labels,
    *,
    strength: float = 1.0,
    keep_dtype: bool = False,
    remove_hot_pixels: bool = True,
    region: Sequence[Any] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Image:
    """Remove noise and keep detail: estimate each small patch from the patches that are like it.

    Similar patches are a sample from a density, and each moves to its posterior mean under that
    density. The noise is measured from the image, as `estimate_noise` does it. It may grow with
    brightness, be correlated between pixels, and have bands. Sums over regions and faint spots are
    kept, and an image without noise comes back unchanged.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    strength : float, default 1.0
        A factor on the measured noise. Lower keeps more grain, and higher smooths more.
    keep_dtype : bool, default False
        Round and clip the result to the layer's own data type. 8-bit RGB layers keep theirs anyway,
        unless the result would not fit in it.
    remove_hot_pixels : bool, default True
        Replace lone pixels that are far above or below their neighbours.
    region : Sequence[Any], optional
        Only this part: an index or a slice for each axis of the layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Image
        A new layer that overlays the source.

    References
    ----------
    M. Lebrun, A. Buades and J.-M. Morel, "Implementation of the 'Non-Local Bayes' (NL-Bayes) image
    denoising algorithm", Image Processing On Line 3, 1-42, 2013.
    https://doi.org/10.5201/ipol.2013.16

    K. Dabov, A. Foi, V. Katkovnik and K. Egiazarian, "Image denoising by sparse 3-D
    transform-domain collaborative filtering", IEEE Transactions on Image Processing 16(8),
    2080-2095, 2007. https://doi.org/10.1109/TIP.2007.901238

    Examples
    --------
    >>> viewer.add_layer(kde.denoise(layer))  # doctest: +SKIP
    """

def density(
    layer: Image | Labels,
    *,
    bins: int | None = None,
    estimator: Literal["isocontour", "histogram", "kernel", "knn"] = "isocontour",
    range: tuple[float, float] | None = None,
    interpolant: Literal["linear", "cubic", "sinc"] = "linear",
    kernel: Literal["gaussian", "epanechnikov", "box"] = "gaussian",
    bandwidth: float | Sequence[float] | None = None,
    neighbors: int | None = None,
    channel: int | None = None,
    region: Sequence[Any] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Density:
    """The probability density of a layer's values.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    bins : int, optional
        The number of bins.
    estimator : {'isocontour', 'histogram', 'kernel', 'knn'}, default 'isocontour'
        Density estimator: areas between isocontours of the interpolated image, a histogram of the
        pixels, a kernel density estimate, or k nearest neighbours.
    range : tuple[float, float], optional
        A (low, high) pair. Values outside it are left out. By default it holds all but hot pixels
        and no-data values. In the image's units.
    interpolant : {'linear', 'cubic', 'sinc'}, default 'linear'
        For the isocontour estimator: how to interpolate between pixels.
    kernel : {'gaussian', 'epanechnikov', 'box'}, default 'gaussian'
        For the kernel estimator: the kernel's shape.
    bandwidth : float | Sequence[float], optional
        For the kernel estimator: the Gaussian's standard deviation, or another kernel's half-width,
        for each image. By default from Silverman's rule. In the image's units.
    neighbors : int, optional
        For nearest neighbours: how many. By default the root of the number of pixels.
    channel : int, optional
        Use only this channel, rather than all of them.
    region : Sequence[Any], optional
        Only this part: an index or a slice for each axis of the layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Density
        With `probability`, `edges`, `entropy`, `outside` and `plot()`.
    """

def density_image(density: JointDensity | ChromaticityDensity) -> Image:
    """A joint or chromaticity density as an Image layer.

    A joint density's world coordinates are the two images' values: a down, and b across. Those of
    a chromaticity density are x and y on its map.

    Parameters
    ----------
    density : JointDensity | ChromaticityDensity
        The density to show.
    """

def detect_foreground(
    layer: Image | Labels,
    *,
    tolerance: float = 1.0,
    window: int | None = None,
    training: Sequence[int] | None = None,
    shadows: bool | None = None,
    threshold: float = 0.15,
    samples: int = 32,
    cleaning: int = 2,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Foreground:
    """Find what moves in a time series: the pixels whose value is improbable, given other frames.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    tolerance : float, default 1.0
        Scales each pixel's bandwidth. Lower finds fainter objects, and more noise.
    window : int, optional
        Learn the background from this many frames around each. By default the whole clip.
    training : Sequence[int], optional
        Learn the background from these frames only, and never update it.
    shadows : bool, optional
        Suppress shadows, so that they count as background. By default on if what moves has colours
        of its own.
    threshold : float, default 0.15
        A pixel is foreground if less than about this fraction of its samples match it.
    samples : int, default 32
        The number of frames in a background model.
    cleaning : int, default 2
        Remove faint specks and gaps up to about this radius, fill holes, and drop what only sways.
        0 leaves each pixel's own verdict. In pixels of the finest axis.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Foreground
        With the layers `mask`, `background`, `subtracted` and `probability`.
    """

def estimate_noise(
    layer: Image | Labels,
    *,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
) -> NoiseModel:
    """Measure a layer's noise: its variance at each brightness, its correlation, and banding.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.

    Returns
    -------
    NoiseModel
        `.channels` has the figures for each channel, and `print` describes it in a line.

    Examples
    --------
    >>> print(kde.estimate_noise(layer))  # doctest: +SKIP
    noise of σ = 25, rising with brightness
    """

def expansion_map(
    registration: Registration,
    *,
    onto: Image | Labels,
    progress: Callable[[float], None] | None = None,
) -> Image:
    """The factor by which bending enlarges the moving image's area or volume at each place.

    It is the deformation's Jacobian determinant: red above 1, and blue below.

    Parameters
    ----------
    registration : Registration
        What `register` returned.
    onto : Image | Labels
        The fixed layer, which the result covers.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.
    """

def explain(
    function: Callable[..., Any],
    layer: Image | Labels,
    *data: Any,
    position: Sequence[Any],
    **options: Any,
) -> Explanation:
    """A filter's weights at one pixel, and the density of the values around it.

    The values are those of the channel at that position, or for RGB the mean of the three colours.

    Parameters
    ----------
    function : Callable[..., Any]
        A filter, such as `kde.bilateral`.
    layer : Image | Labels
        An Image layer.
    *data : Any
        The filter's weights, if it takes any.
    position : Sequence[Any]
        The pixel: an index for each axis of the layer.
    **options : Any
        The filter's options.
    """

def hue_density(
    layer: Image | Labels,
    *,
    bins: int = 180,
    method: Literal["projected", "conditioned", "kernel"] = "projected",
    bandwidth: float | None = None,
    kernel: Literal["von_mises_fisher", "watson", "cosine"] = "von_mises_fisher",
    concentration: float | None = None,
    components: int | None = None,
    region: Sequence[Any] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> HueDensity:
    """The probability density of an RGB layer's hues, in radians from red through green and blue.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    bins : int, default 180
        The number of bins around the circle.
    method : {'projected', 'conditioned', 'kernel'}, default 'projected'
        From colours to directions: integrate the RGB density over brightness (projected), take it
        at one brightness (conditioned), or put the same kernel on every direction (kernel).
    bandwidth : float, optional
        The standard deviation of the Gaussian on each colour. By default from cross-validation. In
        the image's units.
    kernel : {'von_mises_fisher', 'watson', 'cosine'}, default 'von_mises_fisher'
        For the kernel method: the kernel's shape. Watson's also peaks in the opposite direction.
    concentration : float, optional
        For the kernel method: higher is narrower. By default it matches the bandwidth at a colour
        of typical brightness.
    components : int, optional
        Fit a mixture model with this many components, instead of a kernel on each pixel.
    region : Sequence[Any], optional
        Only this part: an index or a slice for each axis of the layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    HueDensity
        With `probability`, `edges`, `entropy` and `plot()`.
    """

def isocontours(
    layer: Image | Labels,
    values: Sequence[float],
    *,
    channel: int | None = None,
    region: Sequence[Any] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
) -> Shapes:
    """The lines along which one plane of a layer has these values.

    Noise makes a great many tiny ones, so only the 300 longest at each value are kept.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    values : Sequence[float]
        The values at which to draw them.
    channel : int, optional
        Use only this channel, rather than all of them.
    region : Sequence[Any], optional
        Only this part: an index or a slice for each axis of the layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.

    Returns
    -------
    Shapes
        Paths, with the feature `value`.
    """

def joint_density(
    a: Image | Labels,
    b: Image | Labels,
    *,
    estimator: Literal["isocontour", "histogram", "kernel", "knn"] = "isocontour",
    bins: int | Sequence[int] | None = None,
    range: tuple[tuple[float, float] | None, tuple[float, float] | None] | None = None,
    interpolant: Literal["linear", "cubic", "sinc"] = "linear",
    kernel: Literal["gaussian", "epanechnikov", "box"] = "gaussian",
    bandwidth: float | Sequence[float] | None = None,
    neighbors: int | None = None,
    channel: int | None = None,
    other_channel: int | None = None,
    region: Sequence[Any] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> JointDensity:
    """The probability density of pairs of values, where two layers overlap in the world.

    Parameters
    ----------
    a : Image | Labels
        An Image layer.
    b : Image | Labels
        A second layer, read where it overlaps the first.
    estimator : {'isocontour', 'histogram', 'kernel', 'knn'}, default 'isocontour'
        Density estimator: areas between isocontours of the interpolated image, a histogram of the
        pixels, a kernel density estimate, or k nearest neighbours.
    bins : int | Sequence[int], optional
        The number of bins, or one number for each image.
    range : tuple[tuple[float, float] | None, tuple[float, float] | None], optional
        A (low, high) pair for each image. Values outside it are left out. By default it holds all
        but hot pixels and no-data values. In the image's units.
    interpolant : {'linear', 'cubic', 'sinc'}, default 'linear'
        For the isocontour estimator: how to interpolate between pixels.
    kernel : {'gaussian', 'epanechnikov', 'box'}, default 'gaussian'
        For the kernel estimator: the kernel's shape.
    bandwidth : float | Sequence[float], optional
        For the kernel estimator: the Gaussian's standard deviation, or another kernel's half-width,
        for each image. By default from Silverman's rule. In the image's units.
    neighbors : int, optional
        For nearest neighbours: how many. By default the root of the number of pixels.
    channel : int, optional
        Use only this channel, rather than all of them.
    other_channel : int, optional
        Use only this channel of the second layer.
    region : Sequence[Any], optional
        Only this part: an index or a slice for each axis of the layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    JointDensity
        With `probability[bin of a, bin of b]`, `edges`, the entropies and `plot()`.
    """

def landscape(
    fixed: Image | Labels,
    moving: Image | Labels,
    parameters: Mapping[str, Sequence[float]],
    *,
    estimators: Sequence[str] = ("isocontour", "histogram"),
    bins: int = 32,
    around: Registration | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    fixed_mask: Labels | Shapes | ArrayLike | None = None,
    moving_mask: Labels | Shapes | ArrayLike | None = None,
    fixed_channel_axis: int | None = None,
    moving_channel_axis: int | None = None,
    fixed_plane: Sequence[Any] | None = None,
    moving_plane: Sequence[Any] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Landscape:
    """Mutual information as the moving layer is rotated, shifted or scaled, by several estimators.

    Parameters
    ----------
    fixed : Image | Labels
        The layer that stays where it is.
    moving : Image | Labels
        The layer to align with it.
    parameters : Mapping[str, Sequence[float]]
        The values to try, for any of angle, shift_y, shift_x, shift_z, scale, scale_y, scale_x,
        shear. They transform the moving image about its centre: scales first, then shear, the angle
        in degrees, and shifts in world units.
    estimators : Sequence[str], default ('isocontour', 'histogram')
        The estimators of the joint density to compare.
    bins : int, default 32
        Bins for each image.
    around : Registration, optional
        The registration to start from. Default: none.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    fixed_mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    moving_mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    fixed_channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    moving_channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    fixed_plane : Sequence[Any], optional
        The plane of a stack to use: an index for each axis that is neither space nor channels.
    moving_plane : Sequence[Any], optional
        The plane of a stack to use: an index for each axis that is neither space nor channels.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Landscape
        With `information` for each estimator, `best(estimator)` and `plot()`.
    """

def load(
    path: str | PathLike[str], *, progress: Callable[[float], None] | None = None
) -> list[Image | Labels]:
    """The layers in a file, as they were saved: values, placement, display, tables and metadata.

    A large layer is lazy. Nothing in the file is ever run as code.

    Parameters
    ----------
    path : str | PathLike[str]
        A file or folder that `save` wrote.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.
    """

def mean_shift(
    layer: Image | Labels,
    *,
    spatial_bandwidth: float | None = None,
    range_bandwidth: float | Sequence[float] | None = None,
    keep_dtype: bool = False,
    kernel: Literal["flat", "gaussian"] = "flat",
    estimator: Literal["pixels", "isocontour"] = "pixels",
    max_iterations: int = 20,
    tolerance: float = 0.1,
    region: Sequence[Any] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Image:
    """Flatten regions and sharpen their borders: move each pixel to the most probable value nearby.

    A point starts at the pixel's position and value, and moves to the mean of the pixels around it
    until it rests at a mode of their density, or is three spatial bandwidths from its start. The
    pixel takes its last value.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    spatial_bandwidth : float, optional
        The flat window's radius, or the Gaussian's sigma. In pixels of the finest axis.
    range_bandwidth : float | Sequence[float], optional
        Values further apart than this move to different modes. In the image's units.
    keep_dtype : bool, default False
        Round and clip the result to the layer's own data type. 8-bit RGB layers keep theirs anyway,
        unless the result would not fit in it.
    kernel : {'flat', 'gaussian'}, default 'flat'
        Equal weights in the window, or ones that fall with distance.
    estimator : {'pixels', 'isocontour'}, default 'pixels'
        The density comes from the pixels, or from the areas between isocontours of the interpolated
        image: slower, and better at small bandwidths.
    max_iterations : int, default 20
        The maximum number of steps for a pixel.
    tolerance : float, default 0.1
        A pixel stops at a step shorter than this, in bandwidths.
    region : Sequence[Any], optional
        Only this part: an index or a slice for each axis of the layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Image
        A new layer that overlays the source.

    References
    ----------
    D. Comaniciu and P. Meer, "Mean shift: a robust approach toward feature space analysis", IEEE
    TPAMI 24(5), 603-619, 2002. https://doi.org/10.1109/34.1000236

    Examples
    --------
    >>> viewer.add_layer(kde.mean_shift(layer))  # doctest: +SKIP
    """

def mean_shift_paths(
    layer: Image | Labels,
    *,
    region: Sequence[Any],
    spatial_bandwidth: float | None = None,
    range_bandwidth: float | Sequence[float] | None = None,
    kernel: Literal["flat", "gaussian"] = "flat",
    estimator: Literal["pixels", "isocontour"] = "pixels",
    max_iterations: int = 20,
    tolerance: float = 0.1,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
) -> Shapes:
    """The paths along which `mean_shift` moves the pixels of a region.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    region : Sequence[Any]
        An index or a slice for each axis of the layer.
    spatial_bandwidth : float, optional
        The flat window's radius, or the Gaussian's sigma. In pixels of the finest axis.
    range_bandwidth : float | Sequence[float], optional
        Values further apart than this move to different modes. In the image's units.
    kernel : {'flat', 'gaussian'}, default 'flat'
        Equal weights in the window, or ones that fall with distance.
    estimator : {'pixels', 'isocontour'}, default 'pixels'
        The density comes from the pixels, or from the areas between isocontours of the interpolated
        image: slower, and better at small bandwidths.
    max_iterations : int, default 20
        The maximum number of steps for a pixel.
    tolerance : float, default 0.1
        A pixel stops at a step shorter than this, in bandwidths.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.

    Returns
    -------
    Shapes
        One path for each pixel that moves.
    """

def measure(
    labels: Labels,
    *images: Image,
    spatial_ndim: Literal[2, 3] | None = None,
    progress: Callable[[float], None] | None = None,
) -> DataFrame:
    """Measure the size, position and shape of each object, and its intensity in each image.

    An image may have a grid of its own. The labels are then laid on it, so that its values are
    never interpolated. Labels of a single plane serve for every frame of a movie.

    Parameters
    ----------
    labels : Labels
        A Labels layer.
    *images : Image
        Image layers, whose intensities are measured.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    DataFrame
        A row for each object in each frame. "index" is its label. Lengths are in the layer's unit,
        and intensity columns are named after the images, as in "dna mean".
    """

def measure_selection(
    layer: Image | Labels,
    shapes: Sequence[Any],
    *,
    other: Image | Labels | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    channel: int | None = None,
    other_channel: int | None = None,
    space: Literal["value", "joint", "hue", "chromaticity"] = "value",
    min_chroma: float | None = None,
    region: Sequence[Any] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> DataFrame:
    """The pixels, the area or volume, and the share of what `select` gives each label.

    The share is of the mask if there is one, such as `tissue_mask`'s, and otherwise of the image.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    shapes : Sequence[Any]
        For values, (low, high) ranges. For hues, (start, end) in radians, anticlockwise. Otherwise
        polygons, as rows of (a, b) or of (x, y) on the chromaticity map.
    other : Image | Labels, optional
        For a joint density, its second layer.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    channel : int, optional
        Use only this channel, rather than all of them.
    other_channel : int, optional
        Use only this channel of the second layer.
    space : {'value', 'joint', 'hue', 'chromaticity'}, default 'value'
        Which density the shapes are drawn on. For joint, a and b are two channels.
    min_chroma : float, optional
        For hues: pixels within this distance of grey are never selected. By default it is above the
        noise, and above the tint of a slide's bare glass. In the image's units.
    region : Sequence[Any], optional
        Only this part: an index or a slice for each axis of the layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    DataFrame
        A row for each shape in each frame: "index", columns such as "% of tissue" and
        "area (µm^2)", "pixels", the pixels that the share is of, and the shape's limits.
    """

def mutual_information(
    a: Image | Labels,
    b: Image | Labels,
    *,
    estimator: Literal["isocontour", "histogram", "kernel", "knn"] = "isocontour",
    bins: int | Sequence[int] | None = None,
    range: tuple[tuple[float, float] | None, tuple[float, float] | None] | None = None,
    interpolant: Literal["linear", "cubic", "sinc"] = "linear",
    kernel: Literal["gaussian", "epanechnikov", "box"] = "gaussian",
    bandwidth: float | Sequence[float] | None = None,
    neighbors: int | None = None,
    channel: int | None = None,
    other_channel: int | None = None,
    region: Sequence[Any] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> float:
    """The mutual information of two layers where they overlap, in nats.

    Parameters
    ----------
    a : Image | Labels
        An Image layer.
    b : Image | Labels
        A second layer, read where it overlaps the first.
    estimator : {'isocontour', 'histogram', 'kernel', 'knn'}, default 'isocontour'
        Density estimator: areas between isocontours of the interpolated image, a histogram of the
        pixels, a kernel density estimate, or k nearest neighbours.
    bins : int | Sequence[int], optional
        The number of bins, or one number for each image.
    range : tuple[tuple[float, float] | None, tuple[float, float] | None], optional
        A (low, high) pair for each image. Values outside it are left out. By default it holds all
        but hot pixels and no-data values. In the image's units.
    interpolant : {'linear', 'cubic', 'sinc'}, default 'linear'
        For the isocontour estimator: how to interpolate between pixels.
    kernel : {'gaussian', 'epanechnikov', 'box'}, default 'gaussian'
        For the kernel estimator: the kernel's shape.
    bandwidth : float | Sequence[float], optional
        For the kernel estimator: the Gaussian's standard deviation, or another kernel's half-width,
        for each image. By default from Silverman's rule. In the image's units.
    neighbors : int, optional
        For nearest neighbours: how many. By default the root of the number of pixels.
    channel : int, optional
        Use only this channel, rather than all of them.
    other_channel : int, optional
        Use only this channel of the second layer.
    region : Sequence[Any], optional
        Only this part: an index or a slice for each axis of the layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.
    """

def neighborhood(
    layer: Image | Labels,
    *,
    radius: float | None = None,
    sigma_range: float | Sequence[float] | None = None,
    keep_dtype: bool = False,
    kernel: Literal["gaussian", "flat"] = "gaussian",
    estimator: Literal["pixels", "isocontour"] = "pixels",
    iterations: int = 1,
    region: Sequence[Any] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Image:
    """Average a round window, weighted by similarity of value alone.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    radius : float, optional
        The radius of the round window. In pixels of the finest axis.
    sigma_range : float | Sequence[float], optional
        Differences well above this are edges, and are kept. In the image's units.
    keep_dtype : bool, default False
        Round and clip the result to the layer's own data type. 8-bit RGB layers keep theirs anyway,
        unless the result would not fit in it.
    kernel : {'gaussian', 'flat'}, default 'gaussian'
        Weight falls smoothly with difference, or stops at sigma_range.
    estimator : {'pixels', 'isocontour'}, default 'pixels'
        The density comes from the pixels, or from the areas between isocontours of the interpolated
        image: slower, and better at small bandwidths.
    iterations : int, default 1
        The number of passes. Each filters the output of the one before.
    region : Sequence[Any], optional
        Only this part: an index or a slice for each axis of the layer.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Image
        A new layer that overlays the source.

    Examples
    --------
    >>> viewer.add_layer(kde.neighborhood(layer))  # doctest: +SKIP
    """

def object_candidates(
    layer: Image | Labels,
    *,
    diameter: float | None = None,
    polarity: Literal["bright", "dark"] | None = None,
    rgb: bool | None = None,
    source_noise: float | None = None,
    channel: int | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> ObjectCandidates:
    """Do the slow part of `segment_objects` once, to try its other options quickly.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    diameter : float, optional
        Of a typical object. Those from half to twice as wide are found too. In pixels of the finest
        axis.
    polarity : {'bright', 'dark'}, optional
        Whether objects are brighter or darker than their background.
    rgb : bool, optional
        The channels are red, green and blue, so stains are told apart by their colour. Other
        channels are averaged. By default, for RGB layers.
    source_noise : float, optional
        For a denoised image, the standard deviation of the noise that it had. The blobs that
        denoising leaves of that noise are then not taken for objects. By default, what `denoise`
        recorded on the layer.
    channel : int, optional
        Use only this channel, rather than all of them.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    ObjectCandidates
        Its `labels(...)` gives a layer at once.
    """

def overlay(fixed: Image, placed: Image) -> tuple[Image, Image]:
    """New layers that show the two in green and magenta, so that they are grey where they agree.

    A bright-field image is shown inverted, so that the specimen is lit and the glass is dark.

    Parameters
    ----------
    fixed : Image
        The fixed layer.
    placed : Image
        The moving layer, once it is registered.
    """

def plot(result: Density | JointDensity | ChromaticityDensity | Colocalization | Landscape) -> Any:
    """Draw a density, a colocalisation or a landscape. `result.plot()` does the same.

    Parameters
    ----------
    result : Density | JointDensity | ChromaticityDensity | Colocalization | Landscape
        The result to draw.

    Returns
    -------
    QWidget
        The plot: in a dock of the open viewer, or else in a window that lasts while it is kept.
        Its `export(path)` writes a figure as PNG, SVG or PDF, or the numbers as CSV.
    """

def register(
    fixed: Image | Labels,
    moving: Image | Labels,
    *,
    model: Literal["auto", "translation", "rigid", "similarity", "affine", "deformable"] = "auto",
    mirror: bool = False,
    stiffness: float = 1.0,
    search: Literal["global", "local"] = "global",
    estimator: Literal[
        "kernel", "isocontour", "histogram", "cubic_histogram", "partial_volume", "point"
    ] = "kernel",
    spatial_ndim: Literal[2, 3] | None = None,
    fixed_mask: Labels | Shapes | ArrayLike | None = None,
    moving_mask: Labels | Shapes | ArrayLike | None = None,
    fixed_channel_axis: int | None = None,
    moving_channel_axis: int | None = None,
    fixed_plane: Sequence[Any] | None = None,
    moving_plane: Sequence[Any] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Registration:
    """Find the transform that aligns the moving layer with the fixed one. Neither is changed.

    They may differ in size, pixel size, unit and contrast. The moving layer's current position is
    the starting point, but no first guess is needed.

    Parameters
    ----------
    fixed : Image | Labels
        The layer that stays where it is.
    moving : Image | Labels
        The layer to align with it.
    model : {'auto', 'translation', 'rigid', 'similarity', 'affine', 'deformable'}, default 'auto'
        Transform model. 'auto' is the simplest of rigid, similarity and affine that fits. Only
        'deformable' bends the image.
    mirror : bool, default False
        Allow a mirror image, as of a section that was mounted face down.
    stiffness : float, default 1.0
        For the deformable model: multiplies the resistance to bending, which is estimated from the
        images. Try 10 for a smoother result, or 0.1 for a closer one.
    search : {'global', 'local'}, default 'global'
        Try every rotation and shift, or only refine the current position.
    estimator : {'kernel', 'isocontour', 'histogram', 'cubic_histogram', 'partial_volume', 'point'}, default 'kernel'
        The estimator of the joint density for the last refinement.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    fixed_mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    moving_mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    fixed_channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    moving_channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    fixed_plane : Sequence[Any], optional
        The plane of a stack to use: an index for each axis that is neither space nor channels.
    moving_plane : Sequence[Any], optional
        The plane of a stack to use: an index for each axis that is neither space nor channels.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Registration
        To pass to `transform` or `resample`, once you have checked `reliable`.
    """

def register_series(
    layer: Image | Labels,
    *,
    channel: int | None = None,
    model: Literal["translation", "rigid", "similarity", "affine"] = "translation",
    reference: Literal["auto", "first", "previous", "mean"] = "auto",
    estimator: Literal[
        "kernel", "isocontour", "histogram", "cubic_histogram", "partial_volume", "point"
    ] = "kernel",
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> list[Registration]:
    """Find the drift of each frame of a time series.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    channel : int, optional
        Use only this channel, rather than all of them.
    model : {'translation', 'rigid', 'similarity', 'affine'}, default 'translation'
        Transform model: translation; rigid, which adds rotation; similarity, which adds one scale;
        or affine, which adds stretch and shear.
    reference : {'auto', 'first', 'previous', 'mean'}, default 'auto'
        What each frame is matched with. Automatically, that is the mean of the frames before it,
        going back as far as the scene stays alike.
    estimator : {'kernel', 'isocontour', 'histogram', 'cubic_histogram', 'partial_volume', 'point'}, default 'kernel'
        The estimator of the joint density, for a frame that correlation cannot match and that is
        therefore registered by mutual information.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    list of Registration
        One for each frame, to pass to `correct_drift`. Bad frames are not `reliable`.
    """

def resample(
    layer: Image | Labels | Points | Shapes,
    registration: Registration,
    *,
    onto: Image | Labels,
    interpolation: Literal["linear", "nearest", "cubic"] = "linear",
    keep_dtype: bool = False,
    fill: float | Sequence[float] | None = None,
    channel_axis: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Layer:
    """A new layer on the fixed layer's grid, with the values that the registration puts there.

    A large result is lazy. Points and Shapes get their coordinates in the fixed layer's pixels, so
    that a file saved from them is registered too. Shapes that bend become polygons and paths.

    Parameters
    ----------
    layer : Image | Labels | Points | Shapes
        A layer that lies on the moving image.
    registration : Registration
        What `register` returned.
    onto : Image | Labels
        The fixed layer, whose grid the result has.
    interpolation : {'linear', 'nearest', 'cubic'}, default 'linear'
        For an Image. Labels are always taken from the nearest pixel.
    keep_dtype : bool, default False
        Round and clip the result to the layer's own data type. 8-bit RGB layers keep theirs anyway,
        unless the result would not fit in it.
    fill : float | Sequence[float], optional
        The value where the layer does not reach. By default NaN, 0 for Labels, and for an integer
        Image its background: the median along its border. In the image's units.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.
    """

def residual(layer: Image | Labels, result: Image, *, channel_axis: int | None = None) -> Image:
    """What a filter removed: the source minus the result. It should show no structure.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    result : Image
        What a filter made of it.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.

    Returns
    -------
    Image
        The difference, or for RGB its mean over the colours.
    """

def run_batch(
    recipe: Recipe,
    files: str | PathLike[str] | Sequence[str | PathLike[str]],
    out: str | PathLike[str],
    *,
    exclude: str | Sequence[str] = (),
    references: Mapping[str, Layer | str | PathLike[str]] | None = None,
    channels: Mapping[str, int] | None = None,
    reader: str | None = None,
    file_format: Literal["tif", "zarr"] = "tif",
    keep_unreliable: bool = False,
    overwrite: bool = False,
    on_file: Callable[[FileReport, int], object] | None = None,
    progress: Callable[[float], None] | None = None,
) -> BatchReport:
    """Apply a recipe to many files, and write each result and one table of measurements.

    Files are read by napari's installed readers. One that fails is skipped, and the report says
    why. Running again continues with the files that are not yet done.

    Parameters
    ----------
    recipe : Recipe
        What to do with each file.
    files : str | PathLike[str] | Sequence[str | PathLike[str]]
        A folder, a pattern such as 'plate/*.tif', or a list of those and of files.
    out : str | PathLike[str]
        The folder for the results, which is made if need be.
    exclude : str | Sequence[str], default ()
        Patterns for the names of files to leave out.
    references : Mapping[str, Layer | str | PathLike[str]], optional
        By the name of an input: the layer or the file that serves for all files, such as the fixed
        image of a registration.
    channels : Mapping[str, int], optional
        By the name of an input: which channel of each file it is, from 0. By default, the one that
        it was in the example.
    reader : str, optional
        The napari plugin that reads the files. By default, the one that read the example.
    file_format : {'tif', 'zarr'}, default 'tif'
        The format of images and labels.
    keep_unreliable : bool, default False
        Write the results of a file whose registration is not reliable, rather than skip it.
    overwrite : bool, default False
        Replace results and tables in the folder that are out of date, edited, or of another recipe.
        Files that are up to date are still not done again.
    on_file : Callable[[FileReport, int], object], optional
        Called after each file, with its report and the number of files.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    BatchReport
        What became of each file. summary.csv in the folder says the same.
    """

def save(
    layer: Image | Labels | Sequence[Image | Labels],
    path: str | PathLike[str],
    *,
    overwrite: bool = False,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Image | Labels | list[Image | Labels]:
    """Compute layers block by block, and write them as OME-TIFF or OME-Zarr, by the path's suffix.

    Image layers become the channels of one image, and each Labels layer a further image. The file
    holds their axes, scale and units, the calls that made them, and the tables of labels. It is
    replaced whole or not at all, so a run that fails or is cancelled leaves nothing.

    Parameters
    ----------
    layer : Image | Labels | Sequence[Image | Labels]
        An Image or Labels layer, lazy or not, or a list of them on one grid.
    path : str | PathLike[str]
        Where to write, such as 'a.ome.tif' or 'a.ome.zarr'.
    overwrite : bool, default False
        Replace an image that napari-kde saved there before.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Image, Labels or list
        For each layer, a lazy one that reads the saved copy.
    """

def segment(
    layers: Image | Sequence[Image],
    *,
    merge: float = 1.0,
    min_size: int | None = None,
    spatial_bandwidth: float | None = None,
    range_bandwidth: float | Sequence[float] | None = None,
    time_bandwidth: float | None = None,
    smoothing: float | None = None,
    rgb: bool | None = None,
    estimator: Literal["pixels", "isocontour"] = "pixels",
    max_iterations: int = 8,
    link: float = 0.2,
    merging: Literal["densities", "modes"] = "densities",
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Labels:
    """Divide an image into regions by mean shift and region merging.

    Parameters
    ----------
    layers : Image | Sequence[Image]
        An Image layer, or several to be taken as channels.
    merge : float, default 1.0
        Higher gives fewer, larger regions. 0 merges none.
    min_size : int, optional
        Regions of fewer pixels join their most similar neighbour.
    spatial_bandwidth : float, optional
        The radius of mean shift's window. In pixels of the finest axis.
    range_bandwidth : float | Sequence[float], optional
        Values further apart than this climb to different modes. For RGB, in CIELAB's units.
        Automatically, each plane of a stack has its own, so that dim planes lose nothing. In the
        image's units.
    time_bandwidth : float, optional
        For video: the first of three axes is time, and the window reaches this many frames each
        way. A moving object then keeps its label.
    smoothing : float, optional
        The standard deviation of a Gaussian blur applied first. Automatically 0, except for very
        noisy images. In pixels of the finest axis.
    rgb : bool, optional
        The channels are red, green and blue, so work in CIELAB. By default, for RGB layers.
    estimator : {'pixels', 'isocontour'}, default 'pixels'
        The density comes from the pixels, or from the areas between isocontours of the interpolated
        image: slower, and better at small bandwidths.
    max_iterations : int, default 8
        Steps of mean shift. 0 skips the filter.
    link : float, default 0.2
        Neighbours whose modes are within this many range bandwidths are one region.
    merging : {'densities', 'modes'}, default 'densities'
        Merge regions by their densities and their border, or in the classic way: when their modes
        are within `merge` range bandwidths.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Labels
        From 1, with 0 only where data is missing. Its `features` hold each region's size, centroid,
        shape, means and modes.
    """

def segment_objects(
    layer: Image | Labels,
    *,
    split: float = 0.0,
    sensitivity: float = 0.0,
    min_size: int = 1,
    max_size: int | None = None,
    exclude_border: bool = False,
    diameter: float | None = None,
    polarity: Literal["bright", "dark"] | None = None,
    rgb: bool | None = None,
    source_noise: float | None = None,
    channel: int | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Labels:
    """Give each nucleus or similar object a label of its own, with nothing to tune.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    split : float, default 0.0
        Higher splits more, and lower merges more. In log-odds: 1 is a small step.
    sensitivity : float, default 0.0
        Higher keeps fainter and odder objects, and lower only clear ones. In log-odds.
    min_size : int, default 1
        Objects of fewer pixels are left out.
    max_size : int, optional
        Objects of more pixels are left out.
    exclude_border : bool, default False
        Leave out objects that the image's border or the mask cuts.
    diameter : float, optional
        Of a typical object. Those from half to twice as wide are found too. In pixels of the finest
        axis.
    polarity : {'bright', 'dark'}, optional
        Whether objects are brighter or darker than their background.
    rgb : bool, optional
        The channels are red, green and blue, so stains are told apart by their colour. Other
        channels are averaged. By default, for RGB layers.
    source_noise : float, optional
        For a denoised image, the standard deviation of the noise that it had. The blobs that
        denoising leaves of that noise are then not taken for objects. By default, what `denoise`
        recorded on the layer.
    channel : int, optional
        Use only this channel, rather than all of them.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Labels
        From 1, with 0 for the background. Its `features` hold each object's size, centroid and
        shape. `measure` adds intensities.
    """

def segment_tree(
    layers: Image | Sequence[Image],
    *,
    min_size: int | None = None,
    spatial_bandwidth: float | None = None,
    range_bandwidth: float | Sequence[float] | None = None,
    time_bandwidth: float | None = None,
    smoothing: float | None = None,
    rgb: bool | None = None,
    estimator: Literal["pixels", "isocontour"] = "pixels",
    max_iterations: int = 8,
    link: float = 0.2,
    merging: Literal["densities", "modes"] = "densities",
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> SegmentTree:
    """Segment at every level of detail at once. See `segment`.

    Parameters
    ----------
    layers : Image | Sequence[Image]
        An Image layer, or several to be taken as channels.
    min_size : int, optional
        Regions of fewer pixels join their most similar neighbour.
    spatial_bandwidth : float, optional
        The radius of mean shift's window. In pixels of the finest axis.
    range_bandwidth : float | Sequence[float], optional
        Values further apart than this climb to different modes. For RGB, in CIELAB's units.
        Automatically, each plane of a stack has its own, so that dim planes lose nothing. In the
        image's units.
    time_bandwidth : float, optional
        For video: the first of three axes is time, and the window reaches this many frames each
        way. A moving object then keeps its label.
    smoothing : float, optional
        The standard deviation of a Gaussian blur applied first. Automatically 0, except for very
        noisy images. In pixels of the finest axis.
    rgb : bool, optional
        The channels are red, green and blue, so work in CIELAB. By default, for RGB layers.
    estimator : {'pixels', 'isocontour'}, default 'pixels'
        The density comes from the pixels, or from the areas between isocontours of the interpolated
        image: slower, and better at small bandwidths.
    max_iterations : int, default 8
        Steps of mean shift. 0 skips the filter.
    link : float, default 0.2
        Neighbours whose modes are within this many range bandwidths are one region.
    merging : {'densities', 'modes'}, default 'densities'
        Merge regions by their densities and their border, or in the classic way: when their modes
        are within `merge` range bandwidths.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    SegmentTree
        Its `cut(merge)`, `classes(merge)` and `painted(merge)` give layers at once.
    """

def select(
    layer: Image | Labels,
    shapes: Sequence[Any],
    *,
    other: Image | Labels | None = None,
    channel: int | None = None,
    other_channel: int | None = None,
    space: Literal["value", "joint", "hue", "chromaticity"] = "value",
    min_chroma: float | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Labels:
    """The pixels whose values lie in shapes drawn on a density.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    shapes : Sequence[Any]
        For values, (low, high) ranges. For hues, (start, end) in radians, anticlockwise. Otherwise
        polygons, as rows of (a, b) or of (x, y) on the chromaticity map.
    other : Image | Labels, optional
        For a joint density, its second layer.
    channel : int, optional
        Use only this channel, rather than all of them.
    other_channel : int, optional
        Use only this channel of the second layer.
    space : {'value', 'joint', 'hue', 'chromaticity'}, default 'value'
        Which density the shapes are drawn on. For joint, a and b are two channels.
    min_chroma : float, optional
        For hues: pixels within this distance of grey are never selected. By default it is above the
        noise, and above the tint of a slide's bare glass. In the image's units.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Labels
        One label for each shape, from 1, and 0 elsewhere.
    """

def separate_stains(
    layer: Image | Labels,
    *,
    stains: Literal["H&E", "H-DAB"] | Sequence[Sequence[float]] | None = None,
    white: float | Sequence[float] | None = None,
    shading: Sequence[float] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> tuple[Image, ...]:
    """Unmix a brightfield layer into the optical density of each stain.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    stains : {'H&E', 'H-DAB'}, optional
        Haematoxylin with eosin or with DAB, or up to three vectors of optical density in red, green
        and blue. By default H&E if the slide shows eosin, and otherwise H-DAB.
    white : float | Sequence[float], optional
        The red, green and blue of bare glass. By default, those of the palest smooth areas. In the
        image's units.
    shading : Sequence[float], optional
        (a, b, c): glass is darker than at the image's centre by an optical density of a·y + b·x +
        c·r², where half of the longer side has length 1. By default it is fitted to the image, or 0
        if `white` is given.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    tuple of Image
        One layer for each stain, with haematoxylin first. Each is shown in its stain's colour.
    """

def settings(function: Callable[..., Any], *data: Any, **options: Any) -> dict[str, Any]:
    """The options that a function would use, with every automatic value filled in.

    Passing them back gives the same result as leaving them out.

    Parameters
    ----------
    function : Callable[..., Any]
        A function of `napari_kde`.
    *data : Any
        What it would be called with.
    **options : Any
        Its options. Those that are given stay as they are.
    """

def tissue_mask(
    layer: Image | Labels,
    *,
    min_density: float | None = None,
    white: float | Sequence[float] | None = None,
    shading: Sequence[float] | None = None,
    spatial_ndim: Literal[2, 3] | None = None,
    channel_axis: int | None = None,
    level: int | None = None,
    mask: Labels | Shapes | ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Labels:
    """Tell the tissue on a brightfield layer from bare glass.

    Parameters
    ----------
    layer : Image | Labels
        An Image layer.
    min_density : float, optional
        Tissue has a mean optical density above this. By default just above the glass's.
    white : float | Sequence[float], optional
        The red, green and blue of bare glass. By default, those of the palest smooth areas. In the
        image's units.
    shading : Sequence[float], optional
        (a, b, c): glass is darker than at the image's centre by an optical density of a·y + b·x +
        c·r², where half of the longer side has length 1. By default it is fitted to the image, or 0
        if `white` is given.
    spatial_ndim : {2, 3}, optional
        Work plane by plane (2), or in 3D (3). By default 3D if an axis is labelled z or has a unit
        of length.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    level : int, optional
        Use only this level of a multiscale layer. 0 is the finest.
    mask : Labels | Shapes | ArrayLike, optional
        Only the pixels under these labels or shapes count.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Labels
        1 for tissue, shown as an outline. Pass it as the `mask` of `measure_selection`.
    """

def transform(
    layer: Layer, registration: Registration, *, channel_axis: int | None = None
) -> Layer:
    """A new layer with the same data, moved to where the registration puts it.

    It serves for Image, Labels, Points, Shapes and any other kind of layer. Labels are copied, so
    that painting on one does not change the other. The 2D view cannot show a volume that is rotated
    out of its planes, and no layer can show a deformation; use `resample` for those.

    Parameters
    ----------
    layer : Layer
        A layer that lies on the moving image.
    registration : Registration
        What `register` returned.
    channel_axis : int, optional
        The axis of the layer that holds channels. RGB layers need none.
    """
