"""From an input file's bytes to a stored result and its record."""

import importlib.metadata
import posixpath
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from beam_jobs.library.search import Library
from beam_jobs.query.enlarge import enlarge
from beam_jobs.query.enlargement import Enlargement
from beam_jobs.query.restore import NamedPhoto
from beam_jobs.query.settings import METHODS, Settings
from beam_jobs.storage import files
from beam_jobs.storage.photos import content_id
from schemas import query_pb2
from schemas.json import to_json
from sr_engine.imaging.decode import decode
from sr_engine.imaging.encode import encode_png
from sr_engine.limits import MAX_INPUT_PIXELS

_VERSION = importlib.metadata.version("scenesr")
_STEM_BYTES = 180  # leaves room for the rest within a file name's 255


@dataclass(frozen=True)
class Stored:
    output: str
    record: query_pb2.Result
    enlargement: Enlargement


@dataclass(frozen=True)
class ResultWriter:
    out: str
    library: Library | None = None
    references: Sequence[NamedPhoto] = ()

    def upscale(self, data: bytes, path: str, settings: Settings) -> Stored:
        """Enlarge the file at a relative `path`, and store the result and its record."""
        output = self._output_uri(path, content_id(data), settings)
        return self.store(data, posixpath.basename(path), settings, output)

    def store(self, data: bytes, name: str, settings: Settings, output: str) -> Stored:
        enlarged = enlarge(
            decode(data, max_pixels=MAX_INPUT_PIXELS),
            settings,
            self.library,
            references=self.references,
        )
        record = query_pb2.Result(
            status="ok",
            input=name,
            output=posixpath.basename(output),
            input_id=content_id(data),
            height=enlarged.image.size[0],
            width=enlarged.image.size[1],
            settings=query_pb2.Settings(**asdict(settings)),
            sources=enlarged.notes.sources,
            seconds=enlarged.notes.seconds,
            warnings=enlarged.notes.warnings,
            version=_VERSION,
        )
        files.write(output, encode_png(enlarged.image))
        write_record(output, record)  # last, so that whoever sees it can count on the image
        return Stored(output, record, enlarged)

    def _output_uri(self, path: str, input_id: str, settings: Settings) -> str:
        """The tag covers all that was asked, so different requests never share a name."""
        index = self.library.folder.manifest.name if self.library else ""
        asked = [path, input_id, index, *(named.photo.id for named in self.references)]
        how = query_pb2.Settings(**asdict(settings)).SerializeToString(deterministic=True)
        tag = content_id("\0".join(asked).encode() + how)[:10]
        folder, name = posixpath.split(path)
        stem = posixpath.splitext(name)[0].encode()[:_STEM_BYTES].decode(errors="ignore")
        return files.join(self.out, folder, f"{stem}-{settings.label()}-{tag}.png")


def write_record(output: str, record: query_pb2.Result) -> None:
    files.write(record_uri(output), f"{to_json(record, indent=2)}\n".encode())


def record_uri(output: str) -> str:
    return f"{posixpath.splitext(output)[0]}.json"


def looks_like_result(uri: str) -> bool:
    return re.search(rf"-({'|'.join(METHODS)})-[xw][\d.]+-[0-9a-f]{{10}}\.\w+$", uri) is not None


def without_paths(error: Exception) -> str:
    """A fault's message, fit for reports and records, which get passed on."""
    if isinstance(error, OSError):
        return f"storage failed: {error.strerror or type(error).__name__}"
    return str(error)
