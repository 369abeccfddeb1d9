"""One pass over a whole image, block by block, that adds up a small result."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from .blocks import Block, Stencil, cut, relative
from .image import Image, Progress, Region
from .threads import batches, run

# Results that wait to be added at one time.
_BATCH = 32


def total(
    stencil: Stencil,
    images: Sequence[Image],
    progress: Progress = None,
    add: Callable[[Any, Any], Any] = operator.iadd,
) -> Any:
    """The sum over all blocks of `stencil.work(block, *values)`. Lazy images are streamed.

    The blocks are the same whatever the threads or the chunks.
    """

    def of_part(
        blocks: Sequence[Block], box: Region, *parts: Image, progress: Progress = None
    ) -> Any:
        def work(block: Block) -> Any:
            plane = block.plane if parts[0].stack_axes else ()
            return stencil.work(
                block, *(part.read(plane, relative(block.outer, box)) for part in parts)
            )

        results = (run(work, batch, report) for batch, report in batches(blocks, _BATCH, progress))
        return functools.reduce(add, itertools.chain.from_iterable(results))

    blocks = cut(images[0], stencil)
    if any(image.lazy for image in images):
        from .dask_stream import over_tiles

        return functools.reduce(add, over_tiles(of_part, blocks, images, progress))
    return of_part(blocks, images[0].whole, *images, progress=progress)
