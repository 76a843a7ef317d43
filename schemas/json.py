"""The one JSON spelling of the messages: field names as written, and no field left out."""

import copy

from google.protobuf import json_format
from google.protobuf.message import Message


def to_json(message: Message, *, indent: int | None = None, without: str = "") -> str:
    if without:
        message = copy.deepcopy(message)
        message.ClearField(without)
    return json_format.MessageToJson(
        message,
        indent=indent,
        preserving_proto_field_name=True,
        always_print_fields_with_no_presence=True,
        ensure_ascii=False,
    )
