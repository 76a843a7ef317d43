"""Gathering the originals and other views that the restore method needs."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from beam_jobs.query.candidates import Candidate, Unused
from beam_jobs.query.enlargement import SHARE_DIGITS, Notes
from beam_jobs.query.originals import Original, find_originals
from beam_jobs.query.other_crops import find_other_crops
from schemas.query_pb2 import Match
from sr_engine.arrays import Floats, Size
from sr_engine.compute import in_parallel
from sr_engine.copies.copy import Copy
from sr_engine.imaging.colour import luma
from sr_engine.imaging.image import Image
from sr_engine.imaging.resample import fitted, with_long_side
from sr_engine.matching.planes import Corners
from sr_engine.methods.plausible import Invention
from sr_engine.methods.restore.restore import restore
from sr_engine.methods.restore.selection import is_sharper, with_planes
from sr_engine.methods.restore.views import Reference

LIBRARY_REFERENCES = 4
_MOST_PLANES, _FEW_VIEWS = 3, 2
_WHOLE = 0.95  # of the input
# A view beats a copy if it agrees over this share of the input, and is this many times finer.
_AMPLE_AREA, _OUTDONE = 0.2, 2
_NAMING_SIDE = 320  # pixels of the input that are compared when it is not to be enlarged
_MOST_FURTHER = 20


@dataclass(frozen=True)
class Sources:
    """What was found for one input."""

    image: Image
    candidates: list[Candidate]
    originals: list[Original]

    @classmethod
    def for_enlarging(cls, image: Image, candidates: list[Candidate], scale: float) -> Self:
        """Originals are read finely enough for a result `scale` times larger."""
        originals = find_originals(image, image.levels(), candidates, scale)
        return cls._without_outdone(image, candidates, originals, scale)

    @classmethod
    def for_naming(cls, image: Image, candidates: list[Candidate]) -> Self:
        """With no more work than `match` needs."""
        size = with_long_side(image.size, min(max(image.size), _NAMING_SIDE))
        originals = find_originals(image, fitted(image.levels(), size), candidates, scale=1)
        return cls._without_outdone(image, candidates, originals, math.inf)

    @classmethod
    def _without_outdone(
        cls, image: Image, candidates: list[Candidate], originals: list[Original], scale: float
    ) -> Self:
        views = [
            c for c in candidates if not (c.same_photo or c.unused) and c.overlap.area > _AMPLE_AREA
        ]
        promised = min(max((view.zoom for view in views), default=0), scale)
        for original in originals:
            if promised > _OUTDONE * original.candidate.zoom:
                original.candidate.unused = Unused.OUTDONE
        return cls(image, candidates, [one for one in originals if not one.candidate.unused])

    def match(self) -> Match:
        """The best photo, with the others as its `further` matches."""
        chosen = [original.candidate for original in self.originals]
        others = [c for c in self.candidates if c not in chosen]
        others.sort(key=lambda c: (not c.unused, c.overlap.area * c.zoom), reverse=True)
        ranked = chosen + others
        if original := next((c for c in ranked if c.same_photo), None):
            ranked.sort(key=lambda c: c is not original)
        if not ranked:
            return Match(kind="none", best_width=self.image.size[1])
        match, *further = (candidate.as_match() for candidate in ranked[: 1 + _MOST_FURTHER])
        match.further.extend(further)
        # The library may hold the thumbnail itself, and a sharper view beside it.
        match.best_width = next(
            (m.best_width for m in (match, *further) if not m.unused), match.best_width
        )
        return match

    def best_size(self) -> Size | None:
        """Of the largest result that true detail supports, if any does."""
        (height, width), best_width = self.image.size, self.match().best_width
        if best_width <= width and not self.originals:
            return None
        scale = best_width / width
        # A thumbnail's sides were rounded, and its original's are known.
        native = self.originals[0].candidate.framing.native_size[0] if self.originals else 0
        return round(native if abs(native - scale * height) < scale else scale * height), best_width

    def enlarge(self, size: Size, invention: Invention, notes: Notes) -> Floats:
        with notes.timing("loading"):
            copies, views = self._references(size[1] / self.image.size[1])
        with notes.timing("engine"):
            restored = restore(
                self.image.levels(),
                size,
                [reference for _, reference in views],
                originals=[copy for _, copy in copies],
                lossy=self.image.lossy,
                invention=invention,
            )
        notes.true_share = round(float(restored.shares.sum(axis=0).mean()), SHARE_DIGITS)
        used = [(candidate, copy.framing.homography(self.image.size)) for candidate, copy in copies]
        used += [(candidate, reference.homography) for candidate, reference in views]
        for (candidate, homography), shares in zip(used, restored.shares, strict=True):
            if shares.any():
                photo, share = candidate.photo, float(shares.mean())
                notes.credit(photo, share, shares, candidate.same_photo, homography=homography)
            else:
                candidate.unused = Unused.UNSUPPORTED
        for original in self.originals:
            if original.copy.damage.is_deliberate:
                original.candidate.unused = Unused.BLURRED
        return restored.levels

    def _references(
        self, scale: float
    ) -> tuple[list[tuple[Candidate, Copy]], list[tuple[Candidate, Reference]]]:
        """The photos to render, and those to fuse. No view is used beside a whole original."""
        copies = [(original.candidate, original.copy) for original in self.originals]
        waiting = self._promising(scale, copies)
        if waiting and not _is_whole(copies):
            copies += find_other_crops(self.image, waiting, scale)
            waiting = self._promising(scale, copies)
        if waiting and not _is_whole(copies):
            return copies, self._views(waiting, scale)
        for candidate in waiting:
            candidate.unused = Unused.BESIDE_ORIGINAL
        return copies, []

    def _promising(self, scale: float, taken: list[tuple[Candidate, Copy]]) -> list[Candidate]:
        """Best first, by how much of the input each covers, and how much of the resolution wanted."""
        free = [c for c in self.candidates if not c.unused and c not in dict(taken)]
        return sorted(free, key=lambda c: c.overlap.area * min(c.zoom / scale, 1), reverse=True)

    def _views(self, waiting: list[Candidate], scale: float) -> list[tuple[Candidate, Reference]]:
        """Every named photo, and the library's best few."""
        # Each plane costs as much as another reference, and adds less the more references there are.
        planes = _MOST_PLANES if len(waiting) <= _FEW_VIEWS else _MOST_PLANES - 1
        load = partial(self._load_view, scale, Corners(luma(self.image.rgb())), planes)
        found = list(filter(None, in_parallel(load, [c for c in waiting if c.is_named])))
        waiting, most = [c for c in waiting if not c.is_named], len(found) + LIBRARY_REFERENCES
        while waiting and (room := most - len(found)):
            found += filter(None, in_parallel(load, waiting[:room]))
            del waiting[:room]
        for candidate in waiting:
            candidate.unused = Unused.LESSER_VIEW
        return found

    def _load_view(
        self, scale: float, corners: Corners, planes: int, candidate: Candidate
    ) -> tuple[Candidate, Reference] | None:
        if (loaded := candidate.load(self.image, scale)) is None:
            return None
        overlap, rgb = candidate.overlap, loaded.rgb
        if candidate.is_too_small or not is_sharper(rgb, overlap.homography, self.image.size):
            candidate.unused = Unused.NO_SHARPER
            return None
        reference = Reference(rgb, overlap.homography)
        return candidate, with_planes(reference, corners, overlap.other_seeds, planes)


def _is_whole(copies: list[tuple[Candidate, Copy]]) -> bool:
    """Whether they account for the input. Other views could then only undo its edits."""
    explained = np.any([copy.edits.inside | ~copy.edited for _, copy in copies], axis=0)
    return float(explained.mean()) > _WHOLE
