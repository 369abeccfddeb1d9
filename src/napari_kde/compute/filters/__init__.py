"""Filters: each moves a pixel to the mean or the mode of the density around it."""
