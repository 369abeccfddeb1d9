"""Arrays in, arrays out. Nothing here knows napari or Qt."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
