"""Plots of results, drawn with pyqtgraph."""
