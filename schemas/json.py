"""The one JSON spelling of the messages: field names as written, and no field left out."""

from google.protobuf import json_format
from google.protobuf.message import Message


def to_json(message: Message, *, indent: int | None = None) -> str:
    return json_format.MessageToJson(
        message,
        indent=indent,
        preserving_proto_field_name=True,
        always_print_fields_with_no_presence=True,
        ensure_ascii=False,
    )
