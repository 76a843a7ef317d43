"""The page for a run of `upscale`."""

import posixpath
from collections.abc import Sequence

import numpy as np

from beam_jobs.pictures.pages import inline, write_page
from beam_jobs.query.exhibit import COLOURS, MOST_SHOWN
from beam_jobs.storage import files
from schemas.query_pb2 import Outcome
from sr_engine.imaging.decode import decode


def write_report(outcomes: Sequence[Outcome], location: files.Location) -> None:
    shown = [outcome for outcome in outcomes if outcome.HasField("exhibit")][:MOST_SHOWN]
    results = [
        {
            "exhibit": outcome.exhibit,
            "before": _picture(outcome.input),
            "after": _picture(outcome.output),
        }
        for outcome in shown
    ]
    inputs = {outcome.input for outcome in shown}
    others = [
        (posixpath.basename(outcome.input), outcome.status, outcome.error or "no room on this page")
        for outcome in outcomes
        if outcome.input not in inputs
    ]
    colours = [f"rgb{colour}" for colour in COLOURS]
    write_page("report.html", location, results=results, others=others, colours=colours)


def _picture(uri: str) -> str:
    image = decode(files.read(uri))
    if image.alpha is None:
        return inline(image.rgb())
    return inline(np.dstack([image.rgb(), (image.alpha >> image.bit_depth - 8).astype(np.uint8)]))
