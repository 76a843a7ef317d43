"""Putting a source's URLs in the order in which to fetch them."""

import logging
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing

from beam_jobs.crawl.licences import UNKNOWN, licence_kind
from beam_jobs.crawl.options import Rules
from beam_jobs.crawl.urls import host_of
from schemas.crawl_pb2 import Download
from sr_engine.errors import ScenesrError

logger = logging.getLogger(__name__)


def frontier(
    entries: Iterable[Download], rules: Rules, *, may_break_off: bool
) -> Iterator[Download]:
    """Each URL once, under the strictest licence stated for it, with the hosts taking turns.

    With `may_break_off`, a source that fails midway gives the URLs that it had found, and one failed
    entry that stands for the rest. They are sorted in a temporary SQLite file, as they may be millions.
    """
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE urls (url TEXT PRIMARY KEY, host, strictness, entry)")
        try:
            for entry in entries:
                entry.credit.license = entry.credit.license or UNKNOWN
                if (kind := licence_kind(entry.credit.license)) not in rules.kinds():
                    entry.status, entry.reason = "unlicensed", f"{kind} is not among --licenses"
                # Unknown and accepted is 0, stated and accepted is 1, and refused is 2.
                strictness = (kind != UNKNOWN) + (entry.status == "unlicensed")
                db.execute(
                    "INSERT INTO urls VALUES (?, ?, ?, ?) ON CONFLICT (url) DO UPDATE "
                    "SET entry = excluded.entry, strictness = excluded.strictness "
                    "WHERE excluded.strictness > strictness",
                    (entry.url, host_of(entry), strictness, entry.SerializeToString()),
                )
        except ScenesrError as error:
            if not (may_break_off and db.total_changes):
                raise
            logger.warning("The search broke off, and what it had found is fetched. %s", error)
            yield Download(url="(the rest of the search)", status="failed", reason=str(error))
        turn = "row_number() OVER (PARTITION BY host ORDER BY rowid)"
        turns = f"SELECT entry FROM urls ORDER BY {turn}, rowid"
        yield from (Download.FromString(row[0]) for row in db.execute(turns))
