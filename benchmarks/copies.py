"""Naming and recovering edited copies of library photos, beside perceptual hashes."""

import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import cyclopts
import imagehash
import numpy as np
import pdqhash
import PIL.Image

from beam_jobs import api
from sr_engine.arrays import Mask

_PERFECT_DB = 50
# Each hash as bits, and the most that may differ: the usual limit for pHash, and a loose one for PDQ.
_HASHES: dict[str, tuple[Callable[[PIL.Image.Image], Mask], int]] = {
    "pHash": (lambda image: imagehash.phash(image).hash.ravel(), 10),
    "PDQ": (lambda image: pdqhash.compute(np.asarray(image))[0] > 0, 90),
}


def main(copies: Path, *, library: Path, index: Path, scale: int = 4) -> None:
    """`copies/copies/KIND/NAME.*` is a copy of `library/NAME.jpg`.

    `copies/truth/KIND/NAME.png` is its right enlargement by `scale`. Where `copies/covered/KIND/NAME.png`
    is white, an edit covers the photo, and the result is not scored.
    """
    paths, photos = sorted(copies.glob("copies/*/*")), sorted(library.iterdir())
    named = {name: _by_hash(paths, photos, *how) for name, how in _HASHES.items()}
    matches = api.match(paths, index)
    named["scenesr"] = [Path(m.path).stem if m.kind == "original" else "" for m in matches]
    with tempfile.TemporaryDirectory() as out:
        results = api.upscale(paths, out, api.Settings(scale=scale), index=index)
        scores = [
            _decibels(Path(o.output), path, copies) for o, path in zip(results, paths, strict=True)
        ]
    _print_table(paths, named, scores)


def _print_table(paths: list[Path], named: dict[str, list[str]], scores: list[float]) -> None:
    """`named` has, for each way of matching, the photo that it named for each copy, or ""."""
    rows = defaultdict(list)
    for number, path in enumerate(paths):
        row = [*(100 * (names[number] == path.stem) for names in named.values()), scores[number]]
        rows[path.parent.name].append(row)
    rows["All"] = [row for some in rows.values() for row in some]
    print(
        "| Kind |",
        " | ".join(f"{name}, %" for name in named),
        "| Recovered, dB |\n|---|---|---|---|---|",
    )
    for kind, some in rows.items():
        *shares, decibels = np.mean(some, axis=0)
        print(f"| {kind} |", " | ".join(f"{share:.0f}" for share in shares), f"| {decibels:.1f} |")
    for name, names in named.items():
        wrong = sum(found not in ("", path.stem) for found, path in zip(names, paths, strict=True))
        print(f"{name} named a wrong photo for {wrong} of {len(paths)}.")


def _by_hash(
    paths: list[Path], photos: list[Path], bits: Callable[[PIL.Image.Image], Mask], limit: int
) -> list[str]:
    """For each copy, the name of the photo with the nearest hash, or "" if none is near enough."""
    ours, theirs = (
        np.array([bits(PIL.Image.open(p).convert("RGB")) for p in some]) for some in (paths, photos)
    )
    distances = (ours[:, None] != theirs).sum(axis=2)
    return [photos[row.argmin()].stem if row.min() <= limit else "" for row in distances]


def _decibels(result: Path, copy: Path, folder: Path) -> float:
    truth, covered = (
        folder / part / copy.parent.name / f"{copy.stem}.png" for part in ("truth", "covered")
    )
    errors = np.square(api.read_image(result).rgb() - api.read_image(truth).rgb().astype(float))
    if covered.exists():
        errors = errors[api.read_image(covered).rgb()[..., 0] == 0]
    return min(float(10 * np.log10(255**2 / (errors.mean() + 1e-9))), _PERFECT_DB)


if __name__ == "__main__":
    cyclopts.run(main)
