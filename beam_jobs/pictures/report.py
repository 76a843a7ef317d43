"""The page for a run of `upscale`."""

import posixpath
from collections.abc import Sequence

from beam_jobs.pictures.pages import inline, write_page
from beam_jobs.query.exhibit import COLOURS
from beam_jobs.storage import files
from schemas.query_pb2 import Outcome
from sr_engine.imaging.decode import decode

MOST_SHOWN = 50


def write_report(outcomes: Sequence[Outcome], location: files.Location) -> None:
    shown = [outcome for outcome in outcomes if outcome.HasField("exhibit")][:MOST_SHOWN]
    results = [
        {
            "exhibit": outcome.exhibit,
            "before": inline(decode(files.read(outcome.input)).rgb()),
            "after": inline(decode(files.read(outcome.output)).rgb()),
        }
        for outcome in shown
    ]
    others = [
        (posixpath.basename(outcome.input), outcome.status, outcome.error)
        for outcome in outcomes
        if outcome not in shown
    ]
    colours = [f"rgb{colour}" for colour in COLOURS]
    write_page("report.html", location, results=results, others=others, colours=colours)
