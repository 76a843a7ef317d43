"""What a crawl sends to the hosts of photos, and how it reads their answers and its lists."""

import bz2
import csv
import gzip
import io
import lzma
import time
from compression import zstd

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from beam_jobs import api
from beam_jobs.crawl import fetching, politeness
from beam_jobs.crawl.cookies import cookie_header
from beam_jobs.crawl.licences import licence_kind
from beam_jobs.crawl.lists import read_list
from beam_jobs.crawl.politeness import Pace, refusal, retry_after
from beam_jobs.crawl.urls import web_url
from benchmarks.web import local_site
from schemas.crawl_pb2 import Visit
from sr_engine.errors import UsageError
from tests.crawling import FREELY, JPEG, answering, manifest


def crawl(tmp_path, *urls):
    with (tmp_path / "list.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([url] for url in urls)
    api.crawl(tmp_path / "list.csv", tmp_path / "into", api.Rules(**FREELY))
    return [manifest(tmp_path / "into")[url]["status"] for url in urls]


def targets(site):
    return [request.raw_path for _, request in site.requests if request.path != "/robots.txt"]


def test_urls_and_redirects_are_sent_as_they_are_spelled(site, tmp_path):
    exact = [
        "/a%2Cb%2fc%7E%41.jpg?sig=x%2Fy%2B%3D%3d&list=a%2Cb,c&plus=a+b%20c",
        "/w_100,h_100/a;b=c//d.jpg?f[0]=a|b&&empty=&bare&url=http%3A%2F%2Fa%2Fb",
        "/a/./b/../c.jpg",
        "/a.jpg?",
    ]
    escaped = {'/é "1", 100%.jpg?q=é b#part': "/%C3%A9%20%221%22,%20100%25.jpg?q=%C3%A9%20b"}
    site.pages = {
        "/x/y/relative": answering((302, {"Location": "z%2C1?sig=%2F%3D"})),
        "/absolute": answering((302, {"Location": f"{site.url}/z%2C2?sig=%2f"})),
    }
    listed = [*exact, *escaped, "/x%2Fy/relative", "/absolute"]
    crawl(tmp_path, *(site.url + path for path in listed))
    onward = ["/x%2Fy/z%2C1?sig=%2F%3D", "/z%2C2?sig=%2f"]
    assert sorted(targets(site)) == sorted([*exact, *escaped.values(), *listed[-2:], *onward])


def test_a_hosts_name_is_normalised():
    assert str(web_url("HTTP://Bücher.Example:80/A%2f")) == "http://xn--bcher-kva.example/A%2f"


def test_no_spelling_gets_around_robots_txt(site, tmp_path):
    site.pages["/robots.txt"] = b"User-agent: *\nDisallow: /closed/\n"
    urls = [site.url + path for path in ("/a/../closed/1", "/%63losed/2", "/a/%2E%2E/closed/3")]
    assert crawl(tmp_path, *urls) == ["forbidden"] * 3 and not targets(site)


def behind_a_cookie(body, *, by_way_of=""):
    async def handler(request):
        if request.headers.get("Cookie") == "pass=a/b+c==":
            return web.Response(body=body)
        headers = [
            ("Location", by_way_of or request.path),
            ("Set-Cookie", "pass=a/b+c==; Path=/; HttpOnly"),
            ("Set-Cookie", "elsewhere=1; Path=/other"),
            ("Set-Cookie", "expired=1; Max-Age=0"),
        ]
        return web.Response(status=302, headers=headers)

    return handler


def test_a_cookie_is_returned_within_its_chain_of_redirects_and_nowhere_else(site, tmp_path):
    with local_site("127.0.0.2") as login:
        login.pages["/in"] = answering((302, {"Location": f"{site.url}/far"}))
        site.pages = {
            "/robots.txt": behind_a_cookie(b"User-agent: *\nDisallow: /closed\n"),
            "/near": behind_a_cookie(JPEG),
            "/far": behind_a_cookie(JPEG, by_way_of=f"{login.url}/in"),
        }
        paths = ("/near", "/far", "/closed", "/plain")
        statuses = crawl(tmp_path, *(site.url + path for path in paths))
    assert statuses == ["ok", "duplicate", "forbidden", "missing"]
    strangers = [r for _, r in site.requests + login.requests if r.path in ("/plain", "/in")]
    assert [request.headers.get("Cookie") for request in strangers] == [None, None]
    assert not any("a/b+c" in page.read_text() for page in tmp_path.glob("into/manifest/*"))


@pytest.mark.parametrize(
    ("set_by", "header", "url", "expected"),
    [
        ("http://a.example/", 'x="a b"; Priority=High; Path=/', "http://a.example/b", 'x="a b"'),
        ("http://a.example/", 'x[1]={"a":1,"b":2}', "http://a.example/", 'x[1]={"a":1,"b":2}'),
        ("http://a.example/", "x=a/b=; Version=1", "http://me:pw@a.example:81/", "x=a/b="),
        ("http://localhost/", "x=1; Partitioned", "http://localhost/", "x=1"),
        ("http://www.a.example/", "x=1; Domain=a.example", "http://cdn.a.example/", "x=1"),
        ("http://www.a.example/", "x=1; Domain=a.example", "http://a.example/", "x=1"),
        ("http://a.example/", "x=1", "http://cdn.a.example/", None),
        ("http://a.example/", "x=1; Domain=b.example", "http://b.example/", None),
        ("https://a.example/", "x=1; Secure", "http://a.example/", None),
    ],
)
def test_a_cookie_goes_back_as_it_was_set_and_only_where_it_may(set_by, header, url, expected):
    visit = Visit(cookies=[Visit.Cookie(set_by=set_by, header=header)])
    assert cookie_header(visit, web_url(url)).get("Cookie") == expected


@pytest.mark.parametrize(
    ("status", "expected"), [(500, "failed"), (501, "failed"), (599, "failed"), (403, "ok")]
)
def test_any_server_error_on_robots_txt_allows_nothing(
    site, tmp_path, monkeypatch, status, expected
):
    monkeypatch.setattr(fetching.Fetcher._robots_file.retry, "wait", lambda _: 0)
    site.pages = {"/robots.txt": answering((302, {"Location": "/r"})), "/a": JPEG}
    site.pages["/r"] = answering((status, {}))
    assert crawl(tmp_path, f"{site.url}/a") == [expected]
    assert ("/a" in site.paths()) == (expected == "ok")


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("nofollow noai", "noai"),
        ("nofollow;noimageai", "noimageai"),
        ("noarchive;\tNOINDEX ;", "noindex"),
        ('"noai"', "noai"),
        ("scenesr : nofollow noai", "noai"),
        ("otherbot: nofollow noindex", None),
        ("otherbot: noindex; scenesr/0.1: none", "none"),
        ("max-image-preview:none max-snippet:-1", None),
        ("max-image-preview:large noai", "noai"),
        ("unavailable_after: Wed, 03 Dec 2098 13:09:53 GMT; noai", "noai"),
        ("unavailable_after: 2098-12-03T13:09:53+01:00 noai", "noai"),
        ("index follow", None),
    ],
)
def test_robots_tags_with_any_separator(header, expected):
    assert refusal([header]) == expected


@pytest.mark.parametrize("zone", ["WEST+8", "EAST-9"])
@pytest.mark.parametrize(
    "date",
    [
        "Sun, 06 Nov 1994 08:49:37 GMT",
        "Sunday, 06-Nov-94 08:49:37 GMT",
        "Sun Nov  6 08:49:37 1994",
        "Sun, 06 Nov 1994 08:49:37 -0000",
        "Sun, 06 Nov 1994 09:49:37 +0100",
    ],
)
def test_http_dates_are_gmt_in_any_time_zone(monkeypatch, zone, date):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        patch.setattr(politeness.time, "time", lambda: 784111777 - 90)
        seconds = retry_after({"Retry-After": date})
    time.tzset()
    assert seconds == 90


def test_each_429_in_a_row_doubles_the_pause(monkeypatch):
    pace, pauses = Pace(4), []
    for is_answered in (False, False, False, True, False):
        now = pace.not_before
        monkeypatch.setattr(politeness.time, "time", lambda now=now: now)
        if is_answered:
            pace.reset_backoff()
        pace.back_off(0)
        pace.back_off(0)  # a request that was in flight beside it
        pauses.append(pace.not_before - now)
    assert pauses == [1, 2, 4, 1, 2]


@pytest.mark.parametrize(
    ("stated", "kind"),
    [
        ("https://creativecommons.org/licenses/by/2.0/de/", "cc-by"),
        ("https://creativecommons.org/licenses/by/4.0/deed.de", "cc-by"),
        ("http://www.creativecommons.org/licenses/by/3.0/br/deed.pt_BR", "cc-by"),
        ("//creativecommons.org/licenses/by/3.0/igo/legalcode", "cc-by"),
        ("creativecommons.org/licenses/by/2.5/scotland", "cc-by"),
        ("https://creativecommons.org/licenses/by/4.0/legalcode.zh-Hans#s3a", "cc-by"),
        ("https://creativecommons.org/licenses/by/4.0/deed.sa", "cc-by"),
        ("https://creativecommons.org/licenses/by/4.0/?ref=chooser-v1", "cc-by"),
        ("https://creativecommons.org/licenses/by-sa/2.1/jp/deed.ja", "cc-by-sa"),
        ("https://creativecommons.org/licenses/by-nd-nc/1.0/fi/", "cc-by-nc-nd"),
        ("https://creativecommons.org/publicdomain/zero/1.0/deed.fr", "cc0"),
        ("https://creativecommons.org/publicdomain/mark/1.0/deed.es", "public-domain"),
        ("CC BY 3.0 DE", "cc-by"),
        ("cc-by-nc-2.5-nl", "cc-by-nc"),
        ("CC BY 2.0 ND", "cc-by-nd"),
        ("CC BY 3.0 no derivatives", "cc-by-nd"),
        ("https://creativecommons.org/licenses/nc-sampling+/1.0/tw/", "other"),
        ("https://creativecommons.org/licenses/by/2.0/de/ editorial use only", "other"),
        ("https://example.org/licenses/by/2.0/de/", "other"),
    ],
)
def test_ported_and_translated_licences(stated, kind):
    assert licence_kind(stated) == kind


def urls_in(folder, text):
    (folder / "list.csv").write_text(text, encoding="utf-8", newline="")
    return [entry.url for entry in read_list(str(folder / "list.csv"))]


@given(
    ends=st.lists(st.lists(st.sampled_from([*',;|\t"\n# é', "url", "http://b/"])), min_size=1),
    header=st.sampled_from([[], ["url"], ["note", "url"]]),
    delimiter=st.sampled_from(",;"),
)
def test_a_quoted_cell_is_one_url_whatever_it_holds(tmp_path_factory, ends, header, delimiter):
    urls, text = [f"http://a/{''.join(end)}.jpg" for end in ends], io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    writer.writerows([header] + [["#a\n\n#b"] * (len(header) - 1) + [url] for url in urls])
    assert urls_in(tmp_path_factory.mktemp("list"), text.getvalue()) == urls


def test_a_header_of_one_column_makes_each_line_one_url(tmp_path):
    assert urls_in(tmp_path, "URL\r\nhttp://a/b, c.jpg\r\n") == ["http://a/b, c.jpg"]


def test_a_very_long_cell_stops_nothing(tmp_path):
    long = "data:image/png;base64," + "A" * 200_000
    assert urls_in(tmp_path, f'url,a\n"{long}",\nhttp://a/1,') == [long, "http://a/1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('"http://a/1","All rights reserved"', "several columns"),
        ('"http://a/1\nhttp://a/2', "never closed: .http://a/1"),
        ('url,note\nhttp://a/1,"x\nhttp://a/2,y', "never closed in this row: http://a/1"),
        ('url\tnote\nhttp://a/1\t"x\nhttp://a/2\ty', "never closed in this row: http://a/1"),
    ],
)
def test_quotes_never_hide_a_row_or_a_column(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        urls_in(tmp_path, text)


@pytest.mark.parametrize(
    ("extension", "codec"), [("gz", gzip), ("BZ2", bz2), ("zst", zstd), ("xz", lzma)]
)
def test_a_compressed_list_is_read_whole_or_refused(tmp_path, extension, codec):
    """A row that was cut before its licence would pass for one that has none."""
    urls = [f"http://a/{n}" for n in range(500)]
    parts = [b"url,license\n", "".join(f"{url},All rights reserved\n" for url in urls).encode()]
    packed = b"".join(map(codec.compress, parts))  # in two streams, as pbzip2 and `cat` make them
    (path := tmp_path / f"list.csv.{extension}").write_bytes(packed)
    assert [entry.url for entry in read_list(str(path))] == urls
    for broken in (packed[: len(packed) // 2], packed[:-1], b"".join(parts)):
        path.write_bytes(broken)
        with pytest.raises(UsageError, match="cannot be read to its end"):
            list(read_list(str(path)))
