"""One image through one method."""

import threading
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from beam_jobs.library.matches import Match, Matches
from beam_jobs.library.search import Library
from beam_jobs.query.enlargement import SHARE_DIGITS, Enlargement, Notes
from beam_jobs.query.model import Model
from beam_jobs.query.restore import NAMED_REFERENCES, NamedPhoto, enlarge_with_references
from beam_jobs.query.settings import Settings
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
    with _large_turn if size[0] * size[1] > _LARGE_RESULT else nullcontext(), notes.timing("total"):
        large = bicubic(image, size) if settings.method == "bicubic" else request.run()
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
        if not self.image.lossy and shows_jpeg_blocks(luma(self.image.levels())):
            self.image = replace(self.image, lossy=True)
        method = {"restore": self._restore, "texture": self._texture, "self": self._self}[
            self.settings.method
        ]
        return self.image.with_levels(method())

    def _restore(self) -> Floats:
        with self.notes.timing("matching"):
            views = (
                self.library.same_place(self.image.rgb(), keep=self._is_allowed)
                if self.library
                else Matches()
            )
        return enlarge_with_references(
            self.image, self.size, self.invention, self.references, views, self.notes
        )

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


def check_request(settings: Settings, *, has_index: bool, references: int = 0) -> None:
    if settings.method == "texture" and not has_index:
        raise UsageError(
            "the texture method needs an index: make one with `scenesr index`, and pass --index"
        )
    if references and settings.method != "restore":
        raise UsageError(f"only the restore method takes references, not {settings.method}")
    if references > NAMED_REFERENCES:
        raise UsageError(f"name at most {NAMED_REFERENCES} references; for more, make an index")
