from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Manifest(_message.Message):
    __slots__ = ("format_version", "name", "descriptors", "qdrant")
    class DescriptorsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTORS_FIELD_NUMBER: _ClassVar[int]
    QDRANT_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    name: str
    descriptors: _containers.ScalarMap[str, str]
    qdrant: str
    def __init__(self, format_version: _Optional[int] = ..., name: _Optional[str] = ..., descriptors: _Optional[_Mapping[str, str]] = ..., qdrant: _Optional[str] = ...) -> None: ...

class Copy(_message.Message):
    __slots__ = ("location", "filled_from")
    LOCATION_FIELD_NUMBER: _ClassVar[int]
    FILLED_FROM_FIELD_NUMBER: _ClassVar[int]
    location: str
    filled_from: str
    def __init__(self, location: _Optional[str] = ..., filled_from: _Optional[str] = ...) -> None: ...

class Credit(_message.Message):
    __slots__ = ("author", "license", "source")
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    LICENSE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    author: str
    license: str
    source: str
    def __init__(self, author: _Optional[str] = ..., license: _Optional[str] = ..., source: _Optional[str] = ...) -> None: ...

class Photo(_message.Message):
    __slots__ = ("id", "root", "path", "credit", "size", "modified", "revision")
    ID_FIELD_NUMBER: _ClassVar[int]
    ROOT_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    CREDIT_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    MODIFIED_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    id: str
    root: str
    path: str
    credit: Credit
    size: int
    modified: float
    revision: int
    def __init__(self, id: _Optional[str] = ..., root: _Optional[str] = ..., path: _Optional[str] = ..., credit: _Optional[_Union[Credit, _Mapping]] = ..., size: _Optional[int] = ..., modified: _Optional[float] = ..., revision: _Optional[int] = ...) -> None: ...

class Descriptor(_message.Message):
    __slots__ = ("features",)
    class FeaturesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    features: _containers.ScalarMap[str, bytes]
    def __init__(self, features: _Optional[_Mapping[str, bytes]] = ...) -> None: ...

class SceneRecord(_message.Message):
    __slots__ = ("id", "scene", "segments", "labels", "labels_width", "preview", "width", "height", "credit", "keypoint_frames", "keypoint_descriptors", "word_indices", "word_weights", "frames", "versions", "origin", "reading", "revision", "warnings")
    class VersionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    SCENE_FIELD_NUMBER: _ClassVar[int]
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    LABELS_WIDTH_FIELD_NUMBER: _ClassVar[int]
    PREVIEW_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    CREDIT_FIELD_NUMBER: _ClassVar[int]
    KEYPOINT_FRAMES_FIELD_NUMBER: _ClassVar[int]
    KEYPOINT_DESCRIPTORS_FIELD_NUMBER: _ClassVar[int]
    WORD_INDICES_FIELD_NUMBER: _ClassVar[int]
    WORD_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    READING_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    id: str
    scene: Descriptor
    segments: _containers.RepeatedCompositeFieldContainer[Descriptor]
    labels: bytes
    labels_width: int
    preview: bytes
    width: int
    height: int
    credit: Credit
    keypoint_frames: bytes
    keypoint_descriptors: bytes
    word_indices: bytes
    word_weights: bytes
    frames: int
    versions: _containers.ScalarMap[str, str]
    origin: Photo
    reading: int
    revision: int
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[str] = ..., scene: _Optional[_Union[Descriptor, _Mapping]] = ..., segments: _Optional[_Iterable[_Union[Descriptor, _Mapping]]] = ..., labels: _Optional[bytes] = ..., labels_width: _Optional[int] = ..., preview: _Optional[bytes] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., credit: _Optional[_Union[Credit, _Mapping]] = ..., keypoint_frames: _Optional[bytes] = ..., keypoint_descriptors: _Optional[bytes] = ..., word_indices: _Optional[bytes] = ..., word_weights: _Optional[bytes] = ..., frames: _Optional[int] = ..., versions: _Optional[_Mapping[str, str]] = ..., origin: _Optional[_Union[Photo, _Mapping]] = ..., reading: _Optional[int] = ..., revision: _Optional[int] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class Sighting(_message.Message):
    __slots__ = ("photo", "status", "reason", "retry", "place", "run", "reading", "earlier")
    class Status(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UNSPECIFIED: _ClassVar[Sighting.Status]
        INDEXED: _ClassVar[Sighting.Status]
        BLURRED: _ClassVar[Sighting.Status]
        UNREADABLE: _ClassVar[Sighting.Status]
        GONE: _ClassVar[Sighting.Status]
        REMOVED: _ClassVar[Sighting.Status]
        RESULT: _ClassVar[Sighting.Status]
        SUPERSEDED: _ClassVar[Sighting.Status]
    UNSPECIFIED: Sighting.Status
    INDEXED: Sighting.Status
    BLURRED: Sighting.Status
    UNREADABLE: Sighting.Status
    GONE: Sighting.Status
    REMOVED: Sighting.Status
    RESULT: Sighting.Status
    SUPERSEDED: Sighting.Status
    PHOTO_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RETRY_FIELD_NUMBER: _ClassVar[int]
    PLACE_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    READING_FIELD_NUMBER: _ClassVar[int]
    EARLIER_FIELD_NUMBER: _ClassVar[int]
    photo: Photo
    status: Sighting.Status
    reason: str
    retry: bool
    place: str
    run: int
    reading: int
    earlier: Sighting.Status
    def __init__(self, photo: _Optional[_Union[Photo, _Mapping]] = ..., status: _Optional[_Union[Sighting.Status, str]] = ..., reason: _Optional[str] = ..., retry: _Optional[bool] = ..., place: _Optional[str] = ..., run: _Optional[int] = ..., reading: _Optional[int] = ..., earlier: _Optional[_Union[Sighting.Status, str]] = ...) -> None: ...

class CatalogPage(_message.Message):
    __slots__ = ("version", "files", "records")
    class RecordsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: RecordNote
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[RecordNote, _Mapping]] = ...) -> None: ...
    VERSION_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    version: int
    files: _containers.RepeatedCompositeFieldContainer[Sighting]
    records: _containers.MessageMap[str, RecordNote]
    def __init__(self, version: _Optional[int] = ..., files: _Optional[_Iterable[_Union[Sighting, _Mapping]]] = ..., records: _Optional[_Mapping[str, RecordNote]] = ...) -> None: ...

class RecordNote(_message.Message):
    __slots__ = ("size", "modified", "features")
    SIZE_FIELD_NUMBER: _ClassVar[int]
    MODIFIED_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    size: int
    modified: float
    features: str
    def __init__(self, size: _Optional[int] = ..., modified: _Optional[float] = ..., features: _Optional[str] = ...) -> None: ...

class Head(_message.Message):
    __slots__ = ("pages",)
    class PagesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: PageSummary
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[PageSummary, _Mapping]] = ...) -> None: ...
    PAGES_FIELD_NUMBER: _ClassVar[int]
    pages: _containers.MessageMap[str, PageSummary]
    def __init__(self, pages: _Optional[_Mapping[str, PageSummary]] = ...) -> None: ...

class PageSummary(_message.Message):
    __slots__ = ("version", "features", "local_root")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    LOCAL_ROOT_FIELD_NUMBER: _ClassVar[int]
    version: int
    features: str
    local_root: str
    def __init__(self, version: _Optional[int] = ..., features: _Optional[str] = ..., local_root: _Optional[str] = ...) -> None: ...

class Ban(_message.Message):
    __slots__ = ("time", "look")
    TIME_FIELD_NUMBER: _ClassVar[int]
    LOOK_FIELD_NUMBER: _ClassVar[int]
    time: int
    look: int
    def __init__(self, time: _Optional[int] = ..., look: _Optional[int] = ...) -> None: ...

class JournalPage(_message.Message):
    __slots__ = ("time", "sightings")
    TIME_FIELD_NUMBER: _ClassVar[int]
    SIGHTINGS_FIELD_NUMBER: _ClassVar[int]
    time: int
    sightings: _containers.RepeatedCompositeFieldContainer[Sighting]
    def __init__(self, time: _Optional[int] = ..., sightings: _Optional[_Iterable[_Union[Sighting, _Mapping]]] = ...) -> None: ...

class IndexSummary(_message.Message):
    __slots__ = ("indexed", "blurred", "duplicate", "unreadable", "unchanged", "moved", "gone", "removed", "result", "mended", "unread")
    INDEXED_FIELD_NUMBER: _ClassVar[int]
    BLURRED_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    UNREADABLE_FIELD_NUMBER: _ClassVar[int]
    UNCHANGED_FIELD_NUMBER: _ClassVar[int]
    MOVED_FIELD_NUMBER: _ClassVar[int]
    GONE_FIELD_NUMBER: _ClassVar[int]
    REMOVED_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    MENDED_FIELD_NUMBER: _ClassVar[int]
    UNREAD_FIELD_NUMBER: _ClassVar[int]
    indexed: int
    blurred: int
    duplicate: int
    unreadable: int
    unchanged: int
    moved: int
    gone: int
    removed: int
    result: int
    mended: int
    unread: int
    def __init__(self, indexed: _Optional[int] = ..., blurred: _Optional[int] = ..., duplicate: _Optional[int] = ..., unreadable: _Optional[int] = ..., unchanged: _Optional[int] = ..., moved: _Optional[int] = ..., gone: _Optional[int] = ..., removed: _Optional[int] = ..., result: _Optional[int] = ..., mended: _Optional[int] = ..., unread: _Optional[int] = ...) -> None: ...

class IndexReport(_message.Message):
    __slots__ = ("summary", "rejected", "head", "warnings", "unread_types", "excluded")
    class UnreadTypesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    REJECTED_FIELD_NUMBER: _ClassVar[int]
    HEAD_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    UNREAD_TYPES_FIELD_NUMBER: _ClassVar[int]
    EXCLUDED_FIELD_NUMBER: _ClassVar[int]
    summary: IndexSummary
    rejected: _containers.RepeatedCompositeFieldContainer[Sighting]
    head: Head
    warnings: _containers.RepeatedScalarFieldContainer[str]
    unread_types: _containers.ScalarMap[str, int]
    excluded: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, summary: _Optional[_Union[IndexSummary, _Mapping]] = ..., rejected: _Optional[_Iterable[_Union[Sighting, _Mapping]]] = ..., head: _Optional[_Union[Head, _Mapping]] = ..., warnings: _Optional[_Iterable[str]] = ..., unread_types: _Optional[_Mapping[str, int]] = ..., excluded: _Optional[_Iterable[str]] = ...) -> None: ...
