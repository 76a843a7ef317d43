"""`python -m training PHOTOS [ASSET...]`"""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import cyclopts

from sr_engine import assets
from sr_engine.arrays import Bytes
from sr_engine.errors import UsageError
from sr_engine.methods.upscaler import Upscaler
from training import (
    carry_over,
    detectors,
    erasure,
    fusion,
    layout,
    plausible,
    prior,
    scenes,
    validation,
    words,
)
from training.photos import load_photos

Asset = Literal[
    "textons",
    "words",
    "layout",
    "weights",
    "sharpness",
    "prior",
    "fusion",
    "plausible",
    "carry_over",
    "erasure",
]
_HELD_OUT = 60  # photos, and at most a quarter of them
_STEPS = {
    "layout": 2_500,
    "prior": 52_000,
    "fusion": 7_500,
    "plausible": plausible.STEPS,
    "detector": detectors.STEPS,
}


class Recipe(NamedTuple):
    """How an asset is built, and how it is scored on held-out photos. Higher is better."""

    build: Callable[[], None]
    measure: Callable[[list[Bytes]], float]
    dependents: tuple[Asset, ...] = ()
    """Assets that are fitted to this one, and so are rebuilt and replaced together with it."""


def main(
    photos: Path,
    *wanted: Asset,
    teacher: Path | None = None,
    effort: float = 1.0,
    out: Path = Path("trained"),
) -> None:
    """Rebuild assets, by default all. A shipped one is replaced only if the new one scores better.

    Parameters
    ----------
    photos
        A folder of a few thousand sharp, varied photos. The first 60 by name, or a quarter of a
        smaller folder, are held out for scoring.
    wanted
        The assets to rebuild.
    teacher
        An upscaler in ONNX, from which the plausible layer learns crisp edges.
    effort
        A factor on the networks' training steps.
    out
        The folder that keeps the new assets, better or not.
    """
    if (not wanted or {"prior", "plausible"} & set(wanted)) and teacher is None:
        raise SystemExit("Rebuilding the prior or the plausible layer needs a --teacher.")
    upscaler = _read_teacher(teacher) if teacher else None
    loaded = load_photos(photos)
    count = max(1, min(_HELD_OUT, len(loaded) // 4))
    waiting = [name for name in get_args(Asset) if name in wanted or not wanted]
    while waiting:
        folder = out / waiting[0]
        recipes = _recipes(loaded[count:], upscaler, effort, folder)
        group = {waiting[0], *recipes[waiting[0]].dependents}
        if "weights" in group:  # search assets that are rebuilt in one run have to fit each other
            group |= {name for name in waiting if "weights" in recipes[name].dependents}
        _rebuild({name: recipes[name] for name in recipes if name in group}, loaded[:count], folder)
        waiting = [name for name in waiting if name not in group]


def _read_teacher(path: Path) -> Upscaler:
    try:
        return Upscaler(path.read_bytes())
    except (UsageError, OSError) as error:
        raise SystemExit(f"The teacher cannot be used: {error}") from None


def _recipes(
    photos: list[Bytes], teacher: Upscaler | None, effort: float, out: Path
) -> dict[Asset, Recipe]:
    """In the order in which they build on each other."""

    steps = {name: max(2, round(usual * effort)) for name, usual in _STEPS.items()}

    def teach() -> None:
        assert teacher
        plausible.train(photos, teacher, out, steps=steps["plausible"])

    def search(build: Callable[[], None]) -> Recipe:
        return Recipe(build, validation.retrieval, ("weights",))

    def detector(
        file: str, examples: detectors.Examples, measure: Callable[[list[Bytes]], float]
    ) -> Recipe:
        return Recipe(
            lambda: detectors.train(examples(photos), out / file, steps=steps["detector"]), measure
        )

    return {
        "textons": search(lambda: scenes.fit_textons(photos, out)),
        "words": search(lambda: words.fit_words(photos, out)),
        "layout": search(lambda: layout.train(photos, out, steps=steps["layout"])),
        "weights": search(lambda: scenes.fit_weights(photos, out)),
        "sharpness": Recipe(lambda: scenes.fit_blur_cut(photos, out), validation.blur_filter),
        "prior": Recipe(
            lambda: prior.train(photos, out, steps=steps["prior"]),
            validation.prior_gain,
            ("fusion", "plausible", "carry_over"),
        ),
        "fusion": Recipe(
            lambda: fusion.train(photos, out, steps=steps["fusion"]),
            validation.fusion_gain,
            ("carry_over",),
        ),
        "plausible": Recipe(teach, validation.likeness),
        "carry_over": detector("carry_over.onnx", carry_over.examples, validation.carry_over_score),
        "erasure": detector("erasure.onnx", erasure.examples, validation.erasure_score),
    }


def _rebuild(group: dict[Asset, Recipe], held_out: list[Bytes], out: Path) -> None:
    """Build the assets in a copy of the shipped ones, and ship them if every score is better."""
    shipped = assets.FOLDER
    measures = list(dict.fromkeys(recipe.measure for recipe in group.values()))
    before = [measure(held_out) for measure in measures]
    trial = _copy_of_assets(shipped, out)
    try:
        for name, recipe in group.items():
            print(f"Building {name}")
            assets.use_folder(out)  # each time, so that what was just built is loaded
            recipe.build()
        assets.use_folder(out)
        after = [measure(held_out) for measure in measures]
    finally:
        assets.use_folder(shipped)
    for measure, old, new in zip(measures, before, after, strict=True):
        print(f"{measure.__name__}: {old:.4f} as shipped, {new:.4f} as rebuilt")
    is_better = all(new > old for old, new in zip(before, after, strict=True))
    for path in trial if is_better else ():
        shutil.copyfile(path, shipped / path.name)
    print("Replaced the shipped" if is_better else "Kept the shipped", ", ".join(group))


def _copy_of_assets(shipped: Path, out: Path) -> list[Path]:
    out.mkdir(parents=True, exist_ok=True)
    paths = [path for path in shipped.iterdir() if path.suffix in (".npz", ".onnx")]
    return [Path(shutil.copy(path, out)) for path in paths]


if __name__ == "__main__":
    cyclopts.run(main)
