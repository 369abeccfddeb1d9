"""Foreground detection in video, from a kernel density of each pixel's values over time."""
