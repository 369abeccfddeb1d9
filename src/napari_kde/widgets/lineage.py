"""What each layer was made from, so that a widget can start with the right ones."""

from collections.abc import Iterable, Iterator

from napari.layers import Image, Layer

from ..layers.encoding import objects_with
from ..layers.history import history_of, input_key
from ..layers.recipes.document import operation_named

# The operations whose results only serve to judge a registration.
_VIEWS = {"overlay", "checkerboard", "deformation_grid", "expansion_map"}
# The key of a node in a history, and the place among that node's results.
_Identity = tuple[str, int | None]


def operations_behind(layer: Layer) -> list[str]:
    """The names of the operations that led to a layer, the last one first."""
    return [operation for operation, _ in _steps(layer)]


def sources_of(layer: Layer, layers: Iterable[Layer]) -> list[Layer]:
    """Those of the layers that a layer was made from, the nearest first."""
    known = _by_identity(layers)
    return [each for _, source in _steps(layer) for each in known.get(source, [])]


def unfiltered(image: Image, layers: Iterable[Layer]) -> list[Layer]:
    """The image as it was before any filter, as far back as the layers go.

    If that was split from a result, all its channels are given, since they share one history.
    """
    known = _by_identity(layers)
    originals = [image]
    for operation, source in _steps(image):
        if not _is_filter(operation):
            break
        originals = known.get(source, originals)
    return originals


def is_view(layer: Layer) -> bool:
    """Whether it is an overlay or the like, whose values are not data to work on."""
    return not _VIEWS.isdisjoint(operations_behind(layer))


def _steps(layer: Layer) -> Iterator[tuple[str, _Identity]]:
    """Each step's operation and its main input, which is its first. The last step comes first."""
    history = history_of(layer)
    if history is None:
        return
    # A node comes after those that it refers to, so one pass backwards meets the whole chain.
    wanted = history.key
    for key, node in reversed(history.nodes.items()):
        source = next(objects_with(node.get("arguments"), "node"), None)
        if key == wanted and source:
            yield node["operation"], (source["node"], source.get("item"))
            wanted = source["node"]


def _by_identity(layers: Iterable[Layer]) -> dict[_Identity, list[Layer]]:
    known: dict[_Identity, list[Layer]] = {}
    for layer in layers:
        history = history_of(layer)
        identity = (history.key, history.item) if history else (input_key(layer), None)
        known.setdefault(identity, []).append(layer)
    return known


def _is_filter(name: str) -> bool:
    try:
        forwards = operation_named(name).forwards
    except ValueError:  # it is internal, or of another version
        return False
    return bool(forwards and forwards.plan)
