"""Write the stub files from which editors and type checkers read the public signatures.

Signatures are put together at import time, from options that are each declared once. Run this
after changing a public function: `python tools/write_stubs.py [PACKAGE ...]`.
"""

import importlib
import inspect
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, get_args, get_origin

from napari_kde.compute.engine.docstrings import type_name

PACKAGES = ("napari_kde", "napari_kde.compute")
_HEADER = "# Written by tools/write_stubs.py. Do not edit."


class _Source(str):
    """Text that a signature prints without quotes."""

    def __repr__(self) -> str:
        return self


def stub_path(package: str) -> Path:
    return Path(importlib.import_module(package).__path__[0]) / "__init__.pyi"


def stub_text(package: str) -> str:
    """The stub of a package, formatted."""
    module = importlib.import_module(package)
    imports = set()
    definitions = ["__version__: str"] if "__version__" in vars(module) else []
    definitions.append(f"__all__ = {module.__all__}")
    for name in module.__all__:
        value = getattr(module, name)
        if isinstance(value, ModuleType):
            imports.add(f"from {package} import {name}")
        elif isinstance(value, type):
            imports.add(f"from {value.__module__} import {name}")
        else:
            signature = inspect.signature(value)
            annotations = [parameter.annotation for parameter in signature.parameters.values()]
            imports.update(_imports([*annotations, signature.return_annotation]))
            definitions.append(_definition(name, signature, str(value.__doc__)))
    text = "\n".join([_HEADER, f'"""{module.__doc__}"""', *sorted(imports), *definitions])
    for command in (["check", "--select=I,F401", "--fix"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--stdin-filename", stub_path(package)]
        text = subprocess.run(ruff, input=text, capture_output=True, encoding="utf-8").stdout
    return text


def _definition(name: str, signature: inspect.Signature, docstring: str) -> str:
    parameters = [
        parameter.replace(annotation=_Source(type_name(parameter.annotation)))
        for parameter in signature.parameters.values()
    ]
    returns = _Source(type_name(signature.return_annotation))
    written = signature.replace(parameters=parameters, return_annotation=returns)
    return f"def {name}{written}:\n" + textwrap.indent(f'"""{docstring}\n"""', "    ")


def _imports(annotations: Any) -> Iterator[str]:
    """The import of each name that these annotations use."""
    for annotation in annotations:
        named = get_origin(annotation) or annotation
        if isinstance(annotation, list):  # the parameters of a Callable
            yield from _imports(annotation)
        elif named is Literal:
            yield "from typing import Literal"
        elif hasattr(named, "__name__"):
            home = "napari.layers" if named.__module__.startswith("napari.") else named.__module__
            if home not in ("builtins", "types"):
                yield f"from {home} import {named.__name__}"
            yield from _imports(get_args(annotation))


if __name__ == "__main__":
    for each in sys.argv[1:] or PACKAGES:
        stub_path(each).write_text(stub_text(each), "utf-8")
