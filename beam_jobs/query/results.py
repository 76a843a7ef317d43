"""From an input file's bytes to a stored result and its record."""

import importlib.metadata
import posixpath
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from google.protobuf import json_format

from beam_jobs.library.search import Library
from beam_jobs.query.candidates import NamedPhoto
from beam_jobs.query.enlarge import enlarge
from beam_jobs.query.enlargement import Enlargement
from beam_jobs.query.matching import without_places
from beam_jobs.query.messages import settings_message
from beam_jobs.query.model import Model
from beam_jobs.query.settings import Settings
from beam_jobs.storage import files
from beam_jobs.storage.photos import content_id
from schemas.json import to_json
from schemas.query_pb2 import Result
from sr_engine.imaging.decode import decode
from sr_engine.imaging.encode import encode, losses
from sr_engine.limits import MAX_INPUT_PIXELS

_VERSION = importlib.metadata.version("scenesr")


@dataclass(frozen=True)
class ResultWriter:
    library: Library | None = None
    references: Sequence[NamedPhoto] = ()
    model: Model | None = None

    def store(
        self, data: bytes, name: str, settings: Settings, output: str
    ) -> tuple[Result, Enlargement]:
        revision = self._revision()
        enlarged = enlarge(
            decode(data, max_pixels=MAX_INPUT_PIXELS),
            settings,
            self.library,
            references=self.references,
            model=self.model,
        )
        record = Result(
            status="ok",
            input=name,
            output=posixpath.basename(output),
            input_id=content_id(data),
            height=enlarged.image.size[0],
            width=enlarged.image.size[1],
            settings=settings_message(settings),
            sources=enlarged.notes.sources,
            match=enlarged.notes.match and without_places(enlarged.notes.match),
            true_share=enlarged.notes.true_share,
            plausible_share=enlarged.notes.plausible_share,
            model=self.model.name if self.model and settings.detail else "",
            seconds=enlarged.notes.seconds,
            warnings=[*enlarged.notes.warnings, *losses(enlarged.image, settings.format)],
            version=_VERSION,
            index_revision="incomplete" if enlarged.notes.lacks_photos else revision,
        )
        files.write(output, encode(enlarged.image, settings.format))
        write_record(output, record)  # last, so that whoever sees it can count on the image
        return record, enlarged

    def still_current(self, output: str) -> Result | None:
        """The record of a result that making it again would not change."""
        record = read_record(output)
        is_current = record and (record.version, record.index_revision) == (
            _VERSION,
            self._revision(),
        )
        return record if is_current and files.stat(output) else None

    def _revision(self) -> str:
        return self.library.revision() if self.library else ""


def write_record(output: str, record: Result) -> None:
    files.write(_record_uri(output), f"{to_json(record, indent=2)}\n".encode())


def read_record(output: str) -> Result | None:
    """None if it is missing or damaged."""
    uri = _record_uri(output)
    with suppress(json_format.ParseError, UnicodeError):
        return json_format.Parse(files.read(uri), Result(), True) if files.stat(uri) else None
    return None


def _record_uri(output: str) -> str:
    return f"{posixpath.splitext(output)[0]}.json"
