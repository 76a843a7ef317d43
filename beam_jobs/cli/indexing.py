"""Commands that build and search an index."""

from typing import Annotated

from cyclopts import Parameter

from beam_jobs.cli.terminal import BeamOptions, emit, progress_bar, say


def index(
    *photos: str,
    index: str,
    qdrant: str | None = None,
    json: bool = False,
    options: BeamOptions = None,
) -> int:
    """Add photos to an index. Beam's own flags, such as --runner, are accepted.

    Parameters
    ----------
    photos
        Files, folders or globs; local, gs:// or s3://.
    index
        The index's folder. It is created if need be.
    qdrant
        A Qdrant server's URL, to use from now on in place of the embedded store.
    json
        Print the counts as JSON.
    """
    from beam_jobs import api
    from beam_jobs.storage.photos import uri_of
    from schemas.index_pb2 import Sighting
    from schemas.json import to_json

    with progress_bar("Indexing") as bar:
        indexed = api.index(photos, index, qdrant=qdrant, options=options, watcher=bar)
    for sighting in indexed.rejected:
        status = Sighting.Status.Name(sighting.status).capitalize()
        say(f"{status}: {uri_of(sighting.photo)}: {sighting.reason}")
    summary = indexed.summary
    counts = ", ".join(f"{getattr(summary, f.name)} {f.name}" for f in summary.DESCRIPTOR.fields)
    emit(to_json(summary) if json else counts)
    return 1 if summary.unreadable else 0


def neighbors(
    image: str,
    /,
    *,
    index: str,
    k: Annotated[int, Parameter(name="-k")] = 20,
    sheet: str | None = None,
    json: bool = False,
) -> None:
    """Print the library photos most like an image, best first.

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
    json
        Print one JSON object a line.
    """
    from beam_jobs import api
    from beam_jobs.pictures.sheets import neighbor_sheet, save_sheet

    query = api.read_image(image)
    matches = api.neighbors(query, index, k=k)
    if sheet:
        save_sheet(neighbor_sheet(query.rgb(), matches.found), sheet)
    for warning in matches.warnings if matches.found else [*matches.warnings, "no photo to offer"]:
        say(f"Warning: {warning}")
    for match in matches.found:
        fields = {"uri": match.uri, "distance": round(match.distance, 4), "id": match.photo.id}
        emit(fields if json else f"{match.distance:6.3f}  {match.uri}")
