site_name: napari-kde
theme: readthedocs
exclude_docs: pictures.py
markdown_extensions: [tables, fenced_code]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            # Parameters are written into the docstrings on import, from the options' declarations.
            force_inspection: true
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            docstring_section_style: list
            show_signature_annotations: false
            show_source: false
            heading_level: 3
            members_order: alphabetical
nav:
  - index.md
  - filters.md
  - segmentation.md
  - densities.md
  - registration.md
  - video.md
  - large-images.md
  - methods.md
  - api.md
  - benchmarks.md
  - architecture.md
  - contributing.md
