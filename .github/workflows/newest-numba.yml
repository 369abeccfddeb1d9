# The kernels use private interfaces of Numba and llvmlite, which any release may change.
name: Newest Numba

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  compute:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - run: python -m pip install --upgrade pip
      - run: python -m pip install ".[zarr]" --group test
      - run: python -m pip install --pre --upgrade numba llvmlite
      - run: python -m pytest -p no:pytest-qt tests/compute
