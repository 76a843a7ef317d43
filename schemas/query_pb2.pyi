from schemas import index_pb2 as _index_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Settings(_message.Message):
    __slots__ = ("method", "scale", "width", "detail", "paper", "inference", "kernel_regression", "format", "strip", "best")
    METHOD_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    PAPER_FIELD_NUMBER: _ClassVar[int]
    INFERENCE_FIELD_NUMBER: _ClassVar[int]
    KERNEL_REGRESSION_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    STRIP_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    method: str
    scale: float
    width: int
    detail: float
    paper: bool
    inference: str
    kernel_regression: bool
    format: str
    strip: bool
    best: bool
    def __init__(self, method: _Optional[str] = ..., scale: _Optional[float] = ..., width: _Optional[int] = ..., detail: _Optional[float] = ..., paper: _Optional[bool] = ..., inference: _Optional[str] = ..., kernel_regression: _Optional[bool] = ..., format: _Optional[str] = ..., strip: _Optional[bool] = ..., best: _Optional[bool] = ...) -> None: ...

class Query(_message.Message):
    __slots__ = ("image", "uri", "name", "settings", "client", "request")
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    URI_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    CLIENT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    image: bytes
    uri: str
    name: str
    settings: Settings
    client: str
    request: str
    def __init__(self, image: _Optional[bytes] = ..., uri: _Optional[str] = ..., name: _Optional[str] = ..., settings: _Optional[_Union[Settings, _Mapping]] = ..., client: _Optional[str] = ..., request: _Optional[str] = ...) -> None: ...

class Announcement(_message.Message):
    __slots__ = ("id", "client", "request", "status", "output", "record")
    ID_FIELD_NUMBER: _ClassVar[int]
    CLIENT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    RECORD_FIELD_NUMBER: _ClassVar[int]
    id: str
    client: str
    request: str
    status: str
    output: str
    record: Result
    def __init__(self, id: _Optional[str] = ..., client: _Optional[str] = ..., request: _Optional[str] = ..., status: _Optional[str] = ..., output: _Optional[str] = ..., record: _Optional[_Union[Result, _Mapping]] = ...) -> None: ...

class Source(_message.Message):
    __slots__ = ("id", "path", "share", "credit", "same_photo")
    ID_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    CREDIT_FIELD_NUMBER: _ClassVar[int]
    SAME_PHOTO_FIELD_NUMBER: _ClassVar[int]
    id: str
    path: str
    share: float
    credit: _index_pb2.Credit
    same_photo: bool
    def __init__(self, id: _Optional[str] = ..., path: _Optional[str] = ..., share: _Optional[float] = ..., credit: _Optional[_Union[_index_pb2.Credit, _Mapping]] = ..., same_photo: _Optional[bool] = ...) -> None: ...

class Box(_message.Message):
    __slots__ = ("left", "top", "right", "bottom")
    LEFT_FIELD_NUMBER: _ClassVar[int]
    TOP_FIELD_NUMBER: _ClassVar[int]
    RIGHT_FIELD_NUMBER: _ClassVar[int]
    BOTTOM_FIELD_NUMBER: _ClassVar[int]
    left: int
    top: int
    right: int
    bottom: int
    def __init__(self, left: _Optional[int] = ..., top: _Optional[int] = ..., right: _Optional[int] = ..., bottom: _Optional[int] = ...) -> None: ...

class Match(_message.Message):
    __slots__ = ("input", "status", "error", "warnings", "kind", "uri", "id", "path", "width", "height", "credit", "box", "turn", "mirrored", "best_width", "unused", "further", "exhibit")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    URI_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    CREDIT_FIELD_NUMBER: _ClassVar[int]
    BOX_FIELD_NUMBER: _ClassVar[int]
    TURN_FIELD_NUMBER: _ClassVar[int]
    MIRRORED_FIELD_NUMBER: _ClassVar[int]
    BEST_WIDTH_FIELD_NUMBER: _ClassVar[int]
    UNUSED_FIELD_NUMBER: _ClassVar[int]
    FURTHER_FIELD_NUMBER: _ClassVar[int]
    EXHIBIT_FIELD_NUMBER: _ClassVar[int]
    input: str
    status: str
    error: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    kind: str
    uri: str
    id: str
    path: str
    width: int
    height: int
    credit: _index_pb2.Credit
    box: Box
    turn: float
    mirrored: bool
    best_width: int
    unused: str
    further: _containers.RepeatedCompositeFieldContainer[Match]
    exhibit: Exhibit
    def __init__(self, input: _Optional[str] = ..., status: _Optional[str] = ..., error: _Optional[str] = ..., warnings: _Optional[_Iterable[str]] = ..., kind: _Optional[str] = ..., uri: _Optional[str] = ..., id: _Optional[str] = ..., path: _Optional[str] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., credit: _Optional[_Union[_index_pb2.Credit, _Mapping]] = ..., box: _Optional[_Union[Box, _Mapping]] = ..., turn: _Optional[float] = ..., mirrored: _Optional[bool] = ..., best_width: _Optional[int] = ..., unused: _Optional[str] = ..., further: _Optional[_Iterable[_Union[Match, _Mapping]]] = ..., exhibit: _Optional[_Union[Exhibit, _Mapping]] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ("input", "output", "input_id", "width", "height", "settings", "sources", "seconds", "warnings", "version", "status", "error", "index_revision", "true_share", "plausible_share", "model", "match")
    class SecondsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    INPUT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    INPUT_ID_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    INDEX_REVISION_FIELD_NUMBER: _ClassVar[int]
    TRUE_SHARE_FIELD_NUMBER: _ClassVar[int]
    PLAUSIBLE_SHARE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MATCH_FIELD_NUMBER: _ClassVar[int]
    input: str
    output: str
    input_id: str
    width: int
    height: int
    settings: Settings
    sources: _containers.RepeatedCompositeFieldContainer[Source]
    seconds: _containers.ScalarMap[str, float]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    version: str
    status: str
    error: str
    index_revision: str
    true_share: float
    plausible_share: float
    model: str
    match: Match
    def __init__(self, input: _Optional[str] = ..., output: _Optional[str] = ..., input_id: _Optional[str] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., settings: _Optional[_Union[Settings, _Mapping]] = ..., sources: _Optional[_Iterable[_Union[Source, _Mapping]]] = ..., seconds: _Optional[_Mapping[str, float]] = ..., warnings: _Optional[_Iterable[str]] = ..., version: _Optional[str] = ..., status: _Optional[str] = ..., error: _Optional[str] = ..., index_revision: _Optional[str] = ..., true_share: _Optional[float] = ..., plausible_share: _Optional[float] = ..., model: _Optional[str] = ..., match: _Optional[_Union[Match, _Mapping]] = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("input", "output", "status", "error", "warnings", "match")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    MATCH_FIELD_NUMBER: _ClassVar[int]
    input: str
    output: str
    status: str
    error: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    match: Match
    def __init__(self, input: _Optional[str] = ..., output: _Optional[str] = ..., status: _Optional[str] = ..., error: _Optional[str] = ..., warnings: _Optional[_Iterable[str]] = ..., match: _Optional[_Union[Match, _Mapping]] = ...) -> None: ...

class Exhibit(_message.Message):
    __slots__ = ("input", "regions")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    REGIONS_FIELD_NUMBER: _ClassVar[int]
    input: bytes
    regions: _containers.RepeatedCompositeFieldContainer[Region]
    def __init__(self, input: _Optional[bytes] = ..., regions: _Optional[_Iterable[_Union[Region, _Mapping]]] = ...) -> None: ...

class Region(_message.Message):
    __slots__ = ("id", "map", "homography", "segments")
    ID_FIELD_NUMBER: _ClassVar[int]
    MAP_FIELD_NUMBER: _ClassVar[int]
    HOMOGRAPHY_FIELD_NUMBER: _ClassVar[int]
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    id: str
    map: bytes
    homography: _containers.RepeatedScalarFieldContainer[float]
    segments: bytes
    def __init__(self, id: _Optional[str] = ..., map: _Optional[bytes] = ..., homography: _Optional[_Iterable[float]] = ..., segments: _Optional[bytes] = ...) -> None: ...
