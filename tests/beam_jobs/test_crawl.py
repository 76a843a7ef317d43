import asyncio
import bz2
import json
import time
from email.utils import formatdate

import numpy as np
import pyarrow
import pytest
from aiohttp import web
from pyarrow import parquet

from beam_jobs import api
from beam_jobs.crawl import web as crawl_web
from beam_jobs.crawl.flickr import search_flickr
from beam_jobs.crawl.licences import licence_kind
from beam_jobs.crawl.lists import read_list
from beam_jobs.crawl.politeness import refusal, retry_after
from benchmarks.web import KEY, local_site
from sr_engine.errors import UsageError
from sr_engine.imaging.resample import blur
from tests.crawling import FREELY, JPEG, RIGHT, answering, flickr_photo, manifest
from tests.photos import encoded, photo, shrink


@pytest.fixture
def other_site():
    with local_site("127.0.0.2") as site:
        yield site


@pytest.fixture
def crawl(site, tmp_path):
    def call(*paths, **rules):
        urls = [path if ":" in path else site.url + path for path in paths]
        (tmp_path / "list.txt").write_text("\n".join(urls))
        api.crawl(tmp_path / "list.txt", tmp_path / "into", api.Rules(**FREELY | rules))
        return [manifest(tmp_path / "into")[url]["status"] for url in urls]

    return call


def test_every_url_gets_a_status_and_only_failures_are_retried(site, crawl, tmp_path):
    async def endless(request):
        await (response := web.StreamResponse()).prepare(request)
        for _ in range(100):
            await response.write(bytes(100_000))
        return response

    async def dripping(request):
        await (response := web.StreamResponse()).prepare(request)
        for _ in range(30):
            await response.write(b".")
            await asyncio.sleep(0.1)
        return response

    cases = {
        "/a": (RIGHT, "ok"),
        "/soft": (encoded(blur(photo("coffee.png"), 4), "JPEG"), "blurred"),
        "/icon": (encoded(shrink(photo("coffee.png"), 8), "PNG"), "tiny"),
        "/page": (b"<html>", "unreadable"),
        "/gone": (None, "missing"),
        "/taken-down": (
            answering((302, {"Location": "/images/photo_unavailable_l.png"})),
            "placeholder",
        ),
        "/loop": (answering((302, {"Location": "/loop"})), "missing"),
        "/to-file": (answering((302, {"Location": "file:///etc/passwd"})), "invalid"),
        "/opted-out": (answering((200, {"X-Robots-Tag": "noai"})), "forbidden"),
        "/closed/a": (JPEG, "forbidden"),
        "/endless": (endless, "too_large"),
        "/slow": (dripping, "failed"),
        "/busy": (answering(*[(503, {})] * 3, (200, {})), "failed"),
        "ftp://127.0.0.1/a": (None, "invalid"),
    }
    site.pages = {path: page for path, (page, _) in cases.items()}
    site.pages["/robots.txt"] = b"User-agent: *\nDisallow: /clo*d/\n"
    assert crawl(*cases, deadline=0.5, max_megabytes=1) == [status for _, status in cases.values()]
    assert [path.read_bytes() for path in tmp_path.glob("into/photos/*/*.png")] == [RIGHT]
    assert "/closed/a" not in site.paths() and site.paths().count("/robots.txt") == 1
    assert site.requests[0][1].headers["User-Agent"].startswith("scenesr/")

    site.requests.clear()
    site.pages["/slow"] = RIGHT
    assert crawl(*cases, max_megabytes=1)[-3:-1] == ["duplicate", "ok"]
    assert sorted(site.paths()) == ["/busy", "/robots.txt", "/slow"]


def test_a_failing_robots_file_allows_nothing(site, crawl):
    site.pages = {"/robots.txt": answering((503, {})), "/a": JPEG}
    assert crawl("/a") == ["failed"] and "/a" not in site.paths()


def test_retry_after_is_obeyed_within_a_run_and_between_runs(site, crawl):
    site.pages = {
        "/a": answering((429, {"Retry-After": "1"}), (200, {})),
        "/b": answering((429, {"Retry-After": "900"})),
    }
    assert crawl("/a") == ["ok"]
    assert site.requests[2][0] - site.requests[1][0] >= 1
    assert crawl("/b") == crawl("/b") == ["failed"]
    assert site.paths().count("/b") == 1
    assert retry_after({"Retry-After": formatdate(time.time() + 60)}) == pytest.approx(60, abs=5)


def test_a_hosts_limit_holds_across_processes_and_redirects(cli, site, other_site, tmp_path):
    for n in range(4):
        site.pages[f"/{n}"] = site.pages[f"/moved{n}"] = JPEG
        other_site.pages[f"/{n}"] = answering((301, {"Location": f"{site.url}/moved{n}"}))
    (tmp_path / "list.txt").write_text(
        "\n".join(f"{s.url}/{n}" for n in range(4) for s in (site, other_site))
    )
    flags = (
        "--allow-private",
        "--host-rate",
        5,
        "--direct_running_mode=multi_processing",
        "--json",
    )
    code, out, _ = cli("crawl", tmp_path / "list.txt", "--into", tmp_path / "into", *flags)
    assert (code, json.loads(out)) == (0, {"ok": 1, "duplicate": 7, "earlier": 0})
    assert np.diff([when for when, _ in site.requests]).min() > 0.1


def test_private_addresses_get_no_request_by_default(site, crawl):
    site.pages["/a"] = JPEG
    port = site.url.rpartition(":")[2]
    assert crawl("/a", f"http://localhost:{port}/a", allow_private=False) == ["private"] * 2
    assert not site.requests
    assert crawl("/a") == ["ok"]


@pytest.mark.parametrize("path", ["/a", "/robots.txt"])
def test_a_redirect_cannot_lead_to_a_private_address(site, other_site, crawl, monkeypatch, path):
    monkeypatch.setattr(crawl_web, "is_public", lambda address: address == "127.0.0.1")
    site.pages[path] = answering((302, {"Location": f"{other_site.url}/secret"}))
    assert crawl("/a", allow_private=False) == ["private"]
    assert path in site.paths() and not other_site.requests


def test_which_addresses_are_public():
    private = (
        "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.169.254 172.16.0.1 192.168.1.1 224.0.0.1"
    )
    private += (
        " :: ::1 ::7f00:1 fe80::1 fec0::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    )
    assert not any(map(crawl_web.is_public, private.split()))
    assert all(map(crawl_web.is_public, ["1.1.1.1", "2606:4700::1111", "64:ff9b::101:101"]))


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("NoIndex, nofollow", "noindex"),
        ("otherbot: nofollow, noai", None),
        ("scenesr: noimageai", "noimageai"),
        ("max-image-preview: none", None),
    ],
)
def test_robots_tags(header, expected):
    assert refusal([header]) == expected


@pytest.mark.parametrize(
    ("stated", "kind"),
    [
        ("https://creativecommons.org/licenses/by/2.0/", "cc-by"),
        ("Attribution License", "cc-by"),
        ("cc_by_4.0", "cc-by"),
        ("http://creativecommons.org/licenses/by-nc-nd/2.0/", "cc-by-nc-nd"),
        ("Attribution-NonCommercial-ShareAlike License", "cc-by-nc-sa"),
        ("CC BY-ND 4.0", "cc-by-nd"),
        ("https://creativecommons.org/publicdomain/zero/1.0/", "cc0"),
        ("Public Domain Mark", "public-domain"),
        ("not public domain", "other"),
        ("by permission only", "other"),
        ("CC BY 4.0, personal use only", "other"),
        ("Attribution required; editorial use only", "other"),
        ("Public domain? No. Copyright Getty", "other"),
        ("© Bo, All rights reserved", "all-rights-reserved"),
        (" ", "unknown"),
    ],
)
def test_licences(stated, kind):
    assert licence_kind(stated) == kind


@pytest.mark.parametrize("search", [{"text": "a&b=c"}, {"bbox": "1,2,3,4"}])
def test_flickr_is_searched_past_its_cap_and_through_its_faults(site, monkeypatch, search):
    monkeypatch.setenv("FLICKR_API_KEY", KEY)
    site.flickr_photos, site.flickr_faults = (
        [flickr_photo(site, n) for n in range(9000)],
        [105, 502],
    )
    found = search_flickr(
        api.FlickrSearch(endpoint=f"{site.url}/services/rest/", **search), api.Rules(**FREELY)
    )
    assert sorted(d.url for d in found) == sorted(photo["url_l"] for photo in site.flickr_photos)
    assert site.requests[0][1].query["license"] == "4,7,8,9,10,11"
    assert search.items() <= dict(site.requests[0][1].query).items()


def test_credit_goes_from_flickr_to_a_result_and_the_key_nowhere(
    cli, site, small_file, tmp_path, monkeypatch
):
    site.flickr_photos = [flickr_photo(site, 1), flickr_photo(site, 2, license="6", misfiled=True)]
    site.pages = {"/1": RIGHT, "/2": JPEG}
    into = tmp_path / "into"
    command = (
        "crawl",
        "flickr",
        "--text=bike",
        "--into",
        into,
        "--allow-private",
        "--endpoint",
        f"{site.url}/services/rest/",
    )
    monkeypatch.setenv("FLICKR_API_KEY", "wrong-key")
    code, _, err = cli(*command)
    assert code == 2 and "refused the key" in err and "wrong-key" not in err
    monkeypatch.setenv("FLICKR_API_KEY", KEY)
    assert cli(*command)[:2] == (0, "1 ok, 1 unlicensed, 0 earlier\n") and "/2" not in site.paths()
    assert cli(*command, "--licenses", "cc-by-nd")[1] == "1 ok, 1 earlier\n"
    assert not any(KEY in path.read_text() for path in into.glob("manifest/*"))

    api.index(into, tmp_path / "index")
    with api.Library(tmp_path / "index") as library:
        [source] = api.enlarge(api.read_image(small_file), library=library).notes.sources
    credit = source.credit
    assert (credit.author, credit.license, credit.source) == (
        "Åsa",
        "CC BY 2.0",
        "https://www.flickr.com/photos/1@N0/1",
    )


def test_a_missing_licence_is_unknown_and_a_signature_stays_out_of_the_credit(
    site, crawl, tmp_path
):
    site.pages["/a"] = JPEG
    crawl("/a?signature=secret")
    [line] = manifest(tmp_path / "into").values()
    assert line["credit"] == {"author": "", "license": "unknown", "source": f"{site.url}/a"}


URL, BY = "http://example.org/a,1.jpg", "http://creativecommons.org/licenses/by/2.0/"
YFCC = [
    "7",
    "1@N0",
    "%C3%85sa+B",
    *[""] * 10,
    "http://example.org/7/",
    URL,
    "Attribution License",
    BY,
    *["1"] * 5,
]
LISTS = {
    "a.csv": f'url,author,license\n"{URL}",Åsa B,{BY}\n'.encode(),
    "excel.csv": (
        f"sep=;\r\nMy photos;;\r\n;;\r\n Licence ;Author;Image URL\r\n{BY};Åsa B;{URL}\r\n;;\r\n"
    ).encode("utf-8-sig"),
    "unicode.txt": f"URL\tAuthor\tLicense\r\n{URL}\tÅsa B\t{BY}".encode("utf-16"),
    "open-images.csv": (
        "ImageID,OriginalURL,OriginalLandingURL,License,AuthorProfileURL,Author\n"
        f'1,"{URL}",p,{BY},q,Åsa B'
    ).encode(),
    "a.jsonl": json.dumps({"url": URL, "author": "Åsa B", "license": BY, "width": None}).encode(),
    "yfcc100m_dataset-0.bz2": bz2.compress(
        "\n".join("\t".join([*YFCC, marker]) for marker in "01").encode()
    ),
    "yfcc100m_dataset": "\t".join(["0", "7", "hash", *YFCC[1:], "0"]).encode(),
    "a.parquet": None,
}


@pytest.mark.parametrize("name", LISTS)
def test_every_form_of_list_reads_the_same(tmp_path, name):
    if LISTS[name]:
        (tmp_path / name).write_bytes(LISTS[name])
    else:
        parquet.write_table(
            pyarrow.table({"URL": [URL], "author": ["Åsa B"], "LICENSE": [BY]}), tmp_path / name
        )
    assert [
        (d.url, d.credit.author, d.credit.license) for d in read_list(str(tmp_path / name))
    ] == [(URL, "Åsa B", BY)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"name,picture\na,http://example.org/a", "--url-column"),
        (b"http://example.org/a,All rights reserved", "header"),
        (b"url,author,license\nhttp://example.org/a,Bo, Jr,CC BY-ND", "more cells"),
        ("url,author\nhttp://example.org/a,Åsa".encode("cp1252"), "UTF-8"),
        (b'{"url": "http://example.org/a"}\n[1]', "JSON object"),
    ],
)
def test_an_ambiguous_list_names_the_cause(tmp_path, data, message):
    (tmp_path / "list.csv").write_bytes(data)
    with pytest.raises(UsageError, match=message):
        list(read_list(str(tmp_path / "list.csv")))


def test_the_strictest_and_latest_licence_holds(site, tmp_path):
    site.pages = {"/a": JPEG, "/b": RIGHT}

    def crawl(*rows):
        (tmp_path / "l.csv").write_text(
            "\n".join(["url,license_type,author", *(site.url + row for row in rows)])
        )
        api.crawl(tmp_path / "l.csv", tmp_path / "into", api.Rules(**FREELY))
        lines = manifest(tmp_path / "into").values()
        return sorted((line["status"], line["credit"]["author"]) for line in lines), len(
            list(tmp_path.glob("into/photos/*/*"))
        )

    assert crawl("/a,CC0,Al", "/b,,Bo", "/b,All rights reserved,Bo") == (
        [("ok", "Al"), ("unlicensed", "Bo")],
        1,
    )
    assert crawl("/a,CC0,Alma") == ([("ok", "Alma"), ("unlicensed", "Bo")], 1)
    assert crawl("/a,CC BY-ND,Alma") == ([("unlicensed", "Alma"), ("unlicensed", "Bo")], 0)
    assert site.paths().count("/a") == 1


def test_a_pause_also_holds_for_urls_redirected_to_the_host(site, other_site, crawl):
    site.pages = {"/busy": answering((429, {"Retry-After": "3600"})), "/a": JPEG}
    other_site.pages = {"/a": answering((302, {"Location": f"{site.url}/a"}))}
    assert (
        crawl("/busy", f"{other_site.url}/a") == ["failed", "failed"] and "/a" not in site.paths()
    )


def test_a_search_that_breaks_off_keeps_what_it_found(site, tmp_path, monkeypatch):
    monkeypatch.setenv("FLICKR_API_KEY", KEY)
    site.flickr_photos, site.flickr_faults = [flickr_photo(site, n) for n in range(501)], [116, 0]
    search = api.FlickrSearch(text="a", endpoint=f"{site.url}/services/rest/")
    assert dict(api.crawl(search, tmp_path, api.Rules(**FREELY)).counts) == {
        "missing": 500,
        "failed": 1,
    }
