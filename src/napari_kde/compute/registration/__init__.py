"""Registration: the placement at which two images share the most information."""
