"""Layers in, layers out: axes, units, geometry, multiscale levels and provenance. No Qt."""
