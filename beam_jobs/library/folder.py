"""An index's folder: its manifest, its records, and the list of stores that were filled from it."""

import posixpath
import re
import uuid
import zlib
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

import imagecodecs
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message

from beam_jobs.library import format1
from beam_jobs.library.entries import is_page_name, page_name
from beam_jobs.storage import files
from beam_jobs.storage.backend import Stat
from schemas.index_pb2 import Copy, Manifest, SceneRecord
from schemas.json import to_json
from sr_engine.errors import ScenesrError, UsageError

FORMAT_VERSION = 2
_LONGEST_LABEL = 40
_SHORTEST_STREAM = 8  # bytes of zlib
_ID = re.compile(r"[0-9a-f]{32}")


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
        return cls(uri, _parse_manifest(uri, files.read_versioned(_manifest_uri(uri)).data))

    @classmethod
    def open_or_create(cls, location: files.Location) -> Self:
        uri = files.require_folder(location)
        if not cls.exists(uri) and not _holds_an_index(uri):
            if files.names(uri) and not cls.exists(uri):
                raise UsageError(f"{uri} holds other files; give the index a folder of its own")
            label = re.sub(r"[^a-z0-9]+", "-", posixpath.basename(uri).lower()).strip("-")
            name = f"{label[:_LONGEST_LABEL] or 'index'}-{uuid.uuid4().hex[:8]}"
            _save_manifest(uri, Manifest(format_version=FORMAT_VERSION, name=name), None)
        return cls.open(uri)

    def with_manifest(self, change: Manifest) -> Self:
        """Store the fields that `change` sets, and keep the others as they are now."""
        while True:
            text, tag = files.read_versioned(_manifest_uri(self.uri))
            manifest = _parse_manifest(self.uri, text)
            manifest.MergeFrom(change)
            if _save_manifest(self.uri, manifest, tag):
                return type(self)(self.uri, manifest)

    def needs_migration(self) -> bool:
        """Whether the journal is still the truth. A manifest written anew may state format 2."""
        if self.manifest.format_version < FORMAT_VERSION:
            return True
        has_head = files.read_versioned(self.at("head")).data is not None
        return not has_head and bool(format1.journal_names(self.uri))

    def at(self, *parts: str) -> str:
        return files.join(self.uri, *parts)

    def clear_drafts(self) -> None:
        """Delete what killed commands left half-written, but for records, which go by page."""
        for part in ("", "catalog", "copies", "removed"):
            files.clear_drafts(self.at(part))

    def note_copy(self, location: str) -> None:
        """Remember a store that holds this index's photos, so that `remove` can reach it."""
        copy = Copy(location=location, filled_from=self.uri)
        files.write(self.at("copies", _copy_name(location)), to_json(copy).encode())

    def copies(self) -> tuple[list[Copy], list[str]]:
        """The stores that were filled from this index, and the notes of others that are damaged."""
        copies, damaged = [], []
        for name in files.names(self.at("copies")):
            try:
                copies.append(json_format.Parse(files.read(self.at("copies", name)), Copy(), True))
            except json_format.ParseError, UnicodeDecodeError:
                if name != _copy_name(self.manifest.qdrant):  # the manifest names that one too
                    damaged.append(f"copies/{name}")
        return copies, damaged

    def record_pages(self) -> list[str]:
        """The pages of the catalog that may have records."""
        folders = (name.removesuffix("/") for name, _ in files.children(self.at("scenes")))
        return sorted(filter(is_page_name, folders))

    def record_stats(self, page: str) -> dict[str, Stat]:
        found = files.stats(self.at("scenes", page))
        return {name: stat for name, stat in found.items() if is_id(name)}

    def record_uri(self, scene: str) -> str:
        return self.at("scenes", page_name(scene), scene)

    def read_record(self, scene: str) -> SceneRecord:
        try:
            record = inflate(SceneRecord, files.read(self.record_uri(scene)))
        except FileNotFoundError:
            raise DamagedIndexError("its record is missing") from None
        if record is None or record.id != scene:
            raise DamagedIndexError("its record is damaged")
        if not record.versions:
            record.versions.update(format1.record_versions(self.manifest))
        return record

    def write_record(self, record: SceneRecord) -> None:
        deflate = zlib.compressobj(1, strategy=zlib.Z_RLE)  # only the histograms' zeros compress
        data = deflate.compress(record.SerializeToString()) + deflate.flush()
        files.write(self.record_uri(record.id), data)

    def delete_record(self, scene: str) -> None:
        files.delete(self.record_uri(scene))


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def inflate[Stored: Message](kind: type[Stored], data: bytes | None) -> Stored | None:
    """A stored message, or `None` if it is missing or fails zlib's checksum."""
    if data is None or len(data) < _SHORTEST_STREAM:  # the decoder would run out of memory
        return None
    try:
        # A search inflates dozens of records, which zlib-ng does a third faster.
        return kind.FromString(bytes(imagecodecs.zlibng_decode(data)))
    except imagecodecs.ZlibngError, DecodeError:
        return None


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


def _holds_an_index(uri: str) -> bool:
    """Even without its manifest. A new index in its place would bring removed photos back."""
    return any(name in {"scenes/", "removed/"} for name, _ in files.children(uri))


def _parse_manifest(uri: str, text: bytes | None) -> Manifest:
    if text is None and not _holds_an_index(uri):
        raise UsageError(f"{uri} is not an index; make one with `scenesr index PHOTOS --index DIR`")
    try:
        manifest = json_format.Parse(text or b"", Manifest(), ignore_unknown_fields=True)
    except json_format.ParseError, UnicodeDecodeError:
        manifest = Manifest()
    if not manifest.format_version:
        raise UsageError(
            f"the manifest of {uri} is damaged or missing; restore it, or write it anew as "
            "docs/index-format.md shows"
        )
    if manifest.format_version > FORMAT_VERSION:
        raise UsageError(
            f"{uri} has format version {manifest.format_version}, and this scenesr reads up to "
            f"{FORMAT_VERSION}; use the scenesr that wrote it"
        )
    return manifest


def _save_manifest(uri: str, manifest: Manifest, tag: str | None) -> bool:
    text = f"{to_json(manifest, indent=2)}\n"
    return files.write_if_unchanged(_manifest_uri(uri), text.encode(), tag)


def _copy_name(location: str) -> str:
    return f"{uuid.uuid5(uuid.NAMESPACE_URL, location).hex}.json"
