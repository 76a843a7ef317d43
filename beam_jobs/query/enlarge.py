"""One image through one method."""

import math
import threading
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

from beam_jobs.library.matches import Match, Matches
from beam_jobs.library.search import Library
from beam_jobs.query.candidates import (
    NAMED_REFERENCES,
    NamedPhoto,
    Unused,
    from_library,
    from_names,
)
from beam_jobs.query.enlargement import SHARE_DIGITS, Enlargement, Notes
from beam_jobs.query.model import Model
from beam_jobs.query.restore import Sources
from beam_jobs.query.settings import BEST, Settings
from beam_jobs.query.texture import enlarge_with_texture
from sr_engine.arrays import Floats, Size
from sr_engine.errors import UsageError
from sr_engine.imaging.artefacts import shows_jpeg_blocks
from sr_engine.imaging.colour import luma
from sr_engine.imaging.image import Image
from sr_engine.imaging.provenance import Provenance
from sr_engine.methods.bicubic import bicubic
from sr_engine.methods.plausible import Invention
from sr_engine.methods.self_similarity.synthesis import enlarge_from_self

_LENDER_RATIO = 1.2
_SUPPORTED = 1.1  # times the best width, beyond which a result says that it is larger
_LARGE_RESULT = 6_000_000
_large_turn = threading.Lock()  # one at a time, so that memory does not grow with the cores


def enlarge(
    image: Image,
    settings: Settings = Settings(),
    library: Library | None = None,
    *,
    references: Sequence[NamedPhoto] = (),
    model: Model | None = None,
    exclude: Collection[str] = (),
    random_seed: int | None = None,
) -> Enlargement:
    """Enlarge a decoded image.

    A `model` gives the plausible detail in place of the shipped network.
    The library photos with ids in `exclude` are not used. With `random_seed`, `texture` takes
    random scenes in place of matching ones.
    """
    check_request(settings, has_index=library is not None, references=len(references))
    size, notes = settings.output_size(image.size), Notes()
    if image.frames > 1:
        notes.warnings.append(f"only the first of {image.frames} frames was enlarged")

    invention = Invention(settings.detail or 0, model.upscaler if model else None)
    request = _Request(
        image, size, settings, invention, library, references, exclude, random_seed, notes
    )
    with notes.timing("total"):
        large = request.run()
    if invention.detail:
        notes.plausible_share = round(1 - notes.true_share, SHARE_DIGITS)
    provenance = Provenance(notes.true_share, notes.plausible_share)
    return Enlargement(large.marked_as_result(provenance, strip=settings.strip), notes)


@dataclass
class _Request:
    image: Image
    size: Size
    settings: Settings
    invention: Invention
    library: Library | None
    references: Sequence[NamedPhoto]
    exclude: Collection[str]
    random_seed: int | None
    notes: Notes

    def run(self) -> Image:
        if self.settings.method == "bicubic":
            with _taking_turns(self.size):
                return bicubic(self.image, self.size)
        if not self.image.lossy and shows_jpeg_blocks(luma(self.image.levels())):
            self.image = replace(self.image, lossy=True)
        if self.settings.method == "restore":
            return self._restore()
        with _taking_turns(self.size):
            levels = self._texture() if self.settings.method == "texture" else self._self()
            return self.image.with_levels(levels)

    def _restore(self) -> Image:
        image, notes, is_best = self.image, self.notes, self.settings.scale == BEST
        with notes.timing("matching"):
            verified = (
                self.library.same_place(image.rgb(), keep=self._is_allowed)
                if self.library
                else Matches()
            )
            found = [
                *from_library(image, verified),
                *from_names(image, self.references, notes.warnings),
            ]
            candidates = list({candidate.photo.id: candidate for candidate in found}.values())
        with notes.timing("loading"), _taking_turns(self.size):
            sources = Sources.of(
                image, candidates, math.inf if is_best else self.size[1] / image.size[1]
            )
        size = self.settings.output_size(image.size, sources.best_size())
        with _taking_turns(size):
            large = image.with_levels(sources.enlarge(size, self.invention, notes))
        notes.add_skipped(verified)
        notes.warnings += [
            f"the reference {c.photo.path} is no sharper than the input"
            for c in candidates
            if c.is_named and c.unused is Unused.NO_SHARPER
        ]
        if self.library or self.references:
            notes.match = sources.match()
            if notes.sources and size[1] > _SUPPORTED * notes.match.best_width:
                notes.warnings.append(
                    f"its sources hold true detail up to a width of {notes.match.best_width} only"
                )
        return large

    def _texture(self) -> Floats:
        assert self.library
        with self.notes.timing("matching"):
            if self.random_seed is None:
                scenes = self.library.nearest(self.image.rgb(), keep=self._has_texture)
            else:
                scenes = self.library.random(self.random_seed, keep=self._has_texture)
        return enlarge_with_texture(
            self.image, self.size, self.invention, self.library, scenes, self.notes
        )

    def _self(self) -> Floats:
        return enlarge_from_self(
            self.image.levels(), self.size, self.settings.recipe(), lossy=self.image.lossy
        )

    def _is_allowed(self, match: Match) -> bool:
        return match.photo.id not in self.exclude

    def _has_texture(self, match: Match) -> bool:
        return self._is_allowed(match) and max(match.scene.size) >= _LENDER_RATIO * max(
            self.image.size
        )


def _taking_turns(size: Size) -> AbstractContextManager[object]:
    return _large_turn if size[0] * size[1] > _LARGE_RESULT else nullcontext()


def check_request(settings: Settings, *, has_index: bool, references: int = 0) -> None:
    if settings.method == "texture" and not has_index:
        raise UsageError(
            "the texture method needs an index: make one with `scenesr index`, and pass --index"
        )
    if references and settings.method != "restore":
        raise UsageError(f"only the restore method takes references, not {settings.method}")
    if references > NAMED_REFERENCES:
        raise UsageError(f"name at most {NAMED_REFERENCES} references; for more, make an index")
