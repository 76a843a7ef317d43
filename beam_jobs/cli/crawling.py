"""The command that gathers photos from the web."""

from typing import Annotated

from cyclopts import Parameter

from beam_jobs.cli.terminal import BeamOptions, emit, progress_bar, say
from beam_jobs.crawl.options import FlickrSearch, Rules
from sr_engine.errors import UsageError

_FAILURES = {"failed", "missing", "invalid", "unreadable", "private", "too_large"}
_ADVICE = {
    "failed": "Run the same command again to retry those that failed. manifest/ has the reasons.",
    "private": "Private addresses were refused; --allow-private permits them.",
    "unlicensed": "Some licences do not plainly permit derived work; --licenses accepts more.",
}


def crawl(
    source: str,
    /,
    *,
    into: str,
    search: Annotated[FlickrSearch, Parameter(name="*")] = FlickrSearch(),
    rules: Annotated[Rules, Parameter(name="*")] = Rules(),
    json: bool = False,
    options: BeamOptions = None,
) -> int:
    """Download photos with their licences, politely. Run it again to resume.

    Beam's own flags, such as --runner, are accepted.

    Parameters
    ----------
    source
        The word flickr, or a list of URLs: txt, csv, tsv, jsonl or parquet.
    into
        The folder or bucket prefix for the photos and their manifest.
    json
        Print the counts as JSON.
    """
    from beam_jobs import api

    if source != "flickr" and search != FlickrSearch():
        raise UsageError("search flags go with the source flickr, not with a list")
    with progress_bar("Crawling") as bar:
        summary = api.crawl(
            search if source == "flickr" else source, into, rules, options=options, watcher=bar
        )
    counts = {"ok": 0} | dict(sorted(summary.counts.items())) | {"earlier": summary.earlier}
    emit(counts if json else ", ".join(f"{count} {status}" for status, count in counts.items()))
    for status, advice in _ADVICE.items():
        if status in counts:
            say(advice)
    return 1 if counts.keys() & _FAILURES else 0
