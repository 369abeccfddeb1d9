"""Video: foreground is what the past of a pixel makes improbable."""
