"""What a method is given."""

import threading
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property

from beam_jobs.library.neighbors import Neighbor
from beam_jobs.library.search import Library
from beam_jobs.query.candidates import NamedPhoto
from beam_jobs.query.enlargement import Notes
from beam_jobs.query.settings import Settings
from sr_engine.arrays import Floats, Size
from sr_engine.imaging.artefacts import shows_jpeg_blocks
from sr_engine.imaging.colour import luma
from sr_engine.imaging.image import Image
from sr_engine.methods.plausible import Invention

_LARGE_RESULT = 6_000_000  # pixels
_large_result_lock = threading.Lock()


@dataclass(frozen=True)
class Request:
    """One picture to enlarge. The method says in `notes` how it went."""

    image: Image
    settings: Settings
    invention: Invention
    library: Library | None
    references: Sequence[NamedPhoto]
    exclude: Collection[str]
    random_seed: int | None
    notes: Notes

    @cached_property
    def size(self) -> Size:
        """Of the result."""
        return self.settings.output_size(self.image.size)

    @cached_property
    def levels(self) -> Floats:
        return self.image.levels()

    @cached_property
    def lossy(self) -> bool:
        """Whether the input has compression artefacts, which saving it again as PNG does not remove."""
        return self.image.lossy or shows_jpeg_blocks(luma(self.levels))

    def allows(self, neighbor: Neighbor) -> bool:
        return neighbor.photo.id not in self.exclude


def taking_turns(size: Size) -> AbstractContextManager[object]:
    """Large results are made one at a time, so that memory does not grow with the cores."""
    return _large_result_lock if size[0] * size[1] > _LARGE_RESULT else nullcontext()
