"""What the arguments of `remove` mean. Nothing is changed here."""

import glob
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from beam_jobs.library.bans import Bans, look_of, look_of_files
from beam_jobs.library.catalog import Catalog, Page
from beam_jobs.library.entries import page_name, place_of, scenes_of
from beam_jobs.library.folder import DamagedIndexError, IndexFolder
from beam_jobs.library.records import Scene
from beam_jobs.storage import files
from beam_jobs.storage.listing import Source, Step, finish_step
from beam_jobs.storage.photos import content_id, read_photo, uri_of
from schemas.index_pb2 import Photo, Sighting
from sr_engine.errors import ImageError, UsageError


@dataclass
class Choice:
    bans: dict[str, int] = field(default_factory=dict)
    """The ids and places to ban, each with the look of its photo, or 0."""
    forgotten: list[Sighting] = field(default_factory=list)
    """Entries that go without a ban."""
    heirs: dict[str, Sighting] = field(default_factory=dict)
    """By id, a copy that stays of each forgotten entry."""
    photos: dict[str, Photo] = field(default_factory=dict)
    """By place, the files that leave the index."""
    unseen: list[Photo] = field(default_factory=list)
    """The named files that the catalog does not list as they are now."""


def choose(catalog: Catalog, arguments: Sequence[str]) -> Choice:
    """Raises `UsageError` if one of them means nothing that the index has ever held."""
    names = _Names(arguments, catalog)
    choice, known, meant = Choice(), set[_Name](), list[Photo]()
    for page, records in catalog.pages_and_records():
        entries = entries_and_strays(catalog.folder, page, records)
        named = [(entry, names.covering(entry.photo)) for entry in entries]
        held_elsewhere = {e.photo.id: e for e, covering in named if e.status and not covering}
        for entry, covering in named:
            if covering:
                known.update(covering)
                choice.photos[entry.place] = entry.photo
                # Whoever names a folder that has vanished means the folder, and not its originals.
                is_lost = not any(name.points_at(entry.photo) for name in covering)
                if is_lost and entry.photo.id in held_elsewhere:
                    choice.forgotten.append(entry)
                    choice.heirs[entry.photo.id] = held_elsewhere[entry.photo.id]
                elif is_lost and page.is_damaged:
                    raise DamagedIndexError(
                        f"catalog/{page.name} is damaged, so the library may hold copies of these "
                        "vanished photos; nothing was removed. Run `scenesr index` on all of the "
                        "library's folders first"
                    )
                else:
                    meant.append(entry.photo)
    for name in names.all:
        unseen = _read_unseen(name, choice.photos)
        if name not in known and not _was_held(catalog.folder, name, unseen):
            raise UsageError(f"{name.text} is not in the index; nothing was removed")
        meant += unseen
        choice.unseen += unseen
    _ban(catalog, choice, meant)
    choice.bans |= {name.key: 0 for name in names.all}
    # With their entries gone, only these markers tell such paths from globs.
    paths = {path for photo in choice.photos.values() for path in _glob_like(uri_of(photo))}
    choice.bans |= {_literal_key(path): 0 for path in paths}
    return choice


class _Name:
    """One argument, and the files that it names now."""

    def __init__(self, text: str, source: Source) -> None:
        self.text, self.source = text, source
        self.present = {uri_of(photo): photo for photo in finish_step(Step(self.source))}
        self.key = place_of(f"glob:{source.uri}") if source.pattern else _literal_key(source.uri)
        """Marked like a ban, so that the name is still known when the command is run again."""

    def points_at(self, photo: Photo) -> bool:
        """Whether it names this very photo, or its file is there to be seen."""
        uri = uri_of(photo)
        return photo.id == self.text or uri == self.source.uri or uri in self.present


class _Names:
    """A shell may expand a glob to thousands of names, so they are looked up, not tried in turn."""

    def __init__(self, arguments: Sequence[str], catalog: Catalog) -> None:
        sources = [Source.of(files.absolute(text)) for text in arguments]
        self.all = list(map(_Name, arguments, _literal_where_known(sources, catalog), strict=True))
        self._globs = [name for name in self.all if name.source.pattern]
        self._by_key = defaultdict[str, list[_Name]](list)
        for name in self.all:
            for key in {name.text, name.source.uri}:
                self._by_key[key].append(name)

    def covering(self, photo: Photo) -> list[_Name]:
        uri = uri_of(photo)
        keys = (photo.id, *_with_ancestors(uri))
        plain = [name for key in keys for name in self._by_key.get(key, ())]
        return plain + [name for name in self._globs if name.source.covers(uri)]


def _literal_where_known(sources: Sequence[Source], catalog: Catalog) -> Iterator[Source]:
    """A vanished "Trip [2019]" looks like a glob, and as one it would match "Trip 2"."""
    doubtful = {path for source in sources if source.pattern for path in _glob_like(source.uri)}
    known, bans = set[str](), Bans(catalog.folder)
    if doubtful:
        known = {p for p in doubtful if bans.has(_literal_key(p)) or bans.has(place_of(p))}
        for page, records in catalog.pages_and_records():
            for entry in entries_and_strays(catalog.folder, page, records):
                known |= doubtful.intersection(_with_ancestors(uri_of(entry.photo)))
    for source in sources:
        roots = [path for path in _with_ancestors(source.uri) if path in known]
        is_deeper = source.pattern and roots and len(roots[0]) > len(source.root or "")
        yield Source(source.uri, roots[0]) if is_deeper else source


def _glob_like(uri: str) -> Iterator[str]:
    return (path for path in _with_ancestors(uri) if glob.escape(path) != path)


def _literal_key(uri: str) -> str:
    return place_of(f"name:{uri}")


def _with_ancestors(uri: str) -> Iterator[str]:
    yield uri
    while (parent := files.split(uri)[0]) != uri:
        yield (uri := parent)


def entries_and_strays(
    folder: IndexFolder, page: Page, records: Iterable[str]
) -> Iterator[Sighting]:
    """A page's files, and those behind the records that a killed or unfinished run has left.

    The latter have no status.
    """
    yield from (entry for entry in page.content.files if entry.status != Sighting.REMOVED)
    for scene in set(records) - scenes_of(page.content).keys():
        with suppress(DamagedIndexError):
            origin = folder.read_record(scene).origin
            origin.id = scene
            yield Sighting(photo=origin, place=place_of(uri_of(origin)))


def _read_unseen(name: _Name, known: dict[str, Photo]) -> list[Photo]:
    """The named files that are new or edited, with the ids that they have now."""

    def is_unseen(photo: Photo) -> bool:
        entry = known.get(place_of(uri_of(photo)))
        return not entry or (entry.size, entry.modified) != (photo.size, photo.modified)

    unseen = list(filter(is_unseen, name.present.values()))
    for photo in unseen:
        with suppress(ImageError):
            photo.id = content_id(read_photo(photo))
    return unseen


def _was_held(folder: IndexFolder, name: _Name, unseen: Sequence[Photo]) -> bool:
    """Whether the name means a copy of a library photo, or something that was removed before."""
    scenes = [photo.id for photo in unseen if photo.id]
    places = map(place_of, (name.source.uri, *name.present))
    was_removed = Bans(folder).among([name.text, name.key, *scenes, *places])
    return bool(was_removed) or any(files.stat(folder.record_uri(scene)) for scene in scenes)


def _ban(catalog: Catalog, choice: Choice, meant: Sequence[Photo]) -> None:
    """Choose to ban these contents and paths, and the path of every copy."""
    # Every file is empty at the start of its copying, so that content stands for no photo.
    scenes = sorted({photo.id for photo in meant} - {"", content_id(b"")})
    holders = defaultdict[str, list[Photo]](list)
    for photo in meant:
        holders[photo.id].append(photo)
    looks = files.concurrently(lambda scene: _look(catalog.folder, holders[scene]), scenes)
    choice.bans = dict(zip(scenes, looks, strict=True))
    copies = [
        entry
        for name in sorted(set(map(page_name, scenes)))
        for entry in catalog.read(name).content.files
        if entry.photo.id in choice.bans and entry.photo.path
    ]
    choice.photos |= {entry.place: entry.photo for entry in copies}
    for photo in (*meant, *(entry.photo for entry in copies)):
        place = place_of(uri_of(photo))
        choice.bans[place] = choice.bans.get(place) or choice.bans.get(photo.id, 0)


def _look(folder: IndexFolder, photos: Sequence[Photo]) -> int:
    try:
        return look_of(Scene(folder.read_record(photos[0].id)).preview())
    except DamagedIndexError:
        return look_of_files(photos)
