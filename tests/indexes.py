"""Making indexes quickly, and looking into them."""

import time
import zlib
from collections import defaultdict
from contextlib import nullcontext, suppress

import PIL.ExifTags
import PIL.Image

from beam_jobs import api
from beam_jobs.library import stores
from beam_jobs.library.catalog import Catalog
from beam_jobs.library.entries import page_of
from beam_jobs.library.settling import settle_page
from beam_jobs.library.update import Request, Update
from beam_jobs.library.upkeep import prepare_cache
from beam_jobs.storage.photos import find_photos
from schemas.index_pb2 import IndexReport, IndexSummary
from tests.photos import photo, shrink

QUERY = shrink(photo("coffee.png"), 4)
ALL = ["astronaut.png", "coffee.png", "rocket.jpg"]
"""The photos of the `folder` fixture."""


def index_plainly(photos, index, **options):
    """The index job's own steps in one thread, without the second that Beam takes to start."""
    update = Update.begin(Request(str(index), time=time.time_ns(), **options), [str(photos)])
    catalog, server = Catalog(update.folder), update.request.server
    pages = defaultdict(list, {name: [] for name in catalog.page_names()})
    known = [entry for name in pages for entry in catalog.read(name).content.files]
    changes, unchanged = update.compare(find_photos([photos], update.request.exclude), known, [])
    for change in sorted(changes, key=lambda change: (change.photo.path, change.photo.id)):
        change = change if change.status else update.examine(change)[0]
        pages[page_of(change)].append(change)
    with stores.client_store(update.folder, server) if server else nullcontext() as store:
        reports = [settle_page(update.folder, name, pages[name], store) for name in sorted(pages)]
    report = update.commit([IndexReport(summary=IndexSummary(unchanged=unchanged)), *reports])
    prepare_cache(index)
    return counts_of(report)


def counts_of(indexed):
    return {field.name: n for field, n in indexed.summary.ListFields()}


def record_ids(folder):
    return [scene for page in folder.record_pages() for scene in folder.record_stats(page)]


def held(index):
    """What a search offers, which has to agree with the records."""
    with api.Library(index) as library:
        matches = library.nearest(QUERY)
    assert not matches.warnings
    assert {m.photo.id for m in matches.found} == set(record_ids(library.folder))
    return sorted(match.photo.path for match in matches.found)


def records(index):
    return {path: path.stat().st_mtime_ns for path in index.glob("scenes/*/[!.]*")}


def files_holding(text, folder, pattern="**/*"):
    """Those that hold the text, whether they are compressed or not."""

    def holds(path):
        data = path.read_bytes()
        with suppress(zlib.error):
            data = zlib.decompressobj().decompress(data) + data
        return text.encode() in data

    return [path for path in folder.glob(pattern) if path.is_file() and holds(path)]


def credited(author, rights=""):
    exif = PIL.Image.Exif()
    exif[PIL.ExifTags.Base.Artist], exif[PIL.ExifTags.Base.Copyright] = author, rights
    return exif
