"""Shrink full-size photos, enlarge them again, and score the results."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean

from beam_jobs.evaluation.trial import Contender, Trial
from beam_jobs.library.search import Library
from beam_jobs.query.enlarge import check_request, enlarge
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


def score_photos(
    photos: Iterable[Photo], trial: Trial, library: Library | None
) -> Iterator[Scored | Failed]:
    """One at a time, so that the times are those of a lone query."""
    contenders = trial.contenders(has_index=library is not None)
    for contender in contenders:
        check_request(trial.settings(contender), has_index=library is not None)
    is_warm = False
    for photo in photos:
        try:
            data = read_photo(photo)
            small, truth = metrics.make_test_pair(
                decode(data).rgb(), trial.scale, thumbnail=trial.thumbnail
            )
            photo.id = content_id(data)
            copies = _copies(photo, truth, library) if library and not trial.keep_copies else set()
            if not is_warm:  # upside down, so that only compiling and loading are spared
                for contender in contenders:
                    enlarge(Image(small.colour[::-1].copy()), trial.settings(contender), library)
                is_warm = True
            attempts = {}
            for contender in contenders:
                seed = int(photo.id, 16) if contender == "texture-random" else None
                enlarged = enlarge(
                    small,
                    trial.settings(contender),
                    None if contender == "prior" else library,
                    exclude=copies,
                    random_seed=seed,
                )
                result = enlarged.image.rgb()
                attempts[contender] = Attempt(
                    result, metrics.score(result, truth, small), enlarged.notes
                )
            yield Scored(photo, small, truth, attempts)
        except ImageError as error:
            yield Failed(photo, str(error))


def _copies(photo: Photo, truth: Bytes, library: Library) -> set[str]:
    """The photo's own copies in the library, which would give the answer away."""
    return {photo.id, *(m.photo.id for m in library.same_place(truth).found if m.same_photo)}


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
        figures = {name: fmean(figures[name] for figures in own) for name in own[0]}
        figures["worst_gain"] = min(figures["gain"] for figures in own)
        means.append(Row(method, "", len(own), figures))
    return means
