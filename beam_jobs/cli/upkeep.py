"""Commands that look after an index."""

from typing import TYPE_CHECKING

from beam_jobs.cli.terminal import emit

if TYPE_CHECKING:
    from beam_jobs.library.upkeep import Status
    from schemas.index_pb2 import Sighting


def status(*, index: str, json: bool = False) -> int:
    """Show what an index holds, the files that it left out, and any damage.

    Parameters
    ----------
    index
        The index's folder.
    json
        Print one JSON object.
    """
    from beam_jobs import api

    found = api.status(index)
    if json:
        fields = {name: value for name, value in vars(found).items() if name != "counts"}
        emit(fields | found.counts | {"rejected": [_rejection(s) for s in found.rejected]})
    else:
        _print_status(found)
    return 1 if found.damaged else 0


def _print_status(found: Status) -> None:
    emit(f"Index {found.name}, format version {found.format_version}")
    emit(f"Qdrant: {found.qdrant or 'embedded'}")
    emit("Files: " + ", ".join(f"{count} {kind}" for kind, count in found.counts.items()))
    emit(
        f"Size: {found.record_bytes / 1e6:.1f} MB of records, {found.cache_bytes / 1e6:.1f} MB of cache"
    )
    for sighting in found.rejected:
        emit(describe_rejection(sighting))
    for name in found.damaged:
        remedy = "load` for its store" if name.startswith("copies/") else "index`"
        emit(f"Damaged: {name}; run `scenesr {remedy}")


def remove(*photos: str, index: str) -> None:
    """Take photos out of an index for good. The files themselves are left alone.

    Parameters
    ----------
    photos
        Files, folders, globs or ids.
    index
        The index's folder.
    """
    from beam_jobs import api
    from beam_jobs.storage.photos import uri_of

    for photo in api.remove(photos, index):
        emit(f"Removed {uri_of(photo)}")


def load(*, index: str, qdrant: str) -> None:
    """Fill a Qdrant from an index's records, or bring it up to date.

    Parameters
    ----------
    index
        The index's folder.
    qdrant
        A server's URL, or a folder for qdrant-client's local mode.
    """
    from beam_jobs import api
    from beam_jobs.library.folder import IndexFolder

    count, name = api.load(index, qdrant), IndexFolder.open(index).manifest.name
    emit(f"{count} scenes in the collections {name}-scenes and {name}-segments")


def describe_rejection(sighting: Sighting) -> str:
    fields = _rejection(sighting)
    return f"{fields['status'].capitalize()}: {fields['uri']}: {fields['reason']}"


def _rejection(sighting: Sighting) -> dict[str, str]:
    from beam_jobs.storage.photos import uri_of

    status = sighting.Status.Name(sighting.status).lower()
    return {"uri": uri_of(sighting.photo), "status": status, "reason": sighting.reason}
