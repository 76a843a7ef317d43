"""Settings to and from their protobuf form."""

from dataclasses import asdict
from typing import Any

from beam_jobs.query.settings import BEST, Settings
from schemas import query_pb2
from sr_engine.errors import UsageError


def settings_message(settings: Settings) -> query_pb2.Settings:
    best: dict[str, Any] = {"scale": None, "best": True} if settings.scale == BEST else {}
    return query_pb2.Settings(**asdict(settings) | best)


def settings_from(message: query_pb2.Settings) -> Settings:
    given = {field.name: value for field, value in message.ListFields()}
    if given.pop("best", False) and given.setdefault("scale", BEST) != BEST:
        raise UsageError("ask for either a scale or the best one")
    return Settings(**given)
