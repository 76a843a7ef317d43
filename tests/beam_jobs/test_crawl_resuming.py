"""What a second run of a crawl takes up again, and what it leaves alone."""

import json
import math
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from beam_jobs import api
from tests.crawling import FREELY, JPEG, manifest
from tests.programs import require


@pytest.fixture
def crawl(tmp_path):
    def call(*rows, **rules):
        (tmp_path / "list.csv").write_text("\n".join(["url,source", *rows]))
        summary = api.crawl(tmp_path / "list.csv", tmp_path / "into", api.Rules(**FREELY | rules))
        return dict(summary.counts)

    return call


def test_urls_that_format_1_may_have_asked_for_wrongly_are_tried_once_more(site, crawl, tmp_path):
    refused = {"status": "forbidden", "reason": "HTTP 403"}
    retried = {
        "/signed?key=a%2Fb": refused,
        "/a%2Cb": {"status": "missing", "reason": "HTTP 404"},
        "/redirected": refused | {"location": "https://cdn.example/a?key=a/b"},
        "/cookie": {"status": "missing", "reason": "too many redirects"},
        "/certificate": {
            "status": "invalid",
            "reason": "it, or a redirect from it, is no valid URL",
        },
    }
    left = {"/plain?key=a%20b": refused, "/small%2C": {"status": "tiny"}}
    lines = [{"url": site.url + path} | line for path, line in (retried | left).items()]
    page = tmp_path / "into" / "manifest" / f"{1:020d}-{2:020d}-f91094a9.jsonl"
    page.parent.mkdir(parents=True)
    page.write_text("".join(json.dumps(line) + "\n" for line in lines))
    site.pages["/signed"] = JPEG
    urls = [line["url"] for line in lines]
    assert crawl(*urls) == {"ok": 1, "missing": len(retried) - 1}
    assert crawl(*urls) == {}
    assert sorted(r.raw_path for _, r in site.requests) == sorted([*retried, "/robots.txt"])


def test_a_large_file_is_asked_for_again_only_under_a_higher_limit(site, crawl):
    site.pages["/a"] = JPEG
    limits = (0.001, 0.001, 0.002, 0.001, 50)
    counts = [crawl(f"{site.url}/a", max_megabytes=limit) for limit in limits]
    assert counts == [{"too_large": 1}, {}, {"too_large": 1}, {}, {"ok": 1}]


def test_a_corrected_source_page_is_credited_without_a_request(site, crawl, tmp_path):
    site.pages["/a"], url = JPEG, f"{site.url}/a"
    counts = [crawl(f"{url},{page}") for page in ("", "", "https://a.example/right", "")]
    assert counts == [{"ok": 1}, {}, {"ok": 1}, {}] and site.paths().count("/a") == 1
    assert manifest(tmp_path / "into")[url]["credit"]["source"] == "https://a.example/right"


def test_a_bad_certificate_is_named_and_left_open_for_a_later_run(crawl, tmp_path):
    pem = tmp_path / "self-signed.pem"
    openssl = require(shutil.which("openssl"), "openssl on PATH")
    flags = ["req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=localhost"]
    subprocess.run([openssl, *flags, "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        counts = crawl(url := f"https://127.0.0.1:{server.server_port}/a")
        server.shutdown()
    assert counts == {"failed": 1}
    assert manifest(tmp_path / "into")[url]["reason"] == "the host's certificate is not valid"


def test_every_limit_can_be_lifted(site, crawl):
    site.pages["/a"] = JPEG
    assert crawl(f"{site.url}/a", deadline=math.inf, max_megabytes=math.inf) == {"ok": 1}
