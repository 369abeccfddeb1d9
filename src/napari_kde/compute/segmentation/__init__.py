"""Segmentation: pixels are grouped by the mode that they climb to."""
