"""The one adapter from whatever napari accepts as layer data to a NumPy or a dask array."""

import math
import mmap
import uuid
from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
import numpy.typing as npt
from typing_extensions import TypeAliasType

if TYPE_CHECKING:
    import dask.array as da

    from .image import ImageArray

_READER_PREFIX = "napari-kde-reader"
# Data that states no chunks is read by planes, in tiles of at most this side.
_TILE_SIDE = 2048
# Smaller results are allocated without asking how much memory the machine has.
_SMALL_BYTES = 2**30


@runtime_checkable
class Indexable(Protocol):
    """What napari needs of a layer's data."""

    @property
    def shape(self) -> Sequence[int]: ...

    @property
    def dtype(self) -> Any: ...

    def __getitem__(self, index: Any, /) -> Any: ...


# These keep their names in signatures and help, and need no import of dask.
Array = TypeAliasType("Array", "np.ndarray | da.Array")
ArrayLike = TypeAliasType("ArrayLike", "npt.ArrayLike | Indexable | ImageArray")


def unique_name(prefix: str = "napari-kde") -> str:
    """A name for a dask array. napari caches chunks by name, so none is ever used twice."""
    return f"{prefix}-{uuid.uuid4().hex}"


def as_array(data: Any, name: str) -> Array:
    """A NumPy array if the data is in memory, and otherwise a dask array that reads it on demand.

    The masked entries of a masked array become NaN. `name` is what error messages call the data.
    """
    array: Array
    if isinstance(data, np.ndarray | np.generic) or not isinstance(data, Indexable):
        array = unmasked(data)
    elif isinstance(data, Sequence):
        raise TypeError(f"The {name} is multiscale. Pass one level, such as data[0].")
    elif math.prod(data.shape) == 0 or is_in_memory(data):
        array = np.asarray(data)
    else:
        array = _as_dask(data)
    if array.dtype.kind not in "biuf":
        kind = type(data).__name__ if array.dtype == object else array.dtype
        raise TypeError(f"The {name} must be an array of real numbers, not {kind}.")
    if math.isnan(array.size):
        raise ValueError(f"The {name} has chunks of unknown size. Call its compute_chunk_sizes().")
    if array.size == 0:
        raise ValueError(f"The {name} is empty: its shape is {array.shape}.")
    return array


def as_lazy(array: "Array | _Reader", chunks: Any = "auto") -> "da.Array":
    """A dask array with a name of its own. One that is lazy already is returned as it is."""
    import dask.array as da

    _refuse_array_expressions()
    if isinstance(array, da.Array):
        return array
    meta = np.empty((0,) * array.ndim, array.dtype)
    if isinstance(array, np.ndarray) and not is_memory_mapped(array):
        return da.from_array(array, chunks, unique_name(), meta=meta)  # which copies it
    reader = array if isinstance(array, _Reader) else _Reader(array)
    # dask fuses later slicing into its own getter, and a reader may not take such an index.
    getitem = _Reader.__getitem__
    return da.from_array(reader, chunks, unique_name(_READER_PREFIX), getitem=getitem, meta=meta)


def reads_a_store(array: "da.Array") -> bool:
    """Whether it depends on data outside dask and memory, such as a Zarr or HDF5 array."""
    return any(name.startswith(_READER_PREFIX) for name in array.dask.layers)


def is_memory_mapped(array: Any) -> bool:
    """Whether a NumPy array is a view of a file."""
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)


def allocate(shape: Sequence[int], dtype: npt.DTypeLike) -> np.ndarray:
    """`np.empty`, but refusing a result that is larger than the machine's memory."""
    needed = math.prod(shape) * np.dtype(dtype).itemsize
    if needed > _SMALL_BYTES:
        import psutil

        memory = psutil.virtual_memory().total
        if needed > memory:
            raise ValueError(
                f"A result of shape {tuple(shape)} needs {needed / 2**30:,.0f} GiB, and this "
                f"computer has {memory / 2**30:,.0f}. Pass a dask array to get a lazy result, or "
                "ask for a smaller one."
            )
    return np.empty(shape, dtype)


def _refuse_array_expressions() -> None:
    import dask.array as da

    if da.array_expr_enabled():
        raise ValueError(
            "Lazy images need dask's task graphs, which its array expressions replace. Set dask's "
            "option array.query-planning to False, and restart Python."
        )


def unmasked(values: Any) -> np.ndarray:
    """A plain array, with NaN for the masked entries of a masked one."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.float32("nan"), values.data)
    return np.asarray(values)


def is_in_memory(data: Any) -> bool:
    """Whether a wrapper, such as xarray's, holds all its values: a slice is then a view of them."""
    if getattr(data, "chunks", None) or not hasattr(data, "__array__"):
        return False
    corner = np.asarray(data[(slice(0, 1),) * len(data.shape)])
    return isinstance(corner.base, np.ndarray) and corner.base.size >= math.prod(data.shape)


def _as_dask(data: Any) -> "da.Array":
    import dask.array as da
    from dask.base import is_dask_collection

    _refuse_array_expressions()
    if not is_dask_collection(data):
        reader = _Reader(data)
        return as_lazy(reader, reader.chunk_shape)
    array: da.Array = da.asanyarray(data)
    if isinstance(array._meta, np.ma.MaskedArray):
        array = array.map_blocks(unmasked, meta=unmasked(array._meta))
    return array


class _Reader:
    """Reads an array that is backed by a file the way napari does: by slices, in NumPy's types."""

    def __init__(self, source: Any) -> None:
        from dask.utils import SerializableLock

        self.source = source
        self.shape = tuple(map(int, source.shape))
        self.ndim = len(self.shape)
        has_colors = self.ndim > 2 and self.shape[-1] in (3, 4)
        stack_ndim = max(self.ndim - (3 if has_colors else 2), 0)
        tile = (1,) * stack_ndim + (_TILE_SIDE,) * (self.ndim - stack_ndim)
        own_chunks = getattr(source, "chunks", None)
        self.chunk_shape = own_chunks or tile
        # Chunked stores are built for parallel reads. A video decoder has a single position.
        self._lock = nullcontext() if own_chunks else SerializableLock(_READER_PREFIX)
        if own_chunks and isinstance(source.dtype, np.dtype):
            self.dtype = source.dtype
        else:
            self.dtype = self[(slice(0, 1),) * self.ndim].dtype

    def __getitem__(self, region: tuple[slice, ...]) -> np.ndarray:
        shape = [span.stop - span.start for span in region]
        with self._lock:
            # A copy, since a decoder may reuse its buffer for the next frame.
            return unmasked(self.source[region]).reshape(shape).copy()
