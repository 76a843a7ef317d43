"""Between a photo, the engine's description of it, and its stored record."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from schemas import index_pb2
from sr_engine.arrays import Bytes, size_of, to_bytes
from sr_engine.features.scene import Descriptor, SceneView, Segments
from sr_engine.imaging.decode import decode
from sr_engine.imaging.encode import encode_jpeg
from sr_engine.imaging.resample import resize, with_long_side

PREVIEW_SIDE = 256


@dataclass(frozen=True)
class Scene:
    id: str
    descriptor: Descriptor
    segments: Segments
    preview_jpeg: bytes

    @classmethod
    def describe(cls, scene_id: str, rgb: Bytes) -> Self:
        preview = resize(rgb, with_long_side(size_of(rgb), min(PREVIEW_SIDE, max(size_of(rgb)))))
        view = SceneView(preview)
        return cls(
            scene_id, view.describe(), view.segments(), encode_jpeg(to_bytes(preview), quality=85)
        )

    @classmethod
    def from_record(cls, record: index_pb2.SceneRecord) -> Self:
        labels = np.frombuffer(record.labels, np.uint8).reshape(-1, record.labels_width)
        segments = Segments(labels, [_unpack(segment) for segment in record.segments])
        return cls(record.id, _unpack(record.scene), segments, record.preview)

    def to_record(self) -> index_pb2.SceneRecord:
        return index_pb2.SceneRecord(
            id=self.id,
            scene=_pack(self.descriptor),
            segments=map(_pack, self.segments.descriptors),
            labels=self.segments.labels.tobytes(),
            labels_width=self.segments.labels.shape[1],
            preview=self.preview_jpeg,
        )

    def preview(self) -> Bytes:
        return decode(self.preview_jpeg).rgb()


def _pack(descriptor: Descriptor) -> index_pb2.Descriptor:
    return index_pb2.Descriptor(features={name: v.tobytes() for name, v in descriptor.items()})


def _unpack(stored: index_pb2.Descriptor) -> Descriptor:
    return {name: np.frombuffer(data, np.uint8) for name, data in stored.features.items()}
