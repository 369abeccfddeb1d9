"""The `plot()` method of results."""

from typing import Any


class Plottable:
    """A result that `napari_kde.plot` can draw. Qt is imported only when it is asked to."""

    def plot(self: Any) -> Any:
        """Show it in a dock of the open viewer, or else in a window of its own, and return that."""
        import napari_kde

        return napari_kde.plot(self)
