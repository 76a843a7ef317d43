"""The experiments of the two papers, on any photos."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from beam_jobs.evaluation.findings import Findings, Table
from beam_jobs.evaluation.scoring import Case, attempt
from beam_jobs.evaluation.trial import Trial
from beam_jobs.library.neighbors import Neighbor
from beam_jobs.library.search import Library
from sr_engine import metrics
from sr_engine.arrays import Bytes, Floats, size_of, to_bytes
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import back_project, blur, resize, scaled, with_long_side
from sr_engine.methods.self_similarity.recipe import PAPER, Recipe
from sr_engine.methods.self_similarity.synthesis import enlarge_from_self
from sr_engine.metrics import fine_detail
from sr_engine.studies import patch_statistics as statistics
from sr_engine.studies.likeness import texture_likeness

TEXTURE_CONTENDERS = ("bicubic", "prior", "texture-random", "texture")
_STUDY_SIDE, _PATCHES_A_BAND = 512, 12
_QUERY_SHRINKING = 8  # scenes are matched from an input this many times smaller
_OWN_SCALES = "internal (all scales)"
_STUDIO_RANGE = 219  # levels from black to white in BT.601 luma, on which scores are taken
_COARSE_NOISE_SIGMA = 0.2  # in the input's pixels
_BASELINE_ROUNDS = 8  # of back-projection, after bicubic
_LEAST_CONTRAST = 1  # level of standard deviation
_STAGES: dict[str, dict[str, Any]] = {
    "best match": {"inference": "best-match", "back_projection": False},
    "belief propagation": {"inference": "belief-propagation", "back_projection": False},
    "consensus": {"back_projection": False},
    "+ back-projection": {},
    "+ kernel regression": {"kernel_regression": True},
}


class _Means:
    """Gathers figures by row and column, for a table of their means."""

    def __init__(self) -> None:
        self._values = defaultdict[str, dict[str, list[float]]](lambda: defaultdict(list))

    def add(self, row: str, **figures: float) -> None:
        for name, value in figures.items():
            self._values[row][name].append(value)

    def rows(self) -> dict[str, dict[str, float]]:
        return {
            row: {name: fmean(v) for name, v in columns.items()}
            for row, columns in self._values.items()
        }


def patch_study(cases: Iterable[Case], library: Library) -> Findings:
    """Sun and Hays, figures 5 and 6."""
    means, count = [_Means() for _ in statistics.MEASURES], 0
    for case in cases:
        grey = _study_grey(case.truth)
        queries = statistics.draw_queries(grey, _PATCHES_A_BAND, np.random.default_rng(case.seed))
        edges = statistics.GRADIENT_EDGES
        centres = (edges[:-1] + edges[1:])[queries.bands] / 2
        for name, examples in _example_sets(case, grey, library).items():
            if examples and len(queries.bands):
                values = statistics.measure(queries, examples, hide_own_place=name == _OWN_SCALES)
                for mean, row in zip(means, values, strict=True):
                    for centre, value in zip(centres, row, strict=True):
                        mean.add(name, **{f"{centre:g}": float(value)})
        count += len(queries.bands)
    return Findings(
        "Which examples could best double these photos?",
        f"Sun and Hays, section 3.1, on {count} patches of 5 x 5 at {_STUDY_SIDE} pixels. Lower is better.",
        [
            Table(title, "Examples", mean.rows(), "Mean gradient magnitude")
            for title, mean in zip(statistics.MEASURES, means, strict=True)
        ],
    )


def _example_sets(case: Case, grey: Floats, library: Library) -> dict[str, list[Floats]]:
    """The four sources of example patches that the paper compares.

    "Limited" starts from half the photo's size, which is all that a real upscaler would have.
    """
    small = to_bytes(resize(case.truth, scaled(size_of(case.truth), 1 / _QUERY_SHRINKING)))
    half = resize(grey, scaled(size_of(grey), 0.5))
    return {
        "scene matches": _greys(library.nearest(small, keep=case.allows).found),
        "random scenes": _greys(library.random(case.seed, keep=case.allows).found),
        _OWN_SCALES: statistics.internal_scales(grey),
        "internal (limited)": statistics.internal_scales(half),
    }


def texture_study(cases: Iterable[Case], trial: Trial, library: Library) -> Findings:
    """Sun and Hays, figure 12, with noise as a control."""
    means = _Means()
    for case in cases:
        results = {name: attempt(case, name, trial, library).result for name in TEXTURE_CONTENDERS}
        results |= _noise_controls(case, trial.scale, results["prior"], results["texture"])
        for name, result in results.items():
            score = metrics.score(result, case.truth, case.small)
            likeness = texture_likeness(luma(result), luma(case.truth), trial.scale)
            means.add(name, likeness=likeness, gain=score.gain, detail=score.detail)
    return Findings(
        "Do matched scenes give truer texture than random ones?",
        f"Sun and Hays, figure 12, at {trial.scale}x. "
        "The noise is as strong as the texture that it stands in for.",
        [Table("Likeness of texture to the truth", "Method", means.rows())],
    )


def _noise_controls(case: Case, scale: int, prior: Bytes, texture: Bytes) -> dict[str, Bytes]:
    """The prior's result, with enough noise to give it as much fine detail as the texture's has."""
    wanted, present = (fine_detail(luma(result), scale).var() for result in (texture, prior))
    white = np.random.default_rng(case.seed).standard_normal(size_of(case.truth), np.float32)
    controls = {}
    for name, noise in (("white", white), ("coarse", blur(white, scale * _COARSE_NOISE_SIGMA))):
        fine = fine_detail(noise, scale)
        added = fine * np.sqrt(np.maximum(wanted - present, 0) / fine.var())
        controls[f"prior + {name} noise"] = to_bytes(prior + added[..., None])
    return controls


def self_study(cases: Iterable[Case], trial: Trial) -> Findings:
    """Ružić et al., table 1 and figures 4 and 5."""
    by_photo, stages = _Means(), {"As published": _Means(), "With the improvements": _Means()}
    for case in cases:
        for means, start in zip(stages.values(), (PAPER, Recipe()), strict=True):
            scores = _stage_scores(case, start)
            for name, score in scores.items():
                means.add(name, gain=score.gain, ssim=score.ssim)
            if start is PAPER and (figures := _table_row(case, trial, scores["+ back-projection"])):
                for row in (f"{case.photo.path} ({case.photo.id[:6]})", "mean"):
                    by_photo.add(row, **figures)
    table_1 = dict(sorted(by_photo.rows().items(), key=lambda row: row[0] == "mean"))
    return Findings(
        "What does each stage of the self method add?",
        f"Ružić et al., at {trial.scale}x. RMSE is over the truth's standard deviation; "
        "the paper does not say how it is normalised.",
        [
            *(Table(title, "Stage", means.rows()) for title, means in stages.items()),
            Table("Table 1, as published", "Photo", table_1),
        ],
    )


def _stage_scores(case: Case, start: Recipe) -> dict[str, metrics.Score]:
    levels, size = case.small.levels(), size_of(case.truth)
    results = {
        "bicubic + back-projection": back_project(
            resize(levels, size), levels, rounds=_BASELINE_ROUNDS
        )
    }
    for name, changes in _STAGES.items():
        recipe = replace(start, **changes)
        results[name] = enlarge_from_self(levels, size, recipe, lossy=case.small.lossy)
    return {
        name: metrics.score(to_bytes(result), case.truth, case.small)
        for name, result in results.items()
    }


def _table_row(case: Case, trial: Trial, ours: metrics.Score) -> dict[str, float]:
    """A photo's figures for the paper's table 1, or none if it is too flat to normalise by."""
    if (contrast := luma(case.truth).std() * _STUDIO_RANGE / 255) <= _LEAST_CONTRAST:
        return {}
    bicubic = attempt(case, "bicubic", trial, None).score
    rmse, bicubic_rmse = (255 * 10 ** (-score.psnr / 20) / contrast for score in (ours, bicubic))
    return {
        "rmse": float(rmse),
        "bicubic_rmse": float(bicubic_rmse),
        "ssim": ours.ssim,
        "bicubic_ssim": bicubic.ssim,
    }


def _study_grey(rgb: Bytes) -> Floats:
    return resize(luma(rgb), with_long_side(size_of(rgb), min(_STUDY_SIDE, max(size_of(rgb)))))


def _greys(matches: list[Neighbor]) -> list[Floats]:
    return [_study_grey(match.load(long_side=_STUDY_SIDE).rgb()) for match in matches]
