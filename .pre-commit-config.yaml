# The tools come from the environment that tests/run makes, so they match its versions. Activate it.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types_or: [python, pyi]
      - id: stubs
        name: write the stubs
        entry: python tools/write_stubs.py
        language: system
        files: ^src/.*\.py$
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^src/
        pass_filenames: false
      - id: imports
        name: import-linter
        entry: lint-imports
        language: system
        files: ^src/
        pass_filenames: false
