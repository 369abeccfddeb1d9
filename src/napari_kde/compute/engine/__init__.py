"""What every operation runs on: declarations, input checks, blocks, threads, dask and Numba."""
