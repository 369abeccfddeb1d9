"""Densities of values, of pairs of values and of colour directions."""
