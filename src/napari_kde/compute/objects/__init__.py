"""Nuclei and similar objects, found with no options, and measurements of labelled objects."""
