# Written by tools/write_stubs.py. Do not edit.
"""Arrays in, arrays out. Nothing here knows napari or Qt."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from numpy import ndarray

from napari_kde.compute.common.measurements import Measurements
from napari_kde.compute.common.noise import ChannelNoise, NoiseModel
from napari_kde.compute.densities.colocalization import Colocalization
from napari_kde.compute.densities.color import ChromaticityDensity
from napari_kde.compute.densities.results import Density, HueDensity, JointDensity
from napari_kde.compute.densities.selection import SelectionCounts
from napari_kde.compute.engine.arrays import Array, ArrayLike
from napari_kde.compute.filters.explain import Explanation
from napari_kde.compute.objects.candidates import ObjectCandidates
from napari_kde.compute.registration.landscape import Landscape
from napari_kde.compute.registration.registration import Registration
from napari_kde.compute.registration.transform import Transform
from napari_kde.compute.segmentation.tree import Regions, SegmentTree
from napari_kde.compute.video.foreground import Foreground

__all__ = [
    "ChannelNoise",
    "ChromaticityDensity",
    "Colocalization",
    "Density",
    "Explanation",
    "Foreground",
    "HueDensity",
    "JointDensity",
    "Landscape",
    "Measurements",
    "NoiseModel",
    "ObjectCandidates",
    "Regions",
    "Registration",
    "SegmentTree",
    "SelectionCounts",
    "bilateral",
    "binomial",
    "box",
    "chromaticity_density",
    "colocalization",
    "conditional_mean",
    "convolve",
    "denoise",
    "density",
    "detect_foreground",
    "estimate_noise",
    "explain",
    "filter_part",
    "hue_density",
    "joint_density",
    "landscape",
    "mean_shift",
    "mean_shift_paths",
    "measure",
    "measure_selection",
    "mutual_information",
    "neighborhood",
    "object_candidates",
    "register",
    "register_series",
    "resample",
    "segment",
    "segment_objects",
    "segment_tree",
    "select",
    "separate_stains",
    "settings",
    "tissue_mask",
]

def bilateral(
    image: ArrayLike,
    *,
    sigma_spatial: float | None = None,
    sigma_range: float | Sequence[float] | None = None,
    radius: float | None = None,
    guide: ArrayLike | None = None,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Array:
    """Smooth noise and keep edges: average nearby pixels, weighted by distance and similarity.

    A pixel at distance d, whose value differs by Δ over all channels, has the weight
    exp(−d²/2σs²) · exp(−Δ²/2σr²).

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    sigma_spatial : float, optional
        The standard deviation of the spatial Gaussian. In pixels of the finest axis.
    sigma_range : float | Sequence[float], optional
        Differences well above this are edges, and are kept. In the image's units.
    radius : float, optional
        The window's radius. By default it is twice sigma_spatial, rounded up. In pixels of the
        finest axis.
    guide : ArrayLike, optional
        An image on the same grid whose edges are kept instead. sigma_range is then in its units.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    array
        The filtered image, in the input's units. It is float32, or float64 where float32 cannot
        hold the input.

    References
    ----------
    C. Tomasi and R. Manduchi, "Bilateral filtering for gray and color images", ICCV 1998, 839-846.
    https://doi.org/10.1109/ICCV.1998.710815

    Examples
    --------
    >>> import numpy as np
    >>> step = np.array([[0, 2, 0, 100, 102, 100]])
    >>> bilateral(step, sigma_spatial=1, sigma_range=10).round()
    array([[  1.,   1.,   1., 101., 101., 101.]])
    """

def binomial(
    image: ArrayLike,
    *,
    size: int | None = None,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Array:
    """Blur evenly in all directions, much like a Gaussian with a sigma of √(size − 1) / 2.

    The weights along each axis are the coefficients of (1 + x)^(size − 1).

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    size : int, optional
        The side of the window. In pixels of the finest axis.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    array
        The filtered image, in the input's units. It is float32, or float64 where float32 cannot
        hold the input.

    Examples
    --------
    >>> import numpy as np
    >>> binomial(np.array([[0, 0, 8, 0, 0]]), size=3)
    array([[0., 2., 4., 2., 0.]])
    """

def box(
    image: ArrayLike,
    *,
    size: int | None = None,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Array:
    """Average a square window. It blurs edges. Beyond a size of 17, larger is hardly slower.

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    size : int, optional
        The side of the square window. In pixels of the finest axis.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    array
        The filtered image, in the input's units. It is float32, or float64 where float32 cannot
        hold the input.

    Examples
    --------
    >>> import numpy as np
    >>> box(np.array([[0, 0, 9, 0, 0]]), size=3)
    array([[0., 3., 3., 3., 0.]])
    """

def chromaticity_density(
    rgb: ArrayLike,
    *,
    method: Literal["projected", "conditioned", "kernel"] = "projected",
    bandwidth: float | None = None,
    kernel: Literal["von_mises_fisher", "watson", "cosine"] = "von_mises_fisher",
    concentration: float | None = None,
    components: int | None = None,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> ChromaticityDensity:
    """Estimate the density of chromaticity: a colour's direction in RGB, whatever its brightness.

    A dark pixel, whose direction is uncertain, adds a wide peak, and a bright one a narrow peak.

    Parameters
    ----------
    rgb : ArrayLike
        Red, green and blue, on the last axis or on channel_axis. Zero is black.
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
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    ChromaticityDensity
        With `pdf(unit_vectors)` and `map()`.

    Examples
    --------
    >>> density = chromaticity_density([[200, 0, 0]], bandwidth=20)
    >>> density.pdf([[1, 0, 0], [0, 1, 0]]).round(1)
    array([16.1,  0. ])
    """

def colocalization(
    a: ArrayLike,
    b: ArrayLike,
    *,
    thresholds: Sequence[float] | None = None,
    bins: int | Sequence[int] | None = None,
    range: tuple[tuple[float, float] | None, tuple[float, float] | None] | None = None,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Colocalization:
    """Measure how far two channels' signals coincide. The images must be on the same grid.

    Parameters
    ----------
    a : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    b : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    thresholds : Sequence[float], optional
        For Manders's coefficients: each image's signal is what lies above its threshold. By default
        Costes's, below which the images are uncorrelated, or Otsu's if there are none such. In the
        image's units.
    bins : int | Sequence[int], optional
        The number of bins, or one number for each image.
    range : tuple[tuple[float, float] | None, tuple[float, float] | None], optional
        A (low, high) pair for each image. Values outside it are left out. By default it holds all
        but hot pixels and no-data values. In the image's units.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Colocalization
        With `pearson`, the pair `manders`, their `thresholds`, and `mutual_information` in nats.

    References
    ----------
    E. M. M. Manders, F. J. Verbeek and J. A. Aten (1993). Measurement of co-localization of objects
    in dual-colour confocal images. https://doi.org/10.1111/j.1365-2818.1993.tb03313.x

    S. V. Costes, D. Daelemans, E. H. Cho, Z. Dobbin, G. Pavlakis and S. Lockett (2004). Automatic
    and quantitative measurement of protein-protein colocalization in live cells.
    https://doi.org/10.1529/biophysj.103.038422

    Examples
    --------
    >>> colocalization([[0, 4, 4, 0]], [[0, 8, 0, 0]], thresholds=(1, 1)).manders
    (0.5, 1.0)
    """

def conditional_mean(
    image: ArrayLike,
    *,
    radius: int | None = None,
    threshold: float | Sequence[float] | None = None,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Array:
    """Average the pixels of a square window that are close to the centre's value.

    An edge higher than the threshold is not blurred at all.

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    radius : int, optional
        The square window extends this far from its centre. In pixels of the finest axis.
    threshold : float | Sequence[float], optional
        Pixels that differ by this or more are left out. In the image's units.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    array
        The filtered image, in the input's units. It is float32, or float64 where float32 cannot
        hold the input.

    Examples
    --------
    >>> import numpy as np
    >>> conditional_mean(np.array([[0, 2, 100, 104]]), radius=1, threshold=10)
    array([[  1.,   1., 102., 102.]])
    """

def convolve(
    image: ArrayLike,
    weights: ArrayLike,
    *,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Array:
    """Convolve with your own weights: to sharpen, to find edges, or to blur by a measured PSF.

    The image is mirrored about its outermost pixels, and a missing pixel counts as the mean of
    its neighbours. Weights are for whole pixels, so `spacing` does not change them. Large
    kernels are applied by the fast Fourier transform.

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    weights : ArrayLike
        The kernel, over the last spatial axes. It is not normalised.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    array
        The convolved image. It is float32, or float64 where float32 cannot hold the input.

    Examples
    --------
    >>> convolve(np.array([[0, 0, 5, 5, 5]]), [[1, 0, -1]])
    array([[0., 5., 5., 0., 0.]])
    """

def denoise(
    image: ArrayLike,
    *,
    strength: float = 1.0,
    remove_hot_pixels: bool = True,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Array:
    """Remove noise and keep detail: estimate each small patch from the patches that are like it.

    Similar patches are a sample from a density, and each moves to its posterior mean under that
    density. The noise is measured from the image, as `estimate_noise` does it. It may grow with
    brightness, be correlated between pixels, and have bands. Sums over regions and faint spots are
    kept, and an image without noise comes back unchanged.

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    strength : float, default 1.0
        A factor on the measured noise. Lower keeps more grain, and higher smooths more.
    remove_hot_pixels : bool, default True
        Replace lone pixels that are far above or below their neighbours.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    array
        The denoised image, in the input's units. It is float32, or float64 where float32 cannot
        hold the input.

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
    >>> clean = np.kron([[20, 60], [60, 20]], np.ones((48, 48)))
    >>> noisy = np.random.default_rng(0).poisson(clean)
    >>> bool(np.std(denoise(noisy) - clean) < np.std(noisy - clean) / 4)
    True
    """

def density(
    image: ArrayLike,
    *,
    bins: int | None = None,
    range: tuple[float, float] | None = None,
    estimator: Literal["isocontour", "histogram", "kernel", "knn"] = "isocontour",
    interpolant: Literal["linear", "cubic", "sinc"] = "linear",
    kernel: Literal["gaussian", "epanechnikov", "box"] = "gaussian",
    bandwidth: float | Sequence[float] | None = None,
    neighbors: int | None = None,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Density:
    """Estimate the probability density of an image's values. Channels are averaged.

    With the isocontour estimator, a bin's probability is the fraction of the interpolated image
    whose value lies in the bin. That is exact, and smooth even with more bins than pixels.
    Interpolation narrows noise, so it is not the fraction of the pixels in the bin.

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    bins : int, optional
        The number of bins.
    range : tuple[float, float], optional
        A (low, high) pair. Values outside it are left out. By default it holds all but hot pixels
        and no-data values. In the image's units.
    estimator : {'isocontour', 'histogram', 'kernel', 'knn'}, default 'isocontour'
        Density estimator: areas between isocontours of the interpolated image, a histogram of the
        pixels, a kernel density estimate, or k nearest neighbours.
    interpolant : {'linear', 'cubic', 'sinc'}, default 'linear'
        For the isocontour estimator: how to interpolate between pixels.
    kernel : {'gaussian', 'epanechnikov', 'box'}, default 'gaussian'
        For the kernel estimator: the kernel's shape.
    bandwidth : float | Sequence[float], optional
        For the kernel estimator: the Gaussian's standard deviation, or another kernel's half-width,
        for each image. By default from Silverman's rule. In the image's units.
    neighbors : int, optional
        For nearest neighbours: how many. By default the root of the number of pixels.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Density
        With `probability`, `edges`, `entropy`, and the number of pixels `outside` the range.

    References
    ----------
    A. Rajwade, A. Banerjee and A. Rangarajan (2009). Probability density estimation using
    isocontours and isosurfaces: application to information theoretic image registration.

    Examples
    --------
    >>> density(np.array([[0, 1], [0, 1]]), bins=4, range=(0, 1)).probability
    array([0.25, 0.25, 0.25, 0.25])
    """

def detect_foreground(
    frames: ArrayLike,
    *,
    tolerance: float = 1.0,
    window: int | None = None,
    training: Sequence[int] | None = None,
    shadows: bool | None = None,
    threshold: float = 0.15,
    samples: int = 32,
    cleaning: int = 2,
    channel_axis: int | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Foreground:
    """Find what moves: the pixels whose value is improbable, given their values in other frames.

    Each pixel has a kernel density of its values. It can have several modes, which allows for
    swaying and flicker. Objects are recognised by their outlines and left out of it, so one that
    rests is still found. Changes of illumination over the whole frame are fitted and removed, and
    the constant border that drift correction leaves counts as missing. Apart from the outputs,
    memory does not grow with the number of frames.

    Parameters
    ----------
    frames : ArrayLike
        2D or 3D frames, with time first.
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
    channel_axis : int, optional
        The axis that holds channels, if any.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Foreground
        With `mask`, `background`, `subtracted` and `probability`.

    References
    ----------
    A. Elgammal, D. Harwood and L. Davis (2000). Non-parametric model for background subtraction.
    Computer Vision - ECCV 2000, 751-767. https://doi.org/10.1007/3-540-45053-X_48

    Examples
    --------
    >>> frames = np.zeros((10, 20, 100))
    >>> for k in range(10):
    ...     frames[k, 5:15, 10 * k : 10 * k + 10] = 1
    >>> detect_foreground(frames, cleaning=0).mask.sum(axis=(1, 2))
    array([100, 100, 100, 100, 100, 100, 100, 100, 100, 100])
    """

def estimate_noise(
    image: ArrayLike,
    *,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
) -> NoiseModel:
    """Measure an image's noise: its variance at each brightness, its correlation, and banding.

    It is measured in the smoothest parts of a bounded, repeatable sample, so that edges and texture
    are not taken for noise. Every automatic option uses the same model.

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.

    Returns
    -------
    NoiseModel
        `.channels` has the figures for each channel, and `print` describes it in a line.

    Examples
    --------
    >>> image = np.random.default_rng(0).normal(100, 5, (200, 200))
    >>> round(estimate_noise(image).channels[0].sigma)
    5
    """

def explain(
    function: Callable[..., Any],
    *data: Any,
    position: Sequence[int],
    channel: int | None = None,
    **options: Any,
) -> Explanation:
    """A filter's weights at one pixel, and the density that it moves the pixel in.

    `position` has an index for each axis but the channels'. The other arguments are the filter's.
    Values are those of one `channel`, or else the mean of all. Mean shift's weights are those
    around the mode, and the isocontour estimator's are shown as those of the pixels. For `denoise`
    the density is of the pixel's counterparts in the patches that were matched with its own.

    Parameters
    ----------
    function : Callable[..., Any]
        A filter, such as `compute.bilateral`.
    *data : Any
        The filter's image, and its weights if it takes any.
    position : Sequence[int]
        An index for each axis but the channel axis.
    channel : int, optional
        The channel whose values to show. Default: the mean of all.
    **options : Any
        The filter's options.

    Examples
    --------
    >>> from napari_kde import compute
    >>> step = np.array([[0, 0, 0, 9, 9]])
    >>> explain(compute.conditional_mean, step, position=(0, 2), radius=1, threshold=5).weights
    array([[0.5, 0.5, 0. ]])
    """

def filter_part(
    function: Callable[..., Any], *data: Any, region: Sequence[Any], **options: Any
) -> ndarray:
    """Part of a filter's result, for which only that part and its surroundings are read.

    `region` has an index or a slice for each axis but the channels', and no axis is dropped. The
    other arguments are the filter's, and automatic options are those of the whole image.

    Parameters
    ----------
    function : Callable[..., Any]
        A filter, such as `compute.bilateral`.
    *data : Any
        The filter's image, and its weights if it takes any.
    region : Sequence[Any]
        An index or a slice for each axis but the channel axis.
    **options : Any
        The filter's options.
    """

def hue_density(
    rgb: ArrayLike,
    *,
    bins: int = 180,
    method: Literal["projected", "conditioned", "kernel"] = "projected",
    bandwidth: float | None = None,
    kernel: Literal["von_mises_fisher", "watson", "cosine"] = "von_mises_fisher",
    concentration: float | None = None,
    components: int | None = None,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> HueDensity:
    """Estimate the density of hue. Grey pixels spread evenly; a histogram would call them red.

    Hue is in radians, from 0 at red through green and blue to 2π.

    Parameters
    ----------
    rgb : ArrayLike
        Red, green and blue, on the last axis or on channel_axis. Zero is black.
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
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    HueDensity
        With `probability`, `edges` and `entropy`.

    Examples
    --------
    >>> hue_density([[0, 200, 0], [90, 90, 90]], bins=2, bandwidth=5).probability.round(2)
    array([0.75, 0.25])
    """

def joint_density(
    a: ArrayLike,
    b: ArrayLike,
    *,
    bins: int | Sequence[int] | None = None,
    range: tuple[tuple[float, float] | None, tuple[float, float] | None] | None = None,
    estimator: Literal["isocontour", "histogram", "kernel", "knn"] = "isocontour",
    interpolant: Literal["linear", "cubic", "sinc"] = "linear",
    kernel: Literal["gaussian", "epanechnikov", "box"] = "gaussian",
    bandwidth: float | Sequence[float] | None = None,
    neighbors: int | None = None,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> JointDensity:
    """Estimate the joint density of two images' values. The images must be on the same grid.

    Parameters
    ----------
    a : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    b : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    bins : int | Sequence[int], optional
        The number of bins, or one number for each image.
    range : tuple[tuple[float, float] | None, tuple[float, float] | None], optional
        A (low, high) pair for each image. Values outside it are left out. By default it holds all
        but hot pixels and no-data values. In the image's units.
    estimator : {'isocontour', 'histogram', 'kernel', 'knn'}, default 'isocontour'
        Density estimator: areas between isocontours of the interpolated image, a histogram of the
        pixels, a kernel density estimate, or k nearest neighbours.
    interpolant : {'linear', 'cubic', 'sinc'}, default 'linear'
        For the isocontour estimator: how to interpolate between pixels.
    kernel : {'gaussian', 'epanechnikov', 'box'}, default 'gaussian'
        For the kernel estimator: the kernel's shape.
    bandwidth : float | Sequence[float], optional
        For the kernel estimator: the Gaussian's standard deviation, or another kernel's half-width,
        for each image. By default from Silverman's rule. In the image's units.
    neighbors : int, optional
        For nearest neighbours: how many. By default the root of the number of pixels.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    JointDensity
        With `probability[bin of a, bin of b]`, `edges`, the entropies and `mutual_information`.

    References
    ----------
    A. Rajwade, A. Banerjee and A. Rangarajan (2009). Probability density estimation using
    isocontours and isosurfaces: application to information theoretic image registration.

    Examples
    --------
    >>> ramp = np.array([[0, 1], [0, 1]])
    >>> joint_density(ramp, 1 - ramp, bins=2).probability
    array([[0. , 0.5],
           [0.5, 0. ]])
    """

def landscape(
    fixed: ArrayLike,
    moving: ArrayLike,
    parameters: Mapping[str, Sequence[float]],
    *,
    estimators: Sequence[str] = ("isocontour", "histogram"),
    bins: int = 32,
    around: Registration | None = None,
    fixed_to_world: ArrayLike | None = None,
    moving_to_world: ArrayLike | None = None,
    fixed_mask: ArrayLike | None = None,
    moving_mask: ArrayLike | None = None,
    fixed_channel_axis: int | None = None,
    moving_channel_axis: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Landscape:
    """Mutual information at every combination of the parameters, on the unsmoothed images.

    Parameters
    ----------
    fixed : ArrayLike
        A 2D or 3D array, or the levels of a multiscale one. Channels are averaged.
    moving : ArrayLike
        A 2D or 3D array, or the levels of a multiscale one. Channels are averaged.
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
    fixed_to_world : ArrayLike, optional
        The homogeneous matrix from the image's indices to the world. Default: identity.
    moving_to_world : ArrayLike, optional
        The homogeneous matrix from the image's indices to the world. Default: identity.
    fixed_mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    moving_mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    fixed_channel_axis : int, optional
        The axis that holds channels, if any.
    moving_channel_axis : int, optional
        The axis that holds channels, if any.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Examples
    --------
    >>> from skimage import data
    >>> landscape(data.coins(), data.coins(), {"angle": [-5, 0, 5]}).best("isocontour")
    {'angle': 0.0}
    """

def mean_shift(
    image: ArrayLike,
    *,
    spatial_bandwidth: float | None = None,
    range_bandwidth: float | Sequence[float] | None = None,
    kernel: Literal["flat", "gaussian"] = "flat",
    estimator: Literal["pixels", "isocontour"] = "pixels",
    max_iterations: int = 20,
    tolerance: float = 0.1,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Array:
    """Flatten regions and sharpen their borders: move each pixel to the most probable value nearby.

    A point starts at the pixel's position and value, and moves to the mean of the pixels around it
    until it rests at a mode of their density, or is three spatial bandwidths from its start. The
    pixel takes its last value.

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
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
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    array
        The filtered image, in the input's units. It is float32, or float64 where float32 cannot
        hold the input.

    References
    ----------
    D. Comaniciu and P. Meer, "Mean shift: a robust approach toward feature space analysis", IEEE
    TPAMI 24(5), 603-619, 2002. https://doi.org/10.1109/34.1000236

    Examples
    --------
    >>> import numpy as np
    >>> mean_shift(np.array([[0, 2, 4, 100, 104]]), spatial_bandwidth=2, range_bandwidth=10)
    array([[  2.,   2.,   2., 102., 102.]])
    """

def mean_shift_paths(
    image: ArrayLike,
    *,
    region: Sequence[Any],
    spatial_bandwidth: float | None = None,
    range_bandwidth: float | Sequence[float] | None = None,
    kernel: Literal["flat", "gaussian"] = "flat",
    estimator: Literal["pixels", "isocontour"] = "pixels",
    max_iterations: int = 20,
    tolerance: float = 0.1,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
) -> list[ndarray]:
    """Where `mean_shift` takes each pixel of a region: the positions after each step, as rows.

    `region` has an index or a slice for each axis but the channels', and so have the positions.

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    region : Sequence[Any]
        An index or a slice for each axis but the channel axis.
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
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    """

def measure(
    labels: ArrayLike,
    image: ArrayLike | None = None,
    *,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Measurements:
    """Measure the size, position, shape and intensity of each labelled object.

    Masked pixels belong to no object, and the image's missing pixels are left out of the
    intensities. Lazy arrays are read once, block by block.

    Parameters
    ----------
    labels : ArrayLike
        Whole numbers, with 0 for the background. They need not be consecutive.
    image : ArrayLike, optional
        The intensities to measure: the shape of the labels, plus any channel axis. The axes that
        the options name are this array's.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Lengths are in its unit.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Measurements
        One row for each label in each plane of a stack, sorted by plane and then by label.

    Examples
    --------
    >>> objects = measure([[0, 7, 7], [2, 0, 7]], [[9, 1, 2], [5, 9, 6]], spacing=(0.5, 0.5))
    >>> objects.labels, objects.sizes, objects.means[:, 0]
    (array([2, 7]), array([0.25, 0.75]), array([5., 3.]))
    """

def measure_selection(
    image: ArrayLike,
    shapes: Sequence[Any],
    *,
    space: Literal["value", "joint", "hue", "chromaticity"] = "value",
    min_chroma: float | None = None,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> SelectionCounts:
    """Count the pixels that `select` gives each label, and those that it could have labelled.

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    shapes : Sequence[Any]
        For values, (low, high) ranges. For hues, (start, end) in radians, anticlockwise. Otherwise
        polygons, as rows of (a, b) or of (x, y) on the chromaticity map.
    space : {'value', 'joint', 'hue', 'chromaticity'}, default 'value'
        Which density the shapes are drawn on. For joint, a and b are two channels.
    min_chroma : float, optional
        For hues: pixels within this distance of grey are never selected. By default it is above the
        noise, and above the tint of a slide's bare glass. In the image's units.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    SelectionCounts
        With `pixels`, `total` and `fractions`, for each plane of a stack.

    Examples
    --------
    >>> measure_selection(np.array([[1, 5, 8, 9]]), [(0, 2), (8, np.inf)]).fractions
    array([0.25, 0.5 ])
    """

def mutual_information(
    a: ArrayLike,
    b: ArrayLike,
    *,
    estimator: Literal["isocontour", "histogram", "kernel", "knn"] = "isocontour",
    bins: int | Sequence[int] | None = None,
    range: tuple[tuple[float, float] | None, tuple[float, float] | None] | None = None,
    interpolant: Literal["linear", "cubic", "sinc"] = "linear",
    kernel: Literal["gaussian", "epanechnikov", "box"] = "gaussian",
    bandwidth: float | Sequence[float] | None = None,
    neighbors: int | None = None,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> float:
    """The mutual information of two images on the same grid, in nats, from their joint density.

    Parameters
    ----------
    a : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    b : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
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
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Examples
    --------
    >>> ramp = np.array([[0, 1], [0, 1]])
    >>> round(mutual_information(ramp, 1 - ramp, bins=2), 3)
    0.693
    """

def neighborhood(
    image: ArrayLike,
    *,
    radius: float | None = None,
    sigma_range: float | Sequence[float] | None = None,
    kernel: Literal["gaussian", "flat"] = "gaussian",
    estimator: Literal["pixels", "isocontour"] = "pixels",
    iterations: int = 1,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Array:
    """Average a round window, weighted by similarity of value alone.

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    radius : float, optional
        The radius of the round window. In pixels of the finest axis.
    sigma_range : float | Sequence[float], optional
        Differences well above this are edges, and are kept. In the image's units.
    kernel : {'gaussian', 'flat'}, default 'gaussian'
        Weight falls smoothly with difference, or stops at sigma_range.
    estimator : {'pixels', 'isocontour'}, default 'pixels'
        The density comes from the pixels, or from the areas between isocontours of the interpolated
        image: slower, and better at small bandwidths.
    iterations : int, default 1
        The number of passes. Each filters the output of the one before.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    array
        The filtered image, in the input's units. It is float32, or float64 where float32 cannot
        hold the input.

    Examples
    --------
    >>> import numpy as np
    >>> neighborhood(np.array([[0, 2, 100, 104]]), radius=1, sigma_range=10, kernel="flat")
    array([[  1.,   1., 102., 102.]])
    """

def object_candidates(
    image: ArrayLike,
    *,
    diameter: float | None = None,
    polarity: Literal["bright", "dark"] | None = None,
    rgb: bool = False,
    source_noise: float = 0.0,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> ObjectCandidates:
    """Do the slow part of `segment_objects` once, to try its other options quickly.

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    diameter : float, optional
        Of a typical object. Those from half to twice as wide are found too. In pixels of the finest
        axis.
    polarity : {'bright', 'dark'}, optional
        Whether objects are brighter or darker than their background.
    rgb : bool, default False
        The channels are red, green and blue, so stains are told apart by their colour. Other
        channels are averaged.
    source_noise : float, default 0.0
        For a denoised image, the standard deviation of the noise that it had. The blobs that
        denoising leaves of that noise are then not taken for objects.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    ObjectCandidates
        Its `labels(...)` gives labels without reading the image again.

    Examples
    --------
    >>> discs = np.tile(np.hypot(*np.mgrid[-20:20, -20:20]) < 9, (2, 3))
    >>> candidates = object_candidates(discs)
    >>> int(candidates.labels().max()), int(candidates.labels(min_size=300).max())
    (6, 0)
    """

def register(
    fixed: ArrayLike,
    moving: ArrayLike,
    *,
    model: Literal["auto", "translation", "rigid", "similarity", "affine", "deformable"] = "auto",
    mirror: bool = False,
    stiffness: float = 1.0,
    search: Literal["global", "local"] = "global",
    estimator: Literal[
        "kernel", "isocontour", "histogram", "cubic_histogram", "partial_volume", "point"
    ] = "kernel",
    fixed_to_world: ArrayLike | None = None,
    moving_to_world: ArrayLike | None = None,
    fixed_mask: ArrayLike | None = None,
    moving_mask: ArrayLike | None = None,
    fixed_channel_axis: int | None = None,
    moving_channel_axis: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Registration:
    """Find the transform that aligns one image with another, by maximising mutual information.

    The two may differ in size, pixel size and contrast, and need no first guess. The current
    position competes with the rest, and wins a tie.

    Parameters
    ----------
    fixed : ArrayLike
        A 2D or 3D array, or the levels of a multiscale one. Channels are averaged.
    moving : ArrayLike
        A 2D or 3D array, or the levels of a multiscale one. Channels are averaged.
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
    fixed_to_world : ArrayLike, optional
        The homogeneous matrix from the image's indices to the world. Default: identity.
    moving_to_world : ArrayLike, optional
        The homogeneous matrix from the image's indices to the world. Default: identity.
    fixed_mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    moving_mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    fixed_channel_axis : int, optional
        The axis that holds channels, if any.
    moving_channel_axis : int, optional
        The axis that holds channels, if any.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    Registration
        It takes the moving image's world to the fixed image's. Check `reliable`. `model` is the
        model that was fitted, and `misfit` the distance in pixels that it leaves.

    References
    ----------
    Maes, Collignon, Vandermeulen, Marchal and Suetens (1997). Multimodality image registration by
    maximization of mutual information. IEEE Transactions on Medical Imaging 16(2), 187-198.
    https://doi.org/10.1109/42.563664

    Rueckert, Sonoda, Hayes, Hill, Leach and Hawkes (1999). Nonrigid registration using free-form
    deformations: application to breast MR images. IEEE Transactions on Medical Imaging 18(8),
    712-721. https://doi.org/10.1109/42.796284

    Examples
    --------
    >>> from skimage import data
    >>> registration = register(data.coins(), 255 - np.rot90(data.coins()))
    >>> registration.model, round(registration.angle), registration.reliable
    ('rigid', -90, True)
    """

def register_series(
    frames: ArrayLike,
    *,
    model: Literal["translation", "rigid", "similarity", "affine"] = "translation",
    reference: Literal["auto", "first", "previous", "mean"] = "auto",
    estimator: Literal[
        "kernel", "isocontour", "histogram", "cubic_histogram", "partial_volume", "point"
    ] = "kernel",
    to_world: ArrayLike | None = None,
    channel_axis: int | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> list[Registration]:
    """Find the drift of the specimen in each frame, reading a few frames at a time.

    Whatever is fixed to the camera, such as a vignette, a field stop, a label or dust, is told
    apart from the specimen and ignored. A frame that cannot be registered, such as a blank one, is
    marked unreliable and keeps the matrix of the frame before. No other frame depends on it.

    Parameters
    ----------
    frames : ArrayLike
        2D or 3D frames, with time first. Channels are averaged.
    model : {'translation', 'rigid', 'similarity', 'affine'}, default 'translation'
        Transform model: translation; rigid, which adds rotation; similarity, which adds one scale;
        or affine, which adds stretch and shear.
    reference : {'auto', 'first', 'previous', 'mean'}, default 'auto'
        What each frame is matched with. Automatically, that is the mean of the frames before it,
        going back as far as the scene stays alike.
    estimator : {'kernel', 'isocontour', 'histogram', 'cubic_histogram', 'partial_volume', 'point'}, default 'kernel'
        The estimator of the joint density, for a frame that correlation cannot match and that is
        therefore registered by mutual information.
    to_world : ArrayLike, optional
        The homogeneous matrix from the image's indices to the world. Default: identity.
    channel_axis : int, optional
        The axis that holds channels, if any.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    list of Registration
        One for each frame, onto the first frame that could be matched with another. Its `score` is
        the information of a Gaussian with the frame's correlation.

    Examples
    --------
    >>> from skimage import data
    >>> frames = [data.coins()[k : 200 + k, :200] for k in (0, 3, 7)]
    >>> [round(each.shift[0]) for each in register_series(frames)]
    [0, 3, 7]
    """

def resample(
    image: ArrayLike,
    matrix: ArrayLike | Registration | Transform,
    *,
    shape: tuple[int, ...] | None = None,
    interpolation: Literal["linear", "nearest", "cubic"] = "linear",
    fill: float | Sequence[float] | None = None,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Array:
    """The image's values on a new grid.

    For a registration that was given `fixed_to_world` or `moving_to_world`, pass
    `np.linalg.inv(fixed_to_world) @ registration.transform @ moving_to_world`.

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    matrix : ArrayLike | Registration | Transform
        From the image's spatial indices to the new grid's: a homogeneous matrix, a registration of
        two arrays, or one matrix for each index of the first stack axis.
    shape : tuple[int, ...], optional
        The new grid's spatial shape. Default: the image's.
    interpolation : {'linear', 'nearest', 'cubic'}, default 'linear'
        Use nearest for labels. It alone keeps the dtype.
    fill : float | Sequence[float], optional
        The value where the image is missing or does not reach. By default NaN, or for an integer
        result 0, the background of labels. In the image's units.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    array
        It is lazy if the image is.

    Examples
    --------
    >>> resample(np.array([[0.0, 2, 4]] * 2), [[1, 0, 0], [0, 1, -0.5], [0, 0, 1]], shape=(1, 2))
    array([[1., 3.]])
    """

def segment(
    image: ArrayLike,
    *,
    merge: float = 1.0,
    min_size: int | None = None,
    spatial_bandwidth: float | None = None,
    range_bandwidth: float | Sequence[float] | None = None,
    time_bandwidth: float | None = None,
    smoothing: float | None = None,
    rgb: bool = False,
    estimator: Literal["pixels", "isocontour"] = "pixels",
    max_iterations: int = 8,
    link: float = 0.2,
    merging: Literal["densities", "modes"] = "densities",
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Array:
    """Divide an image into regions: whole objects, by default, with nothing to tune.

    Pixels are filtered by mean shift, and neighbours that reach the same mode are linked. Regions
    then merge while their densities overlap and the border between them is weak.

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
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
    rgb : bool, default False
        The channels are red, green and blue, so work in CIELAB.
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
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    array
        int32 labels from 1, without the channel axis. 0 marks missing pixels only. No label is
        used in two planes of a stack.

    References
    ----------
    D. Comaniciu and P. Meer, "Mean shift: a robust approach toward feature space analysis", IEEE
    TPAMI 24(5), 603-619, 2002. https://doi.org/10.1109/34.1000236

    Examples
    --------
    >>> import numpy as np
    >>> segment(np.kron([[0, 100]], np.ones((40, 40))))[0, [0, -1]]
    array([1, 2], dtype=int32)
    """

def segment_objects(
    image: ArrayLike,
    *,
    split: float = 0.0,
    sensitivity: float = 0.0,
    min_size: int = 1,
    max_size: int | None = None,
    exclude_border: bool = False,
    diameter: float | None = None,
    polarity: Literal["bright", "dark"] | None = None,
    rgb: bool = False,
    source_noise: float = 0.0,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Array:
    """Give each nucleus or similar object a label of its own, with nothing to tune.

    Foreground pixels climb a density that peaks in the middle of each object. Neighbouring basins
    merge if they look like one object, and what does not look like an object is dropped. The
    density and both decisions come from small fitted functions of local contrast and shape.

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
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
    rgb : bool, default False
        The channels are red, green and blue, so stains are told apart by their colour. Other
        channels are averaged.
    source_noise : float, default 0.0
        For a denoised image, the standard deviation of the noise that it had. The blobs that
        denoising leaves of that noise are then not taken for objects.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    array
        int32 labels from 1, without the channel axis, with 0 for the background. No label is used
        in two planes of a stack.

    Examples
    --------
    >>> y, x = np.mgrid[:50, :70]
    >>> touching = (np.hypot(y - 25, x - 24) < 12) | (np.hypot(y - 25, x - 46) < 12)
    >>> segment_objects(touching)[25, [2, 24, 46]]
    array([0, 1, 2], dtype=int32)
    """

def segment_tree(
    image: ArrayLike,
    *,
    min_size: int | None = None,
    spatial_bandwidth: float | None = None,
    range_bandwidth: float | Sequence[float] | None = None,
    time_bandwidth: float | None = None,
    smoothing: float | None = None,
    rgb: bool = False,
    estimator: Literal["pixels", "isocontour"] = "pixels",
    max_iterations: int = 8,
    link: float = 0.2,
    merging: Literal["densities", "modes"] = "densities",
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> SegmentTree:
    """Segment at every level of detail at once. See `segment`.

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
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
    rgb : bool, default False
        The channels are red, green and blue, so work in CIELAB.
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
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    SegmentTree
        Its `cut(merge)` gives labels with no new filtering.

    Examples
    --------
    >>> import numpy as np
    >>> tree = segment_tree(np.kron([[0, 50], [100, 150]], np.ones((40, 40))))
    >>> int(tree.cut(1).max()), int(tree.cut(1000).max())
    (4, 1)
    """

def select(
    image: ArrayLike,
    shapes: Sequence[Any],
    *,
    space: Literal["value", "joint", "hue", "chromaticity"] = "value",
    min_chroma: float | None = None,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Array:
    """Label each pixel by the shape that contains its value.

    Shapes are numbered from 1, and the later one wins where they overlap. Other pixels are 0.

    Parameters
    ----------
    image : ArrayLike
        An array of real numbers. NaN and infinity mark missing pixels.
    shapes : Sequence[Any]
        For values, (low, high) ranges. For hues, (start, end) in radians, anticlockwise. Otherwise
        polygons, as rows of (a, b) or of (x, y) on the chromaticity map.
    space : {'value', 'joint', 'hue', 'chromaticity'}, default 'value'
        Which density the shapes are drawn on. For joint, a and b are two channels.
    min_chroma : float, optional
        For hues: pixels within this distance of grey are never selected. By default it is above the
        noise, and above the tint of a slide's bare glass. In the image's units.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    array
        uint8 labels, without the channel axis.

    Examples
    --------
    >>> select(np.array([[1, 5, 9]]), [(0, 2), (8, 9)])
    array([[1, 0, 2]], dtype=uint8)
    """

def separate_stains(
    rgb: ArrayLike,
    *,
    stains: Literal["H&E", "H-DAB"] | Sequence[Sequence[float]] | None = None,
    white: float | Sequence[float] | None = None,
    shading: Sequence[float] | None = None,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Array:
    """Unmix a brightfield image into the optical density of each stain (colour deconvolution).

    Optical density is −log₁₀(value / white). It is not clipped, so noise on bare glass, and colours
    that the stains cannot make, may give values below 0.

    Parameters
    ----------
    rgb : ArrayLike
        Red, green and blue, on the last axis or on channel_axis. Zero is black.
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
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    array
        One channel for each stain, on the image's channel axis. Haematoxylin comes first.

    References
    ----------
    A. C. Ruifrok and D. A. Johnston (2001). Quantification of histochemical staining by color
    deconvolution. Analytical and Quantitative Cytology and Histology 23(4), 291–299.

    Examples
    --------
    >>> separate_stains([[[20, 200, 200]]], stains=[(1, 0, 0)], white=200).round(3)
    array([[[1.]]])
    """

def settings(function: Callable[..., Any], *data: Any, **options: Any) -> dict[str, Any]:
    """The function's own options, with every automatic value filled in.

    They come from a bounded, repeatable sample of the data. Passing them back gives the same result
    as leaving them out, and lets a crop or a single plane be treated like the whole.

    Parameters
    ----------
    function : Callable[..., Any]
        An operation of `napari_kde.compute`.
    *data : Any
        What it would be called with.
    **options : Any
        Its options. Those that are given stay as they are.

    Examples
    --------
    >>> import numpy as np
    >>> from napari_kde import compute
    >>> compute.settings(compute.bilateral, np.eye(9), sigma_spatial=2, sigma_range=0.5)
    {'sigma_spatial': 2, 'sigma_range': 0.5, 'radius': 4.0, 'guide': None}
    """

def tissue_mask(
    rgb: ArrayLike,
    *,
    min_density: float | None = None,
    white: float | Sequence[float] | None = None,
    shading: Sequence[float] | None = None,
    spacing: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    stack_axes: Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Array:
    """Tell the tissue on a brightfield slide from bare glass, and from a scanner's black padding.

    Parameters
    ----------
    rgb : ArrayLike
        Red, green and blue, on the last axis or on channel_axis. Zero is black.
    min_density : float, optional
        Tissue has a mean optical density above this. By default just above the glass's.
    white : float | Sequence[float], optional
        The red, green and blue of bare glass. By default, those of the palest smooth areas. In the
        image's units.
    shading : Sequence[float], optional
        (a, b, c): glass is darker than at the image's centre by an optical density of a·y + b·x +
        c·r², where half of the longer side has length 1. By default it is fitted to the image, or 0
        if `white` is given.
    spacing : Sequence[Any], optional
        The pixel size along each spatial axis. Windows are round in physical space.
    channel_axis : int, optional
        The axis that holds channels, if any.
    stack_axes : Sequence[Any], optional
        Axes that are not space, such as time. All their planes share one set of options.
    mask : ArrayLike, optional
        True where pixels count. The rest are treated as missing.
    progress : Callable[[float], None], optional
        Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.

    Returns
    -------
    array
        uint8, without the channel axis: 1 for tissue, and 0 elsewhere.

    Examples
    --------
    >>> tissue_mask([[[240, 240, 240], [120, 90, 60], [0, 0, 0]]], white=240, min_density=0.1)
    array([[0, 1, 0]], dtype=uint8)
    """
