"""Every kind of array that napari accepts gives the result of the plain one."""

import os
import subprocess
import sys
import threading

import dask
import dask.array as da
import h5py
import numpy as np
import pytest
import tensorstore
import xarray
import zarr
from napari.layers import Image

import napari_kde as kde
from napari_kde import compute

CLIP = np.random.default_rng(0).integers(0, 255, (40, 24, 30), "u1")
EXPECTED = compute.box(CLIP, size=3, stack_axes=[0])


class VideoReader:
    """It decodes one frame at a time into one buffer, and is not thread-safe."""

    def __init__(self, clip):
        self._clip = clip
        self._buffer = np.empty_like(clip[0])
        self._decoding = threading.Lock()
        self.shape = clip.shape
        self.dtype = clip.dtype
        self.ndim = clip.ndim
        self.size = clip.size
        self.frames_read = set()

    def __getitem__(self, index):
        frames, *rest = index
        (frame,) = np.ravel(range(len(self._clip))[frames])
        assert self._decoding.acquire(blocking=False)
        self.frames_read.add(frame)
        self._buffer[...] = self._clip[frame]
        self._decoding.release()
        return self._buffer[None, *rest] if isinstance(frames, slice) else self._buffer[*rest]


class ConvertibleReader(VideoReader):
    def __array__(self, *args, **kwargs):
        raise AssertionError("the whole clip was read")


def in_hdf5(folder, chunks):
    return h5py.File(folder / "a.h5", "w").create_dataset("clip", data=CLIP, chunks=chunks)


def in_tensorstore(folder):
    zarr.create_array(folder / "a.zarr", data=CLIP)
    store = {"driver": "file", "path": str(folder / "a.zarr")}
    return tensorstore.open({"driver": "zarr3", "kvstore": store}).result()


LAZY = {
    "chunked HDF5": lambda folder: in_hdf5(folder, (4, 16, 16)),
    "contiguous HDF5": lambda folder: in_hdf5(folder, None),
    "TensorStore": in_tensorstore,
    "Zarr": lambda folder: zarr.create_array(folder / "a.zarr", data=CLIP, chunks=(8, 8, 8)),
    "xarray of dask": lambda _: xarray.DataArray(da.from_array(CLIP, 16)),
    "video reader": lambda _: VideoReader(CLIP),
}


@pytest.mark.parametrize("kind", LAZY)
def test_data_on_disk_gives_a_lazy_result(tmp_path, kind):
    layer = Image(LAZY[kind](tmp_path), contrast_limits=(0, 255), axis_labels=tuple("tyx"))
    result = kde.box(layer, size=3).data
    assert isinstance(result, da.Array)
    np.testing.assert_allclose(result, EXPECTED, rtol=1e-6)
    counts = kde.density(layer, estimator="histogram", bins=4, range=(0, 256)).probability
    np.testing.assert_allclose(counts * CLIP.size, np.histogram(CLIP, 4, (0, 256))[0])


@pytest.mark.parametrize("kind", [VideoReader, ConvertibleReader])
@pytest.mark.parametrize("colors", [1, 3])
def test_one_frame_of_a_result_decodes_only_that_frame(kind, colors):
    reader = kind(np.stack([CLIP] * colors, axis=-1).squeeze())
    channel_axis = -1 if colors == 3 else None
    result = compute.box(reader, size=3, stack_axes=[0], channel_axis=channel_axis)
    np.testing.assert_allclose(np.atleast_3d(result[17].compute())[..., 0], EXPECTED[17], rtol=1e-6)
    assert reader.frames_read <= {0, 17}


def test_a_wrapper_of_data_in_memory_gives_a_result_in_memory():
    result = compute.box(xarray.DataArray(CLIP), size=3, stack_axes=[0])
    np.testing.assert_array_equal(result, EXPECTED, strict=True)
    assert isinstance(result, np.ndarray)


@pytest.mark.parametrize("library", [np.ma, da.ma])
def test_masked_entries_are_missing(library):
    data = CLIP[0] if library is np.ma else da.from_array(CLIP[0], 10)
    result = compute.box(library.masked_greater(data, 200), size=3)
    expected = compute.box(np.where(CLIP[0] > 200, np.nan, CLIP[0]), size=3)
    np.testing.assert_allclose(result, expected, rtol=1e-6)


def test_masked_chunks_that_dask_does_not_know_of_are_missing_or_refused():
    def delayed(dtype):
        masked = np.ma.masked_greater(CLIP[0].astype(dtype), 200)
        return da.from_delayed(dask.delayed(lambda: masked)(), masked.shape, dtype)

    expected = compute.box(np.where(CLIP[0] > 200, np.nan, CLIP[0]))
    np.testing.assert_allclose(compute.box(delayed("f4")), expected, rtol=1e-6)
    with pytest.raises(TypeError, match="masked chunks of integers"):
        compute.box(delayed("u1")).compute()


def test_a_multiscale_layer_s_data_is_not_taken_for_its_coarsest_level():
    with pytest.raises(TypeError, match="multiscale"):
        compute.box(Image([CLIP[0], CLIP[0, ::2, ::2]], multiscale=True).data)


@pytest.mark.parametrize(
    "job",
    [
        lambda image: compute.box(image, size=3),
        lambda image: compute.select(image, [(0, 1)]),
        lambda image: compute.resample(CLIP[0], np.eye(3), shape=image.shape),
    ],
)
def test_a_result_larger_than_memory_is_refused(job):
    with pytest.raises(ValueError, match=r"this computer has|which is the limit"):
        job(np.broadcast_to(np.uint8(1), (2**23, 2**23)))


def test_with_array_expressions_on_arrays_work_and_lazy_ones_say_why_not():
    code = (
        "import dask.array as da, numpy as np; from napari_kde import compute;"
        "print(compute.box(np.ones((9, 9)), size=3).sum()); compute.box(da.ones((9, 9)), size=3)"
    )
    environment = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert float(done.stdout) == pytest.approx(81)
    assert b"array.query-planning" in done.stderr.splitlines()[-1]
