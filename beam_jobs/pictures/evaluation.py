"""The pages for `evaluate`: methods side by side, a study's findings, and a blind vote."""

import base64
import io
import random
from collections.abc import Sequence

import cv2
import numpy as np

from beam_jobs.evaluation.findings import Findings, Table
from beam_jobs.evaluation.scoring import Row, Scored
from beam_jobs.evaluation.trial import COLUMNS, Trial
from beam_jobs.pictures.pages import inline, write_page
from beam_jobs.storage import files
from sr_engine.imaging.colour import luma
from sr_engine.tiles import Window

MOST_SHOWN = 100
_CROP, _MOST_BARS = 160, 12


def comparison_card(scored: Scored) -> dict[str, object]:
    """Crops of one photo's results, at its busiest spot, chosen without looking at any result."""
    window = _busiest(scored)
    crops = [
        (f"{name}, {a.score.gain:+.2f} dB", a.result[window]) for name, a in scored.attempts.items()
    ]
    return {
        "name": scored.photo.path,
        "crops": [
            (label, inline(crop)) for label, crop in [*crops, ("original", scored.truth[window])]
        ],
    }


def write_comparison(
    location: files.Location, means: Sequence[Row], cards: Sequence[object], trial: Trial
) -> None:
    rows = {
        row.method: {title: row.figures[name] for name, (title, _) in COLUMNS.items()}
        for row in means
    }
    table = Table(f"Means over {means[0].photos} photos", "Method", rows)
    saved = ", saved as a JPEG thumbnail," if trial.thumbnail else ""
    method = (
        f"Each was shrunk {trial.scale} times{saved} and "
        "enlarged again. Gain is dB of PSNR above bicubic, and Worst is the least gain of any photo. "
        f"Detail is the strength of the fine detail, where the original has 1. "
        f"The first {MOST_SHOWN} are shown."
    )
    findings = Findings("What scenesr does for these photos", method, [table])
    write_page("findings.html", location, findings=findings, plots=[""], cards=cards)


def write_findings(location: files.Location, findings: Findings) -> None:
    write_page(
        "findings.html",
        location,
        findings=findings,
        plots=[_plot(t) for t in findings.tables],
        cards=[],
    )


def ballot(scored: Scored) -> dict[str, object]:
    """Two results in random order. The page names neither until the last vote is in."""
    sides = random.sample(list(enumerate(scored.attempts.values())), 2)
    return {"pictures": [inline(attempt.result) for _, attempt in sides], "first": sides[0][0]}


def write_vote(location: files.Location, methods: Sequence[str], ballots: Sequence[object]) -> None:
    write_page("vote.html", location, methods=list(methods), ballots=ballots)


def _busiest(scored: Scored) -> Window:
    height, width = (min(side, _CROP) for side in scored.truth.shape[:2])
    activity = cv2.blur(
        np.abs(cv2.Laplacian(luma(scored.truth), -1)), (width, height), anchor=(0, 0)
    )
    corners = activity[: len(activity) - height + 1, : activity.shape[1] - width + 1]
    top, left = np.unravel_index(corners.argmax(), corners.shape)
    return np.s_[top : top + height, left : left + width]


def _plot(table: Table) -> str:
    """Curves, or bars of the first column."""
    from matplotlib.figure import Figure

    if not 0 < len(table.rows) <= _MOST_BARS:
        return ""
    figure = Figure((5.6, 3.4), layout="constrained")
    axes = figure.subplots()
    if table.x_label:
        for name, row in table.rows.items():
            axes.plot(
                *zip(*sorted((float(x), y) for x, y in row.items()), strict=True),
                marker="o",
                label=name,
            )
        axes.set_xlabel(table.x_label)
        axes.legend()
    else:
        column = next(iter(next(iter(table.rows.values()))))
        names = [name.replace("$", r"\$") for name in table.rows]
        axes.barh(names, [row[column] for row in table.rows.values()])
        axes.set_xlabel(column)
        axes.invert_yaxis()
    file = io.BytesIO()
    figure.savefig(file, format="svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
