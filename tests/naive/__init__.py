"""Slow, obvious twins of the kernels. Each is the plain statement of a method."""
