"""Reading a query from a message: the protobuf, its JSON form, or plain image bytes.

An announcement is always JSON.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from google.protobuf import json_format, message

from schemas.query_pb2 import Announcement, Query
from sr_engine.errors import ScenesrError

MAX_INPUT_MEGABYTES = 200
MAX_INPUT_BYTES = MAX_INPUT_MEGABYTES * 10**6
_LONGEST_CLIENT, _LONGEST_REQUEST, _LONGEST_QUOTE = 64, 256, 300  # characters
_CLIENT = re.compile(rf"[\w-]{{0,{_LONGEST_CLIENT}}}", re.ASCII)  # it names a folder and a filter
_QUERY_STARTS = b"\x0a\x12\x1a\x22\x2a\x32"  # the tags of its fields; no image file starts so
# In UTF-8, or in the UTF-16 that Windows PowerShell writes, each with its byte-order mark.
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*\{|(\xff\xfe|\xfe\xff)[\s\0]*\{")
_QUERY_ATTRIBUTES = ("name", "uri", "client", "request")
_SETTINGS_ATTRIBUTES = ("method", "scale", "width", "detail", "inference", "format")


class BadQueryError(ScenesrError):
    """The query can never work."""


def parse_query(data: bytes, attributes: Mapping[str, str]) -> Query:
    """Attributes fill in what the body leaves out. Any others are some relay's, and are ignored."""
    fields: dict[str, object] = {
        k: _text(attributes[k]) for k in _QUERY_ATTRIBUTES if k in attributes
    }
    fields["settings"] = {k: attributes[k].strip() for k in _SETTINGS_ATTRIBUTES if k in attributes}
    try:
        query = _from_fields(fields)
        query.MergeFrom(_parse_body(data))
    except (json_format.ParseError, ValueError, RecursionError) as error:
        reason = str(error).partition("\n")[0][:_LONGEST_QUOTE]
        raise BadQueryError(f"not a valid query: {reason}") from None
    if not _CLIENT.fullmatch(query.client) or len(query.request) > _LONGEST_REQUEST:
        raise BadQueryError(
            f"client takes up to {_LONGEST_CLIENT} letters, digits, - and _, "
            f"and request {_LONGEST_REQUEST} characters"
        )
    return query


def sender_of(data: bytes, attributes: Mapping[str, str]) -> Query:
    """What can be saved of an invalid query, so that a publisher who waits hears that it failed."""
    stated = dict(attributes)
    with suppress(ValueError, TypeError, RecursionError):
        stated |= json.loads(data)
    with suppress(BadQueryError):
        return parse_query(
            b"", {k: v for k in _QUERY_ATTRIBUTES if isinstance(v := stated.get(k), str)}
        )
    return Query()


def parse_announcement(data: bytes) -> Announcement:
    """The job may be of a newer release than its publisher, and add fields."""
    return json_format.Parse(data, Announcement(), ignore_unknown_fields=True)


def _parse_body(data: bytes) -> Query:
    with suppress(message.DecodeError):
        query = Query.FromString(data)
        if data[:1] in _QUERY_STARTS and (query.image or query.uri):
            return query
    if _JSON_START.match(data):
        return _from_fields(json.loads(data))
    return Query(image=data)


def _from_fields(fields: dict[str, object]) -> Query:
    """As on the command line, a scale may be "best", which the protobuf holds as a flag."""
    settings = fields.get("settings")
    if isinstance(settings, dict) and settings.get("scale") == "best":
        fields = fields | {"settings": settings | {"scale": None, "best": True}}
    return json_format.Parse(json.dumps(fields), Query())


def _text(value: str) -> str:
    return value.encode(errors="replace").decode()
