"""Commands that build and search an index."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from beam_jobs.cli.terminal import BeamOptions, emit, progress_bar, say
from beam_jobs.cli.upkeep import describe_rejection
from beam_jobs.storage import files
from sr_engine.errors import UsageError

if TYPE_CHECKING:
    from beam_jobs.api import Indexed
    from beam_jobs.library.neighbors import Neighbor

_ALWAYS_COUNTED = ("indexed", "blurred", "duplicate", "unreadable")


def index(
    *photos: str,
    index: str,
    qdrant: str | None = None,
    keep_blurred: bool = False,
    bring_back: bool = False,
    exclude: tuple[str, ...] = (),
    unexclude: tuple[str, ...] = (),
    json: bool = False,
    options: BeamOptions = None,
) -> int:
    """Add photos to an index, reading only new and changed files.

    Beam's own flags, such as --runner, are accepted.

    Parameters
    ----------
    photos
        Files, folders or globs; local, gs:// or s3://.
    index
        The index's folder. It is created if need be.
    qdrant
        A Qdrant server's URL, to use from now on in place of the embedded store.
    keep_blurred
        Turn the blur filter off.
    bring_back
        Index photos again that were taken out with remove.
    exclude
        A name, path or quoted glob of files or folders to leave out; repeat it for more.
        The index remembers it for later runs.
    unexclude
        A pattern that an earlier run excluded, for the index to forget; repeat it for more.
    json
        Print the counts as JSON.
    """
    from beam_jobs import api
    from schemas.json import to_json

    with progress_bar("Indexing") as bar:
        indexed = api.index(
            photos,
            index,
            qdrant=qdrant,
            keep_blurred=keep_blurred,
            bring_back=bring_back,
            exclude=exclude,
            unexclude=unexclude,
            options=options,
            watcher=bar,
        )
    for sighting in indexed.rejected:
        say(describe_rejection(sighting))
    for warning in indexed.warnings:
        say(f"Warning: {warning}")
    if indexed.excluded:
        say(f"This index leaves out {', '.join(indexed.excluded)}; --unexclude undoes that.")
    emit(to_json(indexed.summary) if json else _describe_counts(indexed))
    return 1 if indexed.summary.unreadable else 0


def _describe_counts(indexed: Indexed) -> str:
    from beam_jobs.storage.passing_over import describe_unread

    counts = dict.fromkeys(_ALWAYS_COUNTED, 0)
    counts |= {field.name: count for field, count in indexed.summary.ListFields()}
    return ", ".join(
        describe_unread(indexed.unread) if name == "unread" else f"{count} {name}"
        for name, count in counts.items()
    )


def neighbors(
    image: str,
    /,
    *,
    index: str,
    k: Annotated[int, Parameter(name="-k")] = 20,
    sheet: str | None = None,
    features: bool = False,
    json: bool = False,
) -> None:
    """Print the library photos most like an image, best first.

    Photos that are verified to show the same place come before all others.

    Parameters
    ----------
    image
        The query.
    index
        The index's folder.
    k
        How many to print.
    sheet
        Also draw them beside the query, in this PNG or JPEG file.
    features
        Also give each feature's distance.
    json
        Print one JSON object a line.
    """
    from beam_jobs import api
    from beam_jobs.pictures.sheets import neighbor_sheet, save_sheet

    if sheet and files.absolute(sheet) == files.absolute(image):
        raise UsageError("the sheet would overwrite the query")
    query = api.read_image(image)
    matches = api.neighbors(query, index, k=k)
    if sheet:
        save_sheet(neighbor_sheet(query.rgb(), matches.found), sheet)
    for warning in matches.warnings:
        say(f"Warning: {warning}")
    if not matches.found:
        say("Warning: no photo to offer")
    for match in matches.found:
        _print_neighbor(match, features=features, json=json)


def _print_neighbor(match: Neighbor, *, features: bool, json: bool) -> None:
    by_feature = {name: round(value, 2) for name, value in match.distances.items() if features}
    if json:
        marks = {"same_place": match.same_place, "same_photo": match.same_photo}
        found = {"uri": match.uri, "distance": round(match.distance, 4), "id": match.photo.id}
        emit(found | marks | ({"features": by_feature} if features else {}))
    else:
        details = (f"{name}={distance}" for name, distance in by_feature.items())
        emit("  ".join(filter(None, [f"{match.distance:6.3f}", match.uri, match.mark(), *details])))
