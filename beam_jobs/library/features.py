"""What a record holds, feature by feature, and making what it lacks.

To add a feature, give it fields in `SceneRecord` and a line in `features`. To change one, raise
its revision there. Indexes then fill it in from their previews. When files come to be read
differently, raise `READING`.
"""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from beam_jobs.library.records import PREVIEW_SIDE, Scene
from schemas import index_pb2
from schemas.index_pb2 import SceneRecord
from sr_engine import assets
from sr_engine.arrays import Bytes, Floats, to_bytes
from sr_engine.features import keypoints, segmentation
from sr_engine.features.scene import (
    INDEX_SIDE,
    SCENE_FEATURES,
    SEGMENT_FEATURES,
    Descriptor,
    SceneView,
)
from sr_engine.features.words import bag_of_words
from sr_engine.imaging.colour import luma
from sr_engine.imaging.decode import decode
from sr_engine.imaging.encode import encode_jpeg
from sr_engine.imaging.image import Image
from sr_engine.imaging.resample import resize, with_long_side

PREVIEW = "preview"
"""The one feature that takes the photo itself. It includes the photo's size and credit."""
READING = 1
"""The revision of decoding and crediting. `index` checks the files that an older one read."""
_PREVIEW_QUALITY = 85
_SAME_PREVIEW = 1.0  # the mean difference in levels that another build of libjpeg may cause
_DENSE_ASSETS = {
    "textons": ["textons.npz"],
    "layout": ["layout.onnx"],
    "surface_colour": ["layout.onnx"],
    "surface_textons": ["layout.onnx", "textons.npz"],
}
_DENSE_REVISIONS: dict[str, int] = {}
"""For the dense features that are past their first."""


@dataclass(frozen=True)
class Preview:
    """(H, W, 3) sRGB levels, and the work on them that several features share."""

    rgb: Floats | Bytes

    @cached_property
    def view(self) -> SceneView:
        return SceneView(self.rgb)

    @cached_property
    def descriptor(self) -> Descriptor:
        return self.view.describe()


@dataclass(frozen=True)
class Feature:
    version: str
    fill: Callable[[SceneRecord, Preview], None]


def version_of(revision: int, *settings: object) -> str:
    """A short hash of the code's revision, and of the settings and assets that it depends on."""
    return hashlib.sha256(repr((revision, *settings)).encode()).hexdigest()[:8]


@cache
def features() -> dict[str, Feature]:
    """Those that a preview suffices for. Each may use the ones before it."""
    dense = {
        name: Feature(
            version_of(
                _DENSE_REVISIONS.get(name, 1),
                INDEX_SIDE,
                feature.length,
                *map(assets.digest, _DENSE_ASSETS.get(name, [])),
            ),
            partial(_fill_dense, name),
        )
        for name, feature in SCENE_FEATURES.items()
    }
    segments = version_of(
        1,
        INDEX_SIDE,
        segmentation.MAX_SEGMENTS,
        segmentation.SMALLEST_SHARE,
        {name: feature.length for name, feature in SEGMENT_FEATURES.items()},
        assets.digest("textons.npz"),
    )
    points = version_of(
        1,
        keypoints.LIBRARY_SIDE,
        keypoints.LIBRARY_COUNT,
        keypoints.LENGTH,
        keypoints.UNIT,
        assets.digest("keypoints.npz"),
    )
    return dense | {
        "segments": Feature(segments, _fill_segments),
        "keypoints": Feature(points, _fill_keypoints),
        "words": Feature(version_of(1, points, assets.digest("words.npz")), _fill_words),
    }


def versions() -> dict[str, str]:
    preview = version_of(1, PREVIEW_SIDE, _PREVIEW_QUALITY)
    return {PREVIEW: preview} | {name: feature.version for name, feature in features().items()}


def stamp() -> str:
    """One hash of all that a store's vectors depend on."""
    return version_of(1, sorted(versions().items()), _overall_assets())


def describe(scene: str, image: Image) -> SceneRecord:
    """A whole record, for the photo with this id."""
    pixels = _preview_of(image)
    height, width = image.full_size
    record = SceneRecord(
        id=scene,
        preview=_compressed(pixels),
        width=width,
        height=height,
        versions={PREVIEW: versions()[PREVIEW]},
        reading=READING,
    )
    note_facts(record, image)
    _fill(record, features(), Preview(pixels))
    return record


def note_facts(record: SceneRecord, image: Image) -> bool:
    """Give a record what the file says beside its pixels. Says if that changed anything."""
    author, rights = image.metadata.author_and_rights()
    credit, warnings = index_pb2.Credit(author=author, license=rights), list(image.warnings)
    is_same = (record.credit, record.frames, *record.warnings) == (credit, image.frames, *warnings)
    record.credit.CopyFrom(credit)
    record.frames, record.warnings[:] = image.frames, warnings
    return not is_same


def shows(record: SceneRecord, image: Image) -> bool:
    """Whether a record was made from these pixels. This is far quicker than describing them."""
    stored, fresh = Scene(record).preview(), decode(_compressed(_preview_of(image))).rgb()
    if stored.shape != fresh.shape or Scene(record).size != image.full_size:
        return False
    return bool(np.abs(stored.astype(np.int16) - fresh).mean() < _SAME_PREVIEW)


def fill_in(record: SceneRecord) -> bool:
    """Make the features that are missing or outdated from the stored preview. Says if there were any."""
    outdated = {
        name: feature
        for name, feature in features().items()
        if record.versions.get(name) != feature.version
    }
    if outdated:
        _fill(record, outdated, Preview(Scene(record).preview()))
    return bool(outdated)


def needs_photo(record: SceneRecord) -> bool:
    return record.versions.get(PREVIEW) != versions()[PREVIEW]


def _preview_of(image: Image) -> Floats:
    return resize(image.rgb(), with_long_side(image.size, min(PREVIEW_SIDE, max(image.size))))


def _compressed(preview: Floats) -> bytes:
    return encode_jpeg(to_bytes(preview), quality=_PREVIEW_QUALITY)


@cache
def _overall_assets() -> list[str]:
    """`overall` is derived as a store is loaded, so no record holds it."""
    return [assets.digest("spreads.npz"), assets.digest("overall.npz")]


def _fill(record: SceneRecord, wanted: Mapping[str, Feature], preview: Preview) -> None:
    for name, feature in wanted.items():
        feature.fill(record, preview)
        record.versions[name] = feature.version


def _fill_dense(name: str, record: SceneRecord, preview: Preview) -> None:
    record.scene.features[name] = preview.descriptor[name].tobytes()


def _fill_segments(record: SceneRecord, preview: Preview) -> None:
    segments = preview.view.segments()
    del record.segments[:]
    for descriptor in segments.descriptors:
        record.segments.add(features={name: v.tobytes() for name, v in descriptor.items()})
    record.labels, record.labels_width = segments.labels.tobytes(), segments.labels.shape[1]


def _fill_keypoints(record: SceneRecord, preview: Preview) -> None:
    found = keypoints.find_keypoints(luma(preview.rgb))
    record.keypoint_frames = found.frames.astype("<f2").tobytes()
    record.keypoint_descriptors = found.descriptors.tobytes()


def _fill_words(record: SceneRecord, preview: Preview) -> None:
    words = bag_of_words(Scene(record).keypoints.descriptors)
    record.word_indices = words.indices.astype("<u2").tobytes()
    record.word_weights = words.values.astype("<f2").tobytes()
