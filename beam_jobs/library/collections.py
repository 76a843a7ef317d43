"""The Qdrant collections, and keeping a store level with the journal."""

import logging
from collections.abc import Sequence

from beam_jobs.library.catalog import Catalog
from beam_jobs.library.folder import DamagedIndexError
from beam_jobs.library.records import Scene
from beam_jobs.qdrant.store import SCENE_KEY, Collection, Payload, Point, Store, Vector
from schemas.index_pb2 import Credit, Photo
from sr_engine.features.scene import SCENE_FEATURES, SEGMENT_FEATURES
from sr_engine.matching.distance import OVERALL_LENGTH, overall_vector

SCENES = Collection(
    "scenes",
    {name: f.length for name, f in SCENE_FEATURES.items()} | {"overall": OVERALL_LENGTH},
    graphs=["overall"],
    sparse=["words"],
)
SEGMENTS = Collection("segments", {name: f.length for name, f in SEGMENT_FEATURES.items()})
COLLECTIONS = (SCENES, SEGMENTS)
_PAGES_A_FLUSH = 16
_PHOTO_FIELDS = ("root", "path", "size", "modified")
_CREDIT_FIELDS = ("author", "license", "source")

logger = logging.getLogger(__name__)


def load_pages(store: Store, catalog: Catalog) -> None:
    """Apply the pages that the store lacks. It reads records, never photos, and can be repeated."""
    loaded = store.loaded_pages()
    pending = [name for name in catalog.catch_up() if name not in loaded]
    for start in range(0, len(pending), _PAGES_A_FLUSH):
        names = pending[start : start + _PAGES_A_FLUSH]
        for page in map(catalog.folder.read_page, names):
            touched = {scene for s in page.sightings for scene in (s.photo.id, s.replaces) if scene}
            _load_scenes(store, catalog, sorted(touched))
        store.mark_loaded(names)


def photo_of(payload: Payload) -> Photo:
    credit = Credit(**{name: payload[name] for name in _CREDIT_FIELDS})
    return Photo(
        id=payload[SCENE_KEY], credit=credit, **{name: payload[name] for name in _PHOTO_FIELDS}
    )


def scene_point(scene: Scene, photo: Photo) -> Point:
    payload = {name: getattr(photo, name) for name in _PHOTO_FIELDS}
    payload |= {name: getattr(photo.credit, name) for name in _CREDIT_FIELDS}
    vectors: dict[str, Vector] = {
        **scene.descriptor,
        "overall": overall_vector(scene.descriptor),
        "words": scene.words,
    }
    return Point(scene.id, vectors, {SCENE_KEY: scene.id, **payload})


def segment_points(scene: Scene) -> list[Point]:
    return [
        Point(f"{scene.id[:30]}{number:02x}", descriptor, {SCENE_KEY: scene.id, "segment": number})
        for number, descriptor in enumerate(scene.segments.descriptors)
    ]


def _load_scenes(store: Store, catalog: Catalog, scene_ids: Sequence[str]) -> None:
    """Make the store hold exactly those of these scenes that are in the library now."""
    scenes, segments, absent = [], [], []
    for scene_id in scene_ids:
        if (photo := catalog.photo(scene_id)) is None:
            absent.append(scene_id)
            continue
        try:
            scene = Scene(catalog.folder.read_record(scene_id))
        except DamagedIndexError as error:
            logger.warning("Left out %s: %s", photo.path, error)
            continue
        scenes.append(scene_point(scene, photo))
        segments += segment_points(scene)
    # Segments go in first and come out last, so that a scene that can be found has them.
    if scenes:
        store.upsert(SEGMENTS, segments)
        store.upsert(SCENES, scenes)
    if absent:
        store.delete_scenes(SCENES, absent)
        store.delete_scenes(SEGMENTS, absent)
