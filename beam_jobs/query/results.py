"""From an input file's bytes to a stored result and its record."""

import importlib.metadata
import posixpath
from dataclasses import asdict, dataclass

from beam_jobs.library.search import Library
from beam_jobs.query.enlarge import enlarge
from beam_jobs.query.settings import Settings
from beam_jobs.storage import files
from beam_jobs.storage.photos import content_id
from schemas import query_pb2
from schemas.json import to_json
from sr_engine.imaging.decode import decode
from sr_engine.imaging.encode import encode_png

_STEM_BYTES = 180  # leaves room for the rest within a file name's 255


@dataclass(frozen=True)
class ResultWriter:
    out: str
    library: Library | None = None

    def upscale(self, data: bytes, path: str, settings: Settings) -> tuple[str, query_pb2.Result]:
        """Enlarge the file at a relative `path`, and return where the result went and its record."""
        input_id = content_id(data)
        output = self._output_uri(path, input_id, settings)
        enlarged = enlarge(decode(data), settings, self.library)
        record = query_pb2.Result(
            input=posixpath.basename(path),
            output=posixpath.basename(output),
            input_id=input_id,
            height=enlarged.image.size[0],
            width=enlarged.image.size[1],
            settings=query_pb2.Settings(**asdict(settings)),
            sources=enlarged.notes.sources,
            seconds=enlarged.notes.seconds,
            warnings=enlarged.notes.warnings,
            version=importlib.metadata.version("scenesr"),
        )
        files.write(output, encode_png(enlarged.image))
        # The record comes last, so that whoever sees it can count on the image.
        files.write(record_uri(output), f"{to_json(record, indent=2)}\n".encode())
        return output, record

    def _output_uri(self, path: str, input_id: str, settings: Settings) -> str:
        """The tag covers all that was asked, so different requests never share a name."""
        index = self.library.folder.manifest.name if self.library else ""
        asked = query_pb2.Settings(**asdict(settings)).SerializeToString(deterministic=True)
        tag = content_id(f"{path}\0{input_id}\0{index}\0".encode() + asked)[:10]
        folder, name = posixpath.split(path)
        stem = posixpath.splitext(name)[0].encode()[:_STEM_BYTES].decode(errors="ignore")
        return files.join(
            self.out, folder, f"{stem}-{settings.method}-x{settings.scale:g}-{tag}.png"
        )


def record_uri(output: str) -> str:
    return f"{posixpath.splitext(output)[0]}.json"
