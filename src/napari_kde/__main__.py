"""`python -m napari_kde` runs the demonstration."""

from .demo import main

if __name__ == "__main__":
    main()
