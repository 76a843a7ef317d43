"""The files of an index: a manifest, a record for each scene, and a journal of what was found."""

import posixpath
import re
import time
import uuid
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from google.protobuf import json_format

from beam_jobs.storage import files
from schemas.index_pb2 import Copy, JournalPage, Manifest, SceneRecord, Sighting
from schemas.json import to_json
from sr_engine.errors import ScenesrError, UsageError
from sr_engine.features.scene import descriptor_settings

FORMAT_VERSION = 1


class DamagedIndexError(ScenesrError):
    """One of the index's own files is missing or corrupt."""


@dataclass(frozen=True)
class IndexFolder:
    uri: str
    manifest: Manifest

    @staticmethod
    def exists(location: files.Location) -> bool:
        return files.stat(_manifest_uri(files.absolute(location))) is not None

    @classmethod
    def open(cls, location: files.Location) -> Self:
        uri = files.absolute(location)
        if not cls.exists(uri):
            raise UsageError(
                f"{uri} is not an index; make one with `scenesr index PHOTOS --index DIR`"
            )
        rebuild = "index the photos again into a new folder"
        try:
            text = files.read(_manifest_uri(uri))
            manifest = json_format.Parse(text, Manifest(), ignore_unknown_fields=True)
        except (json_format.ParseError, UnicodeDecodeError):
            raise UsageError(
                f"the manifest of {uri} is damaged; restore it, or {rebuild}"
            ) from None
        if manifest.format_version != FORMAT_VERSION:
            raise UsageError(
                f"{uri} has format version {manifest.format_version}, and this scenesr reads "
                f"{FORMAT_VERSION}; use the scenesr that wrote it, or {rebuild}"
            )
        if dict(manifest.descriptors) != descriptor_settings():
            raise UsageError(
                f"{uri} was described with other vocabularies or settings than this scenesr has; "
                f"use the scenesr that wrote it, or {rebuild}"
            )
        return cls(uri, manifest)

    @classmethod
    def open_or_create(cls, location: files.Location) -> Self:
        uri = files.require_folder(location)
        if files.names(uri) and not cls.exists(uri):
            raise UsageError(f"{uri} holds other files; give the index a folder of its own")
        label = re.sub(r"[^a-z0-9]+", "-", posixpath.basename(uri).lower()).strip("-")[:40]
        name = f"{label or 'index'}-{uuid.uuid4().hex[:8]}"
        if not cls.exists(uri):
            manifest = Manifest(
                format_version=FORMAT_VERSION, name=name, descriptors=descriptor_settings()
            )
            cls(uri, manifest).save_manifest()
        return cls.open(uri)

    def save_manifest(self) -> None:
        files.write(_manifest_uri(self.uri), f"{to_json(self.manifest, indent=2)}\n".encode())

    def note_copy(self, location: str) -> None:
        """Remember a store that holds this index's photos, so that `remove` can reach it."""
        name = f"{uuid.uuid5(uuid.NAMESPACE_URL, location).hex}.json"
        text = to_json(Copy(location=location, filled_from=self.uri))
        files.write(files.join(self.uri, "copies", name), text.encode())

    def copies(self) -> list[Copy]:
        folder = files.join(self.uri, "copies")
        return [
            json_format.Parse(files.read(files.join(folder, n)), Copy())
            for n in files.names(folder)
        ]

    def record_ids(self) -> Iterator[str]:
        return (posixpath.basename(path) for path, _ in files.walk(files.join(self.uri, "scenes")))

    def read_record(self, scene: str) -> SceneRecord:
        return SceneRecord.FromString(self._inflate("scenes", scene[:2], scene))

    def write_record(self, record: SceneRecord) -> None:
        deflate = zlib.compressobj(1, strategy=zlib.Z_RLE)  # only the histograms' zeros compress
        files.write(
            self._record_uri(record.id),
            deflate.compress(record.SerializeToString()) + deflate.flush(),
        )

    def delete_record(self, scene: str) -> None:
        files.delete(self._record_uri(scene))

    def is_removed(self, scene: str) -> bool:
        return files.stat(self._tombstone_uri(scene)) is not None

    def set_removed(self, scene: str, removed: bool) -> None:
        if removed:
            files.write(self._tombstone_uri(scene), b"\n")
        else:
            files.delete(self._tombstone_uri(scene))

    def pages(self) -> list[str]:
        """The journal's pages, oldest first."""
        names = files.names(files.join(self.uri, "journal"))
        return [name for name in names if re.fullmatch(r"\d{20}-[0-9a-f]{12}", name)]

    def read_page(self, name: str) -> JournalPage:
        return JournalPage.FromString(self._inflate("journal", name))

    def write_page(self, time: int, sightings: Sequence[Sighting]) -> None:
        if not sightings:
            return
        page = JournalPage(time=time, sightings=sightings)
        uri = files.join(self.uri, "journal", f"{page.time:020d}-{uuid.uuid4().hex[:12]}")
        files.write(uri, zlib.compress(page.SerializeToString()))

    def next_time(self) -> int:
        """A time for new pages that is later than every page so far, whatever the clocks say."""
        return max([time.time_ns(), *(int(name[:20]) + 2 for name in self.pages()[-1:])])

    def _tombstone_uri(self, scene: str) -> str:
        return files.join(self.uri, "removed", scene)

    def _record_uri(self, scene: str) -> str:
        return files.join(self.uri, "scenes", scene[:2], scene)

    def _inflate(self, *parts: str) -> bytes:
        uri, name = files.join(self.uri, *parts), f"the index's file {'/'.join(parts)}"
        try:
            return zlib.decompress(files.read(uri))
        except zlib.error:
            raise DamagedIndexError(
                f"{name} is damaged; delete it and run `scenesr index`"
            ) from None
        except OSError:
            if files.stat(uri):
                raise
            raise DamagedIndexError(f"{name} is missing; run `scenesr index`") from None


def server_url(text: str) -> str:
    """Check a Qdrant URL before it is stored in a manifest."""
    parts = urlsplit(text)
    if parts.scheme not in {"http", "https"} or not parts.hostname:
        raise UsageError("a Qdrant server is named like http://localhost:6333")
    if parts.username or parts.password or parts.query:
        raise UsageError("keep secrets out of the Qdrant URL; set QDRANT_API_KEY instead")
    return text.rstrip("/")


def _manifest_uri(uri: str) -> str:
    return files.join(uri, "manifest.json")
