"""Lazy and multiscale layers, saving, and a cluster."""

import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster
from napari.components import ViewerModel
from napari.layers import Image, Labels
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader

import napari_kde as kde
import scenes
from napari_kde import compute

TILE = scenes.blobs((7, 7))[0][:250, :250]


def counted(side, reads):
    def chunk(block):
        reads.append(1)
        return TILE[: len(block), : block.shape[1]]

    return da.zeros((side, side), "u2", chunks=250).map_blocks(chunk, meta=TILE[:0, :0])


def test_adding_a_multiscale_result_computes_only_what_is_shown():
    reads, viewer = [], ViewerModel()
    layer = viewer.add_image(
        [counted(16_000, reads), counted(4000, reads), counted(500, [])], contrast_limits=(0, 3000)
    )
    for result in (
        kde.bilateral(layer),
        kde.select(layer, [(900, 3000)]),
        kde.resample(layer, kde.Registration(np.eye(3)), onto=layer),
    ):
        assert viewer.add_layer(result).multiscale
    assert len(reads) < 100  # of over 4,000
    np.testing.assert_array_equal(viewer.layers[-1].data[0][250:500, :250], TILE)


def test_a_large_lazy_plane_gets_levels_so_that_it_is_not_filtered_whole():
    layer = Image(counted(2250, []))
    found = kde.box(layer, size=3)
    assert [level.shape[0] for level in found.data] == [2250, 1125, 563]
    np.testing.assert_allclose(
        found.data[0][:249, :249], compute.box(TILE, size=3)[:249, :249], rtol=1e-6
    )


def test_a_zarr_layer_is_segmented_without_seams_and_relabelled_without_its_source():
    image, store = np.tile(TILE, (2, 2)), {}
    stored = zarr.create_array(store, data=image, chunks=(90, 130))
    tree = kde.segment_tree(Image(stored))
    store.clear()
    assert isinstance(tree.cut().data, da.Array)
    np.testing.assert_array_equal(tree.cut().data, compute.segment(image))


def test_what_is_saved_is_read_back_by_ome_zarr(tmp_path):
    stack = da.from_array(np.stack([np.tile(TILE, (5, 2))] * 2), (1, 300, 300))
    layer = kde.box(
        Image(stack, scale=(2, 0.5, 0.5), translate=(0, 10, 20), units=("s", "um", "um")), size=3
    )
    saved = kde.save(layer, tmp_path / "a.zarr")
    (node,) = Reader(parse_url(tmp_path / "a.zarr"))()
    np.testing.assert_array_equal(node.data[0], layer.data)
    np.testing.assert_array_equal(saved.data[0], layer.data)
    np.testing.assert_allclose(
        node.data[1], np.asarray(layer.data).reshape(2, 625, 2, 250, 2).mean(axis=(2, 4)), rtol=1e-6
    )
    assert [(x["name"], x["unit"]) for x in node.metadata["axes"]] == [
        ("t", "second"),
        ("y", "micrometer"),
        ("x", "micrometer"),
    ]
    scale, translation = node.metadata["coordinateTransformations"][1]
    assert (scale["scale"], translation["translation"]) == ([2, 1, 1], [0, 10.25, 20.25])
    assert [x.name for x in tmp_path.iterdir()] == ["a.zarr"]


@pytest.mark.parametrize(
    "layer",
    [
        Labels(np.tile(TILE, (5, 1)).astype("i4")),
        Image(np.dstack([TILE // 20] * 4).astype("u1"), rgb=True),
    ],
)
def test_labels_and_colours_come_back_as_they_were(tmp_path, layer):
    saved = kde.save(layer, tmp_path / "a.zarr")
    assert type(saved) is type(layer)
    np.testing.assert_array_equal(
        np.asarray(saved.data[0] if saved.multiscale else saved.data), layer.data, strict=True
    )


def test_nothing_is_overwritten_unasked_and_a_cancelled_run_leaves_no_trace(tmp_path):
    def cancel(share):
        if share > 0.5:
            raise InterruptedError

    path, first = tmp_path / "a.zarr", Image(TILE)
    with pytest.raises(InterruptedError):
        kde.save(first, path, progress=cancel)
    assert not list(tmp_path.iterdir())
    saved = kde.save(first, path)
    with pytest.raises(ValueError, match="overwrite=True"):
        kde.save(Image(TILE + 1), path)
    with pytest.raises(InterruptedError):
        kde.save(Image(TILE + 1), path, overwrite=True, progress=cancel)
    with pytest.raises(ValueError, match="never replaced"):
        kde.save(first, tmp_path, overwrite=True)
    with pytest.raises(ValueError, match="rotated"):
        kde.save(Image(TILE, rotate=10), tmp_path / "b.zarr")
    np.testing.assert_array_equal(saved.data, TILE)
    kde.save(Image(2 * TILE), path, overwrite=True)
    np.testing.assert_array_equal(zarr.open_array(path / "0"), 2 * TILE)
    assert list(tmp_path.iterdir()) == [path]


def test_a_cluster_gives_the_same_although_a_worker_is_closed_midway(tmp_path):
    def threads():
        import threading

        return [
            thread.name for thread in threading.enumerate() if thread.name.startswith("napari-kde")
        ]

    image = np.tile(TILE, (26, 17))
    lazy, options = da.from_array(image, 500), {"sigma_spatial": 1, "sigma_range": 300}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        np.testing.assert_allclose(
            compute.density(lazy, estimator="histogram").probability,
            compute.density(image, estimator="histogram").probability,
        )
        np.testing.assert_array_equal(
            compute.segment(lazy[:700, :600]), compute.segment(image[:700, :600])
        )
        workers = list(client.nthreads())

        def close_one(share):
            if 0.2 < share < 0.9 and len(workers) == 2:
                client.retire_workers([workers.pop()], close_workers=True)

        saved = kde.save(
            kde.bilateral(Image(lazy), **options), tmp_path / "a.zarr", progress=close_one
        )
        assert len(client.nthreads()) == len(workers) == 1
        assert not any(client.run(threads).values())
    np.testing.assert_array_equal(saved.data[0], compute.bilateral(image, **options))
