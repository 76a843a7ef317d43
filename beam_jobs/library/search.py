"""Searching an index for scenes and segments."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from beam_jobs.library import stores
from beam_jobs.library.catalog import Catalog
from beam_jobs.library.collections import SCENES, SEGMENTS, load_pages, photo_of
from beam_jobs.library.folder import DamagedIndexError, IndexFolder
from beam_jobs.library.records import Scene
from beam_jobs.qdrant.store import SCENE_KEY, Payload, Search
from beam_jobs.storage import files
from beam_jobs.storage.photos import content_id, read_photo, uri_of
from schemas.index_pb2 import Photo
from sr_engine.arrays import Bytes
from sr_engine.errors import ImageError, UsageError
from sr_engine.features.scene import SceneView, Segments
from sr_engine.imaging.decode import decode
from sr_engine.imaging.image import Image
from sr_engine.matching.distance import scene_distances, segment_distances

TOP_SCENES, TOP_SEGMENTS = 20, 5
_SEGMENT_SHORTLIST = 16


@dataclass(frozen=True)
class Match:
    photo: Photo
    scene: Scene
    distances: dict[str, float] = field(default_factory=dict)
    """For each feature, in units of its spread."""

    @property
    def uri(self) -> str:
        return uri_of(self.photo)

    @property
    def distance(self) -> float:
        return sum(self.distances.values()) / max(len(self.distances), 1)


@dataclass
class Matches:
    found: list[Match] = field(default_factory=list)
    """Best first."""
    warnings: list[str] = field(default_factory=list)
    """Names the photos that would be here had they not vanished or changed."""


class Library:
    """An open index. Threads may share it, and it sees photos that are indexed meanwhile."""

    def __init__(self, index: files.Location) -> None:
        self.folder = IndexFolder.open(index)
        self._catching_up = threading.Lock()
        with ExitStack() as stack:
            self._catalog = stack.enter_context(closing(Catalog(self.folder)))
            self._store = stack.enter_context(
                stores.client_store(self.folder, self.folder.manifest.qdrant, create=False)
                if self.folder.manifest.qdrant
                else stores.embedded_store(self.folder)
            )
            self._catch_up()
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def nearest(self, rgb: Bytes, k: int = TOP_SCENES) -> Matches:
        """The `k` scenes most like an sRGB image."""
        if k < 1:
            raise UsageError("ask for at least one neighbour")
        self._catch_up()
        query = SceneView(rgb).describe()
        searches = [Search(name, vector, 3 * k) for name, vector in query.items()]
        shortlist = self._read(hit for hits in self._store.search(SCENES, searches) for hit in hits)
        distances = scene_distances(query, [match.scene.descriptor for match in shortlist.found])
        for row, match in enumerate(shortlist.found):
            match.distances.update({name: float(column[row]) for name, column in distances.items()})
        shortlist.found.sort(key=lambda match: (match.distance, match.photo.id))
        return _first_available(shortlist, k)

    def random(self, seed: int, k: int = TOP_SCENES) -> Matches:
        """Any `k` scenes: the baseline that matching has to beat."""
        self._catch_up()
        start = (
            np.random.default_rng(seed).bytes(16).hex()
        )  # ids are hashes, so neighbours are random
        hits = [*self._store.scroll(SCENES, start, k), *self._store.scroll(SCENES, "0" * 32, k)]
        return _first_available(self._read(hits), k)

    def match_segments(
        self, ours: Segments, scenes: Sequence[Scene]
    ) -> list[list[tuple[int, int]]]:
        """For each scene, the pairs of an input segment and a segment that is among its top five."""
        places = {scene.id: place for place, scene in enumerate(scenes)}
        pairs: list[list[tuple[int, int]]] = [[] for _ in scenes]
        for number, descriptor in enumerate(ours.descriptors if scenes else []):
            searches = [
                Search(name, v, _SEGMENT_SHORTLIST, list(places)) for name, v in descriptor.items()
            ]
            hits = (hit for hits in self._store.search(SEGMENTS, searches) for hit in hits)
            shortlist = sorted({(places[hit[SCENE_KEY]], hit["segment"]) for hit in hits})
            theirs = [scenes[place].segments.descriptors[segment] for place, segment in shortlist]
            for rank in np.argsort(segment_distances(descriptor, theirs), kind="stable")[
                :TOP_SEGMENTS
            ]:
                place, segment = shortlist[rank]
                pairs[place].append((number, segment))
        return pairs

    def _catch_up(self) -> None:
        """Only `index` and `load` write to a server; the embedded store is each reader's own."""
        if not self.folder.manifest.qdrant:
            with self._catching_up:
                if not self._store.loaded_pages() >= set(self.folder.pages()):
                    load_pages(self._store, self._catalog)

    def _read(self, hits: Iterable[Payload]) -> Matches:
        matches = Matches()
        for photo in map(photo_of, {hit[SCENE_KEY]: hit for hit in hits}.values()):
            try:
                matches.found.append(
                    Match(photo, Scene.from_record(self.folder.read_record(photo.id)))
                )
            except DamagedIndexError:
                matches.warnings.append(
                    skipped(photo, "its record is damaged; run `scenesr index`")
                )
        return matches


def load_photo(photo: Photo, *, long_side: int | None = None) -> Image:
    """Decode a library photo, or raise `ImageError` if it is not what was indexed."""
    return decode(_read_unchanged(photo), long_side=long_side)


def skipped(photo: Photo, reason: object) -> str:
    return f"skipped library photo {photo.path}: {reason}"


def _read_unchanged(photo: Photo) -> bytes:
    data = read_photo(photo)
    if content_id(data) != photo.id:
        raise ImageError("it has changed since it was indexed")
    return data


def _first_available(ranked: Matches, k: int) -> Matches:
    kept = Matches(warnings=ranked.warnings)
    for match in ranked.found:
        if len(kept.found) == k:
            break
        try:
            if files.stat(match.uri) != (match.photo.size, match.photo.modified):
                _read_unchanged(match.photo)
        except (ImageError, PermissionError) as error:
            kept.warnings.append(skipped(match.photo, getattr(error, "strerror", error)))
        else:
            kept.found.append(match)
    return kept
