"""Between a photo, the engine's description of it, and its stored record."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from schemas import index_pb2
from sr_engine.arrays import Bytes, Size, to_bytes
from sr_engine.features.keypoints import LENGTH, Keypoints, find_keypoints
from sr_engine.features.scene import Descriptor, SceneView, Segments
from sr_engine.features.words import Words, bag_of_words
from sr_engine.imaging.colour import luma
from sr_engine.imaging.decode import decode
from sr_engine.imaging.encode import encode_jpeg
from sr_engine.imaging.image import Image
from sr_engine.imaging.resample import resize, scaled, with_long_side

PREVIEW_SIDE = 256


@dataclass(frozen=True)
class Scene:
    """A view of a record. Most shortlisted scenes are passed over, so parts unpack on demand."""

    record: index_pb2.SceneRecord

    @classmethod
    def describe(cls, scene_id: str, image: Image) -> Self:
        preview = resize(
            image.rgb(), with_long_side(image.size, min(PREVIEW_SIDE, max(image.size)))
        )
        view, keypoints = SceneView(preview), find_keypoints(luma(preview))
        segments, words = view.segments(), bag_of_words(keypoints.descriptors)
        height, width = scaled(image.size, image.reduction)
        author, rights = image.metadata.author_and_rights()
        return cls(
            index_pb2.SceneRecord(
                id=scene_id,
                scene=_pack(view.describe()),
                segments=map(_pack, segments.descriptors),
                labels=segments.labels.tobytes(),
                labels_width=segments.labels.shape[1],
                preview=encode_jpeg(to_bytes(preview), quality=85),
                width=width,
                frames=image.frames,
                height=height,
                credit=index_pb2.Credit(author=author, license=rights),
                keypoint_frames=keypoints.frames.astype("<f2").tobytes(),
                keypoint_descriptors=keypoints.descriptors.tobytes(),
                word_indices=words.indices.astype("<u2").tobytes(),
                word_weights=words.values.astype("<f2").tobytes(),
            )
        )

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


def _pack(descriptor: Descriptor) -> index_pb2.Descriptor:
    return index_pb2.Descriptor(features={name: v.tobytes() for name, v in descriptor.items()})


def _unpack(stored: index_pb2.Descriptor) -> Descriptor:
    return {name: np.frombuffer(data, np.uint8) for name, data in stored.features.items()}
