"""Progress callbacks, which are also how a job is cancelled."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, TypeAlias, TypeVar

from .options import Option

T = TypeVar("T")

Progress: TypeAlias = Annotated[
    Callable[[float], None] | None,
    Option(
        "Called often with the fraction done, from 0 to 1. Raise an exception from it to cancel.",
        console_only=True,
    ),
]


def subprogress(progress: Progress, start: float, end: float) -> Progress:
    """The callback for the part of a job that spans `start` to `end` of the whole."""
    if progress is None:
        return None
    return lambda fraction: progress(start + fraction * (end - start))


def cancel_only(progress: Progress, at: float = 0.0) -> Progress:
    """The callback for a step that can be cancelled, but during which progress stays `at`."""
    return subprogress(progress, at, at)


def batches(
    items: Sequence[T], size: int, progress: Progress
) -> Iterator[tuple[Sequence[T], Progress]]:
    """The items in batches of this size, each with the callback for its part of the job."""
    for start in range(0, len(items), size):
        end = min(start + size, len(items))
        yield items[start:end], subprogress(progress, start / len(items), end / len(items))


def steps(items: Sequence[T], progress: Progress) -> Iterator[tuple[T, Progress]]:
    """Each item, with the callback for its equal part of the job."""
    for (item,), part in batches(items, 1, progress):
        yield item, part
