"""Shrink full-size photos, enlarge them again, and score the results."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean

from beam_jobs.evaluation.trial import Contender, Trial
from beam_jobs.library.neighbors import Neighbor
from beam_jobs.library.search import Library
from beam_jobs.query.enlarge import enlarge
from beam_jobs.query.enlargement import Notes
from beam_jobs.storage.photos import content_id, read_photo, uri_of
from schemas.index_pb2 import Photo
from sr_engine import metrics
from sr_engine.arrays import Bytes
from sr_engine.errors import ImageError
from sr_engine.imaging.decode import decode
from sr_engine.imaging.image import Image


@dataclass(frozen=True)
class Attempt:
    result: Bytes
    score: metrics.Score
    notes: Notes

    def figures(self) -> dict[str, float]:
        return {**asdict(self.score), "seconds": self.notes.seconds["total"]}


@dataclass(frozen=True)
class Scored:
    """Every method's attempt at one photo."""

    photo: Photo
    small: Image
    truth: Bytes
    attempts: dict[Contender, Attempt]

    @property
    def warnings(self) -> set[str]:
        return {warning for attempt in self.attempts.values() for warning in attempt.notes.warnings}


@dataclass(frozen=True)
class Failed:
    photo: Photo
    error: str


@dataclass(frozen=True)
class Case:
    """A photo made into a test."""

    photo: Photo
    small: Image
    truth: Bytes
    copies: set[str]
    """The ids of its own copies in the library, which would give the answer away."""

    @property
    def seed(self) -> int:
        return int(self.photo.id, 16)

    def allows(self, match: Neighbor) -> bool:
        return match.photo.id not in self.copies


def make_cases(
    photos: Iterable[Photo],
    trial: Trial,
    contenders: Sequence[Contender],
    library: Library | None,
    failed: list[Failed],
) -> Iterator[Case]:
    """A photo that cannot be read, or is past a limit of any contender, is added to `failed`."""
    for photo in photos:
        try:
            data = read_photo(photo)
            small, truth = metrics.make_test_pair(
                decode(data).rgb(), trial.scale, thumbnail=trial.thumbnail
            )
            for contender in contenders:
                trial.settings(contender).output_size(small.size)
        except ImageError as error:
            failed.append(Failed(photo, str(error)))
            continue
        photo.id, copies = content_id(data), set()
        if library and not trial.keep_copies:
            views = library.same_place(truth).found
            copies = {photo.id, *(view.photo.id for view in views if view.same_photo)}
        yield Case(photo, small, truth, copies)


def attempt(case: Case, contender: Contender, trial: Trial, library: Library | None) -> Attempt:
    enlarged = enlarge(
        case.small,
        trial.settings(contender),
        None if contender == "prior" else library,
        exclude=case.copies,
        random_seed=case.seed if contender == "texture-random" else None,
    )
    result = enlarged.image.rgb()
    return Attempt(result, metrics.score(result, case.truth, case.small), enlarged.notes)


def score_cases(cases: Iterable[Case], trial: Trial, library: Library | None) -> Iterator[Scored]:
    """Score each case in turn. Nothing runs beside it, so that its times are those of a lone query."""
    contenders = trial.contenders(has_index=library is not None)
    for number, case in enumerate(cases):
        if number == 0:
            _warm_up(case, contenders, trial, library)
        yield Scored(
            case.photo,
            case.small,
            case.truth,
            {c: attempt(case, c, trial, library) for c in contenders},
        )


def _warm_up(
    case: Case, contenders: Sequence[Contender], trial: Trial, library: Library | None
) -> None:
    """Run each method once, so that no measured time includes loading networks or compiling.

    The input is cropped by a pixel, so that what is cached for its own size is still timed.
    """
    crop = replace(case.small, colour=case.small.colour[1:, 1:].copy())
    for contender in contenders:
        enlarge(crop, trial.settings(contender), library, exclude=case.copies)


@dataclass(frozen=True)
class Row:
    """A method's figures for one photo, or their means when `input` is empty."""

    method: str
    input: str
    photos: int
    figures: dict[str, float]


def rows_of(scored: Scored) -> list[Row]:
    return [Row(name, uri_of(scored.photo), 1, a.figures()) for name, a in scored.attempts.items()]


def summarise(rows: Sequence[Row]) -> list[Row]:
    means = []
    for method in dict.fromkeys(row.method for row in rows):
        own = [row.figures for row in rows if row.method == method]
        figures = {name: fmean(one[name] for one in own) for name in own[0]}
        figures["worst_gain"] = min(one["gain"] for one in own)
        means.append(Row(method, "", len(own), figures))
    return means
