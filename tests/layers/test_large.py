"""Lazy and multiscale layers, and a cluster."""

import dask.array as da
import numpy as np
import zarr
from distributed import Client, LocalCluster
from napari.components import ViewerModel
from napari.layers import Image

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
