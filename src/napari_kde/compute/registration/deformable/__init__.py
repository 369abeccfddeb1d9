"""Fitting a smooth deformation to two images that a matrix has already aligned."""
