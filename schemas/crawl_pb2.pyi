from schemas import index_pb2 as _index_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Download(_message.Message):
    __slots__ = ("url", "status", "reason", "path", "credit", "location", "visit")
    URL_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    CREDIT_FIELD_NUMBER: _ClassVar[int]
    LOCATION_FIELD_NUMBER: _ClassVar[int]
    VISIT_FIELD_NUMBER: _ClassVar[int]
    url: str
    status: str
    reason: str
    path: str
    credit: _index_pb2.Credit
    location: str
    visit: Visit
    def __init__(self, url: _Optional[str] = ..., status: _Optional[str] = ..., reason: _Optional[str] = ..., path: _Optional[str] = ..., credit: _Optional[_Union[_index_pb2.Credit, _Mapping]] = ..., location: _Optional[str] = ..., visit: _Optional[_Union[Visit, _Mapping]] = ...) -> None: ...

class Visit(_message.Message):
    __slots__ = ("smaller_sizes", "sizes_tried", "cookies")
    class Cookie(_message.Message):
        __slots__ = ("set_by", "header")
        SET_BY_FIELD_NUMBER: _ClassVar[int]
        HEADER_FIELD_NUMBER: _ClassVar[int]
        set_by: str
        header: str
        def __init__(self, set_by: _Optional[str] = ..., header: _Optional[str] = ...) -> None: ...
    SMALLER_SIZES_FIELD_NUMBER: _ClassVar[int]
    SIZES_TRIED_FIELD_NUMBER: _ClassVar[int]
    COOKIES_FIELD_NUMBER: _ClassVar[int]
    smaller_sizes: _containers.RepeatedScalarFieldContainer[str]
    sizes_tried: int
    cookies: _containers.RepeatedCompositeFieldContainer[Visit.Cookie]
    def __init__(self, smaller_sizes: _Optional[_Iterable[str]] = ..., sizes_tried: _Optional[int] = ..., cookies: _Optional[_Iterable[_Union[Visit.Cookie, _Mapping]]] = ...) -> None: ...

class CrawlSummary(_message.Message):
    __slots__ = ("counts", "earlier")
    class CountsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    EARLIER_FIELD_NUMBER: _ClassVar[int]
    counts: _containers.ScalarMap[str, int]
    earlier: int
    def __init__(self, counts: _Optional[_Mapping[str, int]] = ..., earlier: _Optional[int] = ...) -> None: ...
