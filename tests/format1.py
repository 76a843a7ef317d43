"""An index that the release with format 1 wrote, with its photos and what it sent to Qdrant.

`python -m tests.format1 CHECKOUT` writes format1.zip, given a checkout of that release (67d4278).
Only locations are changed afterwards: the server's, and the photos' folder in the journal and payloads.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from benchmarks.qdrant import qdrant_stand_in
from benchmarks.web import local_site
from schemas.index_pb2 import JournalPage
from sr_engine.imaging.resample import blur
from tests.indexes import credited
from tests.photos import encoded, photo, save, shrink

ARCHIVE = Path(__file__).with_suffix(".zip")
_ROOT, _MODIFIED = "/photos", 1_700_000_000


def unpack(place, server=None):
    """Gives the photos' folder and the index. With a stand-in, the index has that server."""
    shutil.unpack_archive(ARCHIVE, place)
    photos, index = place / "photos", place / "index"
    _set_times(photos)
    _relocate(place, _ROOT, str(photos), server.url if server else "")
    if server:
        for request in json.loads((place / "requests.json").read_text()):
            server.answer(*request)
        server.upserted.clear()
    return photos, index


def _make(release, place):
    photos, index = place / "photos", ("--index", place / "index")

    def scenesr(*arguments):
        _set_times(photos)
        subprocess.run([sys.executable, "-m", "beam_jobs", *map(str, arguments)], cwd=release)

    for name in ("astronaut", "brick", "camera", "chelsea", "coffee"):
        pixels = shrink(photo(f"{name}.png"), 2)
        save(pixels, photos / f"{name}.jpg", exif=credited(f"Author of {name}", f"{name} rights"))
    shutil.copy(photos / "coffee.jpg", photos / "twin.jpg")
    save(blur(shrink(photo("grass.png"), 2), 4), photos / "soft.jpg")
    (photos / "bad.jpg").write_text("no")
    with local_site() as site, qdrant_stand_in() as server:
        site.pages["/a"] = encoded(shrink(photo("motorcycle_right.png"), 2), "JPEG")
        (place / "list.csv").write_text(f"url,author\n{site.url}/a,Bo")
        scenesr("crawl", place / "list.csv", "--into", photos / "crawl", "--allow-private")
        scenesr("index", photos, *index, "--qdrant", server.url)
        scenesr("remove", photos / "chelsea.jpg", photos / "brick.jpg", *index)
        (photos / "astronaut.jpg").rename(photos / "moved.jpg")
        for deleted in (photos / "brick.jpg", photos / "camera.jpg", place / "list.csv"):
            deleted.unlink()
        scenesr("index", photos, *index)
    writes = [r for r in server.requests if r[0] == "PUT" or r[1].endswith("/delete")]
    (place / "requests.json").write_text(json.dumps(writes))
    _relocate(place, str(photos), _ROOT, "")
    shutil.make_archive(ARCHIVE.with_suffix(""), "zip", place)


def _set_times(photos):
    for path in photos.rglob("*"):
        os.utime(path, (_MODIFIED, _MODIFIED))


def _relocate(place, old, new, server):
    for path in place.glob("index/journal/*"):
        page = JournalPage.FromString(zlib.decompress(path.read_bytes()))
        for sighting in page.sightings:
            sighting.photo.root = new
        path.write_bytes(zlib.compress(page.SerializeToString()))
    requests, manifest = place / "requests.json", place / "index" / "manifest.json"
    requests.write_text(requests.read_text().replace(json.dumps(old), json.dumps(new)))
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"qdrant": server}, indent=2))
    shutil.rmtree(place / "index" / "copies", ignore_errors=True)  # it names only that server


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        _make(sys.argv[1], Path(scratch))
