"""One pass over a whole image, block by block, that adds up a small result."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from .blocks import Block, Stencil, make_blocks, relative_region
from .image import ImageArray, Progress, Region
from .threads import batches, parallel_map

# Results that wait to be added at one time.
_BATCH = 32


def reduce_blocks(
    stencil: Stencil,
    images: Sequence[ImageArray],
    progress: Progress = None,
    add: Callable[[Any, Any], Any] = operator.iadd,
) -> Any:
    """The sum over all blocks of `stencil.work(block, *values)`. Lazy images are streamed.

    The blocks are the same whatever the threads or the chunks.
    """

    def of_part(
        blocks: Sequence[Block], box: Region, *parts: ImageArray, progress: Progress = None
    ) -> Any:
        def work(block: Block) -> Any:
            plane = block.plane if parts[0].stack_axes else ()
            return stencil.work(
                block, *(part.read(plane, relative_region(block.outer, box)) for part in parts)
            )

        results = (
            parallel_map(work, batch, report) for batch, report in batches(blocks, _BATCH, progress)
        )
        return functools.reduce(add, itertools.chain.from_iterable(results))

    blocks = make_blocks(images[0], stencil)
    if any(image.lazy for image in images):
        from .dask_stream import over_tiles

        return functools.reduce(add, over_tiles(of_part, blocks, images, progress))
    return of_part(blocks, images[0].whole, *images, progress=progress)
