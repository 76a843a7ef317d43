"""What a method gives back."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from schemas.index_pb2 import Photo
from schemas.query_pb2 import Source
from sr_engine.imaging.image import Image


@dataclass
class Notes:
    """How a result came about."""

    sources: list[Source] = field(default_factory=list)
    """The photos that lent detail, largest share first."""
    seconds: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def credit(self, photo: Photo, share: float) -> None:
        source = Source(id=photo.id, path=photo.path, share=round(share, 4), credit=photo.credit)
        self.sources = sorted([*self.sources, source], key=lambda source: -source.share)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] = round(self.seconds.get(stage, 0) + time.perf_counter() - started, 4)


@dataclass(frozen=True)
class Enlargement:
    image: Image
    notes: Notes
