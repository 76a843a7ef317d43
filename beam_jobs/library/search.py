"""Searching an index for scenes and segments."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Self

import numpy as np

from beam_jobs.library.collections import SCENES, SEGMENTS, photo_of
from beam_jobs.library.folder import DamagedIndexError, IndexFolder
from beam_jobs.library.neighbors import Neighbor, Neighbors
from beam_jobs.library.places import WHOLE_FRAME_TESTS, PlaceFinder, Query
from beam_jobs.library.reader import Reader
from beam_jobs.library.records import PREVIEW_SIDE, Scene
from beam_jobs.qdrant.store import SCENE_KEY, Payload, Search
from beam_jobs.storage import files
from schemas.index_pb2 import Photo
from sr_engine.arrays import Bytes, size_of
from sr_engine.compute import in_parallel
from sr_engine.errors import ScenesrError, UsageError
from sr_engine.features.scene import Descriptor, SceneView, Segments
from sr_engine.imaging.decode import decode
from sr_engine.matching import distance
from sr_engine.matching.poses import Pose

TOP_SCENES, TOP_SEGMENTS = 20, 5
MAX_NEIGHBORS = 500
_SEGMENT_SHORTLIST = 16
_SHORTLISTED, _FINALISTS = 3, 2  # for each scene wanted: from each search, and described again

Filter = Callable[[Neighbor], bool]


class UnreachableLibraryError(ScenesrError):
    """Scenes matched, but none of their photos can be read."""


class Library:
    """An open index. Threads may share it, and it sees photos that are indexed meanwhile."""

    def __init__(self, index: files.Location) -> None:
        self.folder = IndexFolder.open(index)
        self._reader = Reader(self.folder)
        self._describe_at = lru_cache(maxsize=1024)(_describe_preview)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._reader.close()

    def revision(self) -> str:
        """A tag that changes whenever the index does. It takes one small read."""
        return self._reader.revision()

    def nearest(
        self, rgb: Bytes, k: int = TOP_SCENES, *, keep: Filter = lambda _: True
    ) -> Neighbors:
        """The `k` scenes most like an sRGB image, with views of the same place first."""
        if not 1 <= k <= MAX_NEIGHBORS:
            raise UsageError(f"ask for 1 to {MAX_NEIGHBORS} neighbours")
        query, breadth = Query(Pose(rgb)), max(k, TOP_SCENES)
        shortlist = self._shortlist(query, _SHORTLISTED * breadth, _SHORTLISTED * breadth, keep)
        finalists = self._available(shortlist, _FINALISTS * breadth)
        side = min(max(size_of(rgb)), PREVIEW_SIDE)
        descriptors = in_parallel(
            lambda neighbor: self._describe_at(neighbor.scene.record.preview, side), finalists.found
        )
        _rank(finalists.found, query, SceneView(rgb, side).describe(), descriptors)
        del finalists.found[k:]
        return finalists

    def same_place(self, rgb: Bytes, *, keep: Filter = lambda _: True) -> Neighbors:
        """Only the verified copies of an image and views of its place, quicker than `nearest`."""
        finder = PlaceFinder(
            partial(self._reader.search, SCENES), lambda hits: self._read(hits, keep), Pose(rgb)
        )
        shortlist = finder.find()
        return self._available(shortlist, len(shortlist.found))

    def random(self, seed: int, k: int = TOP_SCENES, *, keep: Filter = lambda _: True) -> Neighbors:
        """Any `k` scenes: the baseline that matching has to beat."""
        store = self._reader.current_store()
        start = np.random.default_rng(seed).bytes(16).hex()  # ids are hashes, so any run is random
        hits = [hit for at in (start, "0" * 32) for hit in store.scroll(SCENES, at, 2 * k)]
        return self._available(self._read(hits, keep), k)

    def match_segments(
        self, ours: Segments, scenes: Sequence[Scene]
    ) -> list[list[tuple[int, int]]]:
        """For each scene, the pairs of an input segment and a segment that is among its top five."""
        places = {scene.id: place for place, scene in enumerate(scenes)}
        pairs: list[list[tuple[int, int]]] = [[] for _ in scenes]
        store = self._reader.current_store()
        for number, descriptor in enumerate(ours.descriptors if scenes else []):
            searches = [
                Search(name, v, _SEGMENT_SHORTLIST, list(places)) for name, v in descriptor.items()
            ]
            hits = (hit for hits in store.search(SEGMENTS, searches) for hit in hits)
            found = {(places[hit[SCENE_KEY]], hit["segment"]) for hit in hits}
            # A record that was made again may have fewer segments than the store still holds.
            shortlist = sorted((p, n) for p, n in found if n < len(scenes[p].segments.descriptors))
            theirs = [scenes[place].segments.descriptors[segment] for place, segment in shortlist]
            order = np.argsort(distance.segment_distances(descriptor, theirs), kind="stable")
            for place, segment in (shortlist[rank] for rank in order[:TOP_SEGMENTS]):
                pairs[place].append((number, segment))
        return pairs

    def _shortlist(self, query: Query, alike: int, by_words: int, keep: Filter) -> Neighbors:
        """Qdrant's candidates, verified, and ranked at the index's own resolution."""
        answers = self._reader.search(SCENES, query.searches(alike, by_words))
        shortlist = self._read((hit for hits in answers for hit in hits), keep)
        neighbors = shortlist.found
        wholes = {neighbor.photo.id for neighbor in neighbors[:WHOLE_FRAME_TESTS]}

        def verify(neighbor: Neighbor) -> None:
            neighbor.overlap = query.verify(neighbor, as_a_whole=neighbor.photo.id in wholes)

        in_parallel(verify, neighbors)
        _rank(
            neighbors,
            query,
            query.descriptor,
            [neighbor.scene.descriptor for neighbor in neighbors],
        )
        return shortlist

    def _read(self, hits: Iterable[Payload], keep: Filter) -> Neighbors:
        neighbors = Neighbors(warnings=self._reader.warnings())

        def read(photo: Photo) -> Neighbor | None:
            try:
                scene = self._reader.scene(photo.id)
            except DamagedIndexError as error:
                neighbors.skip(next(iter(self._reader.files_of(photo.id)), photo), error)
                return None
            return Neighbor(photo, scene) if scene else None

        photos = map(photo_of, {hit[SCENE_KEY]: hit for hit in hits}.values())
        # On a disk, handing each small read to a thread takes longer than the read.
        each = files.concurrently if files.is_remote(self.folder.uri) else map
        neighbors.found = [one for one in each(read, photos) if one and keep(one)]
        return neighbors

    def _available(self, ranked: Neighbors, k: int) -> Neighbors:
        """The best `k` that have a file which is still as it was indexed."""
        kept, waiting, lost = Neighbors(warnings=ranked.warnings), ranked.found, list[Photo]()
        while waiting and (room := k - len(kept.found)):
            batch, waiting = waiting[:room], waiting[room:]
            located = files.concurrently(
                self._reader.locate, (neighbor.photo for neighbor in batch)
            )
            for neighbor, (photo, fault) in zip(batch, located, strict=True):
                if fault:
                    kept.skip(photo, fault)
                    lost.append(photo)
                elif photo.path:
                    kept.found.append(replace(neighbor, photo=photo))
        if lost and not kept.found and lost[0].root and not files.names(lost[0].root):
            raise UnreachableLibraryError(
                "a folder of the library is missing or empty; plug its drive in, "
                "index its new place, or take it out with `scenesr remove`"
            )
        return kept


def _describe_preview(jpeg: bytes, side: int) -> Descriptor:
    return SceneView(decode(jpeg).rgb(), side).describe()


def _rank(
    neighbors: list[Neighbor], query: Query, ours: Descriptor, theirs: Sequence[Descriptor]
) -> None:
    distances = distance.scene_distances(ours, theirs)
    distances["words"] = distance.word_distances(
        query.words, [neighbor.scene.words for neighbor in neighbors]
    )
    for row, neighbor in enumerate(neighbors):
        neighbor.distances = {name: float(column[row]) for name, column in distances.items()}
    neighbors.sort(key=Neighbor.rank)
