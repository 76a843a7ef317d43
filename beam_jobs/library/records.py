"""Reading a scene's stored record as the engine's arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from schemas import index_pb2
from sr_engine.arrays import Bytes, Size
from sr_engine.features.keypoints import LENGTH, Keypoints
from sr_engine.features.scene import Descriptor, Segments
from sr_engine.features.words import Words
from sr_engine.imaging.decode import decode

PREVIEW_SIDE = 256


@dataclass(frozen=True)
class Scene:
    """A view of a record. Most shortlisted scenes are passed over, so parts unpack on demand."""

    record: index_pb2.SceneRecord

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def size(self) -> Size:
        return self.record.height, self.record.width

    @cached_property
    def descriptor(self) -> Descriptor:
        return _unpack(self.record.scene)

    @cached_property
    def segments(self) -> Segments:
        labels = np.frombuffer(self.record.labels, np.uint8).reshape(-1, self.record.labels_width)
        return Segments(labels, [_unpack(segment) for segment in self.record.segments])

    @cached_property
    def keypoints(self) -> Keypoints:
        frames = np.frombuffer(self.record.keypoint_frames, "<f2").astype(np.float32)
        descriptors = np.frombuffer(self.record.keypoint_descriptors, np.uint8)
        return Keypoints(frames.reshape(-1, 4), descriptors.reshape(-1, LENGTH))

    @cached_property
    def words(self) -> Words:
        indices = np.frombuffer(self.record.word_indices, "<u2").astype(np.int32)
        return Words(indices, np.frombuffer(self.record.word_weights, "<f2").astype(np.float32))

    def preview(self) -> Bytes:
        return decode(self.record.preview).rgb()


def _unpack(stored: index_pb2.Descriptor) -> Descriptor:
    return {name: np.frombuffer(data, np.uint8) for name, data in stored.features.items()}
