"""An image as a sample from a density: filters, segmentation, densities and registration.

The functions here work on napari layers. `napari_kde.compute` has the same ones for arrays.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
