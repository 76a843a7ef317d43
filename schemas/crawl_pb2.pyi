from schemas import index_pb2 as _index_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Download(_message.Message):
    __slots__ = ("url", "status", "reason", "path", "credit", "location")
    URL_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    CREDIT_FIELD_NUMBER: _ClassVar[int]
    LOCATION_FIELD_NUMBER: _ClassVar[int]
    url: str
    status: str
    reason: str
    path: str
    credit: _index_pb2.Credit
    location: str
    def __init__(self, url: _Optional[str] = ..., status: _Optional[str] = ..., reason: _Optional[str] = ..., path: _Optional[str] = ..., credit: _Optional[_Union[_index_pb2.Credit, _Mapping]] = ..., location: _Optional[str] = ...) -> None: ...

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
