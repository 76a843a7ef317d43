"""Finding the photos that a query was copied from, or that show its place.

The search widens only as far as it has to: most copies are among the first few hits by words.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from beam_jobs.library.neighbors import Neighbor, Neighbors
from beam_jobs.qdrant.store import SCENE_KEY, Payload, Search
from sr_engine.arrays import size_of
from sr_engine.compute import in_parallel
from sr_engine.features.colour import may_be_one_frame
from sr_engine.features.scene import Descriptor, SceneView
from sr_engine.features.words import Words, bag_of_words
from sr_engine.imaging.colour import luma
from sr_engine.matching import distance
from sr_engine.matching.poses import Pose
from sr_engine.matching.registration import zoom
from sr_engine.matching.verification import Overlap, Probe, query_sift

WHOLE_FRAME_TESTS = 2
"""How many of the most alike photos are compared as a whole, in case they are too plain for keypoints."""
_FIRST_BY_WORDS, _ALIKE, _BY_WORDS = 4, 10, 40
_POSED_BY_WORDS, _CROP_BY_WORDS = 12, 20
_DEEPENING, _MOST_BY_WORDS = 4, 640
_SMALL_SIDE, _CROP_FINENESSES = 100, (1.2, 0.8)
_WHOLE = 0.9  # of the query
_LARGER, _MUCH_LARGER = 1.1, 2  # a copy that is only a little larger may be outdone by a view


@dataclass(frozen=True)
class Query:
    """An image, described as library photos are."""

    pose: Pose
    spares: Sequence[Probe] = ()
    """The same pose with other keypoints. Their words count too, and each is tried in turn."""
    copies_only: bool = False
    """For a pose that is only a guess, since a mirrored view would mislead."""

    @cached_property
    def words(self) -> Words:
        probes = self.pose.probe, *self.spares
        return bag_of_words(np.concatenate([probe.keypoints.descriptors for probe in probes]))

    @cached_property
    def descriptor(self) -> Descriptor:
        return SceneView(self.pose.rgb).describe()

    def searches(self, alike: int, by_words: int) -> list[Search]:
        """Features tied to the frame miss partial overlaps, so words have a shortlist of their own."""
        searches = (
            [Search("overall", distance.overall_vector(self.descriptor), alike)] if alike else []
        )
        if by_words and len(self.words.indices):
            searches.append(Search("words", self.words, by_words))
        return searches

    def verify(self, neighbor: Neighbor, *, as_a_whole: bool) -> Overlap | None:
        probe, pixels = self.pose.probe, cache(lambda: luma(neighbor.scene.preview()))
        is_alike = as_a_whole and may_be_one_frame(
            self.descriptor["tiny"], neighbor.scene.descriptor["tiny"]
        )
        copy = probe.as_copy(pixels()) if is_alike else None
        found = (
            one.verify(neighbor.scene.keypoints, pixels, copies_only=self.copies_only)
            for one in (probe, *self.spares)
        )
        return copy or next(filter(None, found), None)


@dataclass
class PlaceFinder:
    """For one query."""

    search: Callable[[Sequence[Search]], list[list[Payload]]]
    read: Callable[[list[Payload]], Neighbors]
    query: Pose
    _verified: dict[str, Neighbor] = field(default_factory=dict)
    _warnings: dict[str, None] = field(default_factory=dict)

    def find(self) -> Neighbors:
        """Verified photos, each with its overlap, copies first."""
        self._look_as_it_is()
        if not self._verified and max(size_of(self.query.rgb)) < _SMALL_SIDE:
            self._look_as_a_small_crop()
        self._look_for_copies(self.query.straightened(), _POSED_BY_WORDS)
        if self.query.probe.is_plain:
            self._look_for_copies(self.query.turns(), by_words=0)  # a turn changes no word
        found = sorted(self._verified.values(), key=lambda neighbor: not neighbor.same_photo)
        return Neighbors(found, list(self._warnings))

    def _look_as_it_is(self) -> None:
        query, tried = Query(self.query), set[str]()
        is_crowded = self._look(query, 0, _FIRST_BY_WORDS, tried)
        if is_crowded or not self._has_original(_MUCH_LARGER):
            is_crowded, depth = self._look(query, _ALIKE, _BY_WORDS, tried), _BY_WORDS
            # Many small copies or frames may be hiding the one sharp photo.
            while is_crowded and (depth := depth * _DEEPENING) <= _MOST_BY_WORDS:
                is_crowded = self._look(query, 0, depth, tried)

    def _look_as_a_small_crop(self) -> None:
        """It shows finer keypoints than its original was indexed with, and those mislead."""
        rgb = self.query.rgb
        first, *others = (Pose(rgb, sift=query_sift(luma(rgb), n)) for n in _CROP_FINENESSES)
        self._look(Query(first, [pose.probe for pose in others]), 0, _CROP_BY_WORDS, set())

    def _look_for_copies(self, poses: Iterator[Pose], by_words: int) -> None:
        while not (self._has_original(_LARGER) or self._has_plain_view()):
            if (pose := next(poses, None)) is None:
                return
            # With enough keypoints, words find a copy, and describing the pose would be wasted.
            alike = WHOLE_FRAME_TESTS if pose.probe.is_plain or not by_words else 0
            self._look(Query(pose, copies_only=True), alike, by_words, set())

    def _look(self, query: Query, alike: int, by_words: int, tried: set[str]) -> bool:
        """Verify the hits that are new. Returns whether even the last ones were verified."""
        if not (searches := query.searches(alike, by_words)):
            return False
        answers = self.search(searches)
        wholes = {hit[SCENE_KEY] for hit in answers[0][:WHOLE_FRAME_TESTS]} if alike else set()
        known = {key for key, neighbor in self._verified.items() if neighbor.same_photo}
        known |= tried - wholes
        shortlist = self.read(
            [hit for hits in answers for hit in hits if hit[SCENE_KEY] not in known]
        )
        self._warnings |= dict.fromkeys(shortlist.warnings)
        overlaps = in_parallel(
            lambda neighbor: query.verify(neighbor, as_a_whole=neighbor.photo.id in wholes),
            shortlist.found,
        )
        for neighbor, overlap in zip(shortlist.found, overlaps, strict=True):
            tried.add(neighbor.photo.id)
            if overlap:
                self._verified[neighbor.photo.id] = replace(
                    neighbor, overlap=query.pose.unposed(overlap)
                )
        last = answers[-1][-(by_words // 4 + 1) :]
        verified = sum(hit[SCENE_KEY] in self._verified for hit in last)
        return len(answers[-1]) == by_words and 2 * verified >= len(last)

    def _has_plain_view(self) -> bool:
        overlaps = (neighbor.overlap for neighbor in self._verified.values())
        return any(overlap and overlap.is_plain_view for overlap in overlaps)

    def _has_original(self, least_zoom: float) -> bool:
        rgb, inner = self.query.rgb, (self.query.trimmed or self.query).rgb
        least_area = _WHOLE * inner.size / rgb.size  # a border needs no original
        return any(
            neighbor.overlap.area > least_area
            and zoom(neighbor.overlap.homography, neighbor.scene.size, size_of(rgb)) > least_zoom
            for neighbor in self._verified.values()
            if neighbor.overlap and neighbor.same_photo
        )
