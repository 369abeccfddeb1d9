"""Layers in, layers out: axes, units, placement, multiscale and provenance. No Qt."""
