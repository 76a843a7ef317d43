"""Finding the photos that a query was copied from, or that show its place.

The search widens only as far as it has to: most copies are among the first few hits by words.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from beam_jobs.library.matches import Match, Matches
from beam_jobs.qdrant.store import SCENE_KEY, Payload, Search
from sr_engine.arrays import Bytes, size_of
from sr_engine.compute import in_parallel
from sr_engine.copies.poses import Pose, other_poses
from sr_engine.features.scene import Descriptor, SceneView
from sr_engine.features.words import bag_of_words
from sr_engine.imaging.colour import luma
from sr_engine.matching import distance
from sr_engine.matching.registration import zoom
from sr_engine.matching.verification import Overlap, Probe

WHOLE_FRAME_TESTS = 2
"""How many of the most alike photos are compared as a whole, in case they are too plain for keypoints."""
_FIRST_BY_WORDS, _ALIKE, _BY_WORDS = 4, 10, 40
_POSED_BY_WORDS = 12
_DEEPENING, _MOST_BY_WORDS = 4, 640
_SMALL_SIDE, _CROP_FINENESSES = 100, (0.8, 1.2)
_WHOLE = 0.9  # of the query
_LARGER, _MUCH_LARGER = 1.1, 2  # a copy that is only a little larger may be outdone by a view


class Query:
    """An sRGB image, described as library photos are."""

    def __init__(self, rgb: Bytes, *, fineness: float = 2) -> None:
        self.rgb, self.probe = rgb, Probe(luma(rgb), fineness=fineness)
        self.words = bag_of_words(self.probe.keypoints.descriptors)

    @cached_property
    def descriptor(self) -> Descriptor:
        return SceneView(self.rgb).describe()

    def searches(self, alike: int, by_words: int) -> list[Search]:
        """Features tied to the frame miss partial overlaps, so words have a shortlist of their own."""
        searches = (
            [Search("overall", distance.overall_vector(self.descriptor), alike)] if alike else []
        )
        if by_words and len(self.words.indices):
            searches.append(Search("words", self.words, by_words))
        return searches

    def verify(self, match: Match, *, as_a_whole: bool) -> Overlap | None:
        pixels = cache(lambda: luma(match.scene.preview()))
        copy = self.probe.as_copy(pixels()) if as_a_whole else None
        return copy or self.probe.verify(match.scene.keypoints, pixels)


@dataclass
class PlaceFinder:
    """For one query."""

    search: Callable[[Sequence[Search]], list[list[Payload]]]
    read: Callable[[list[Payload]], Matches]
    _least_area: float = _WHOLE
    _verified: dict[str, Match] = field(default_factory=dict)
    _warnings: dict[str, None] = field(default_factory=dict)

    def find(self, rgb: Bytes) -> Matches:
        """Verified photos, each with its overlap, copies first."""
        query, tried = Query(rgb), set[str]()
        inner = (Pose(rgb, np.eye(3)).trimmed() or query).rgb
        self._least_area = _WHOLE * inner.size / rgb.size  # a border needs no original
        is_crowded = self._look(query, 0, _FIRST_BY_WORDS, tried)
        if is_crowded or not self._has_original(rgb, _MUCH_LARGER):
            is_crowded, depth = self._look(query, _ALIKE, _BY_WORDS, tried), _BY_WORDS
            # Many small copies or frames may be hiding the one sharp photo.
            while is_crowded and (depth := depth * _DEEPENING) <= _MOST_BY_WORDS:
                is_crowded = self._look(query, 0, depth, tried)
        # A small crop shows finer keypoints than its original was indexed with, and those mislead.
        for fineness in _CROP_FINENESSES if max(size_of(rgb)) < _SMALL_SIDE else ():
            if not self._verified:
                self._look(Query(rgb, fineness=fineness), 0, _DEEPENING * _BY_WORDS, set())
        for pose in other_poses(rgb, with_turns=query.probe.is_plain):
            if self._has_original(rgb, _LARGER) or self._has_plain_view():
                break
            self._look(Query(pose.rgb), WHOLE_FRAME_TESTS, _POSED_BY_WORDS, set(), pose)
        found = sorted(self._verified.values(), key=lambda match: not match.same_photo)
        return Matches(found, list(self._warnings))

    def _look(
        self, query: Query, alike: int, by_words: int, tried: set[str], pose: Pose | None = None
    ) -> bool:
        """Verify the hits that are new. Returns whether even the last ones were verified."""
        if not (searches := query.searches(alike, by_words)):
            return False
        answers = self.search(searches)
        wholes = {hit[SCENE_KEY] for hit in answers[0][:WHOLE_FRAME_TESTS]} if alike else set()
        known = {key for key, match in self._verified.items() if match.same_photo}
        known |= tried - wholes
        shortlist = self.read(
            [hit for hits in answers for hit in hits if hit[SCENE_KEY] not in known]
        )
        self._warnings |= dict.fromkeys(shortlist.warnings)
        overlaps = in_parallel(
            lambda match: query.verify(match, as_a_whole=match.photo.id in wholes), shortlist.found
        )
        for match, overlap in zip(shortlist.found, overlaps, strict=True):
            tried.add(match.photo.id)
            if overlap and pose is None:
                self._verified[match.photo.id] = replace(match, overlap=overlap)
            elif overlap and pose and overlap.same_photo:  # a mirrored view would mislead
                unposed = replace(overlap, homography=overlap.homography @ pose.homography)
                self._verified[match.photo.id] = replace(match, overlap=unposed)
        last = answers[-1][-(by_words // 4 + 1) :]
        return len(answers[-1]) == by_words and 2 * sum(
            hit[SCENE_KEY] in self._verified for hit in last
        ) >= len(last)

    def _has_plain_view(self) -> bool:
        overlaps = (match.overlap for match in self._verified.values())
        return any(overlap and overlap.is_plain_view for overlap in overlaps)

    def _has_original(self, rgb: Bytes, least_zoom: float) -> bool:
        return any(
            match.overlap.area > self._least_area
            and zoom(match.overlap.homography, match.scene.size, size_of(rgb)) > least_zoom
            for match in self._verified.values()
            if match.overlap and match.same_photo
        )
