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
from beam_jobs.query.exhibit import make_exhibit, write_exhibit
from beam_jobs.query.matching import without_places
from beam_jobs.query.messages import settings_message
from beam_jobs.query.model import Model
from beam_jobs.query.settings import Settings
from beam_jobs.storage import files
from beam_jobs.storage.photos import content_id
from schemas.json import to_json
from schemas.query_pb2 import Result
from sr_engine.imaging.decode import decode
from sr_engine.imaging.encode import encode, format_for, losses
from sr_engine.imaging.formats import EXTENSIONS
from sr_engine.limits import MAX_INPUT_PIXELS

_VERSION = importlib.metadata.version("scenesr")
_INCOMPLETE = "incomplete"  # no index has this revision, so the result is made again


def make_record(
    enlarged: Enlargement, settings: Settings, model: Model | None, revision: str
) -> Result:
    """A result's record, without the names of its files. `revision` is that of the index used."""
    notes, (height, width) = enlarged.notes, enlarged.image.size
    return Result(
        status="ok",
        height=height,
        width=width,
        settings=settings_message(settings),
        sources=notes.sources,
        match=without_places(notes.match) if notes.match else None,
        true_share=notes.true_share,
        plausible_share=notes.plausible_share,
        model=model.name if model and settings.detail else "",
        seconds=notes.seconds,
        warnings=[*notes.warnings, *losses(enlarged.image, settings.format)],
        version=_VERSION,
        index_revision=_INCOMPLETE if notes.lacks_photos else revision,
    )


@dataclass(frozen=True)
class ResultWriter:
    """Makes and stores results, all with the same library, references and model."""

    library: Library | None = None
    references: Sequence[NamedPhoto] = ()
    model: Model | None = None

    def store(
        self, data: bytes, name: str, settings: Settings, output: str
    ) -> tuple[Result, Enlargement]:
        """Enlarge the file `data`, and write the result, its exhibit and its record.

        Frames may need another format than `output` names; `result_uri` gives the file.
        """
        revision = self._revision()  # first, since the index may change during the work
        image = decode(data, max_pixels=MAX_INPUT_PIXELS)
        enlarged = enlarge(
            image, settings, self.library, references=self.references, model=self.model
        )
        record = make_record(enlarged, settings, self.model, revision)
        record.input, record.input_id = name, content_id(data)
        if (kind := format_for(enlarged.image, settings.format)) != settings.format:
            output = f"{posixpath.splitext(output)[0]}.{EXTENSIONS[kind]}"
        record.output = posixpath.basename(output)
        files.write(output, encode(enlarged.image, kind))
        write_exhibit(output, make_exhibit(image, enlarged.notes))
        write_record(output, record)  # last, so that whoever sees it can count on the others
        return record, enlarged

    def still_current(self, output: str) -> Result | None:
        """The record of a stored result, unless making it again might change it."""
        record = read_record(output)
        if not record or (record.version, record.index_revision) != (_VERSION, self._revision()):
            return None
        return record if files.stat(result_uri(output, record)) else None

    def _revision(self) -> str:
        return self.library.revision() if self.library else ""


def result_uri(output: str, record: Result) -> str:
    """Where the result is that was asked for at `output`. Only its extension may differ."""
    stem, asked = posixpath.splitext(output)
    return stem + (posixpath.splitext(record.output)[1] or asked)


def write_record(output: str, record: Result) -> None:
    write_record_file(_record_uri(output), record)


def read_record(output: str) -> Result | None:
    """The record beside a result, or None if it is missing or damaged."""
    return read_record_file(_record_uri(output))


def write_record_file(uri: str, record: Result) -> None:
    files.write(uri, f"{to_json(record, indent=2)}\n".encode())


def read_record_file(uri: str) -> Result | None:
    with suppress(json_format.ParseError, UnicodeError):
        if files.stat(uri):
            return json_format.Parse(files.read(uri), Result(), ignore_unknown_fields=True)
    return None


def _record_uri(output: str) -> str:
    return f"{posixpath.splitext(output)[0]}.json"
