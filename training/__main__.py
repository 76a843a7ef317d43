"""`python -m training PHOTOS [ASSET...]`"""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, get_args

import cyclopts

from sr_engine import assets
from training import fusion, layout, prior, scenes, words
from training.photos import load_photos

Asset = Literal["textons", "words", "layout", "weights", "sharpness", "prior", "fusion"]


def main(photos: Path, *wanted: Asset, effort: float = 1.0) -> None:
    """Rebuild shipped assets in place, by default all, each after those that it depends on.

    Parameters
    ----------
    photos
        A folder of a few thousand sharp, varied photos.
    wanted
        The assets to rebuild.
    effort
        A factor on the networks' training steps.
    """
    loaded, out = load_photos(photos), assets.FOLDER
    builders: dict[Asset, Callable[[], None]] = {
        "textons": lambda: scenes.fit_textons(loaded, out),
        "words": lambda: words.fit_words(loaded, out),
        "layout": lambda: layout.train(loaded, out, steps=round(2_500 * effort)),
        "weights": lambda: scenes.fit_weights(loaded, out),
        "sharpness": lambda: scenes.fit_blur_cut(loaded, out),
        "prior": lambda: prior.train(loaded, out, steps=round(52_000 * effort)),
        "fusion": lambda: fusion.train(loaded, out, steps=round(4_500 * effort)),
    }
    for name in get_args(Asset):
        if name in wanted or not wanted:
            print(f"Building {name}")
            builders[name]()
            assets.arrays.cache_clear()


cyclopts.run(main)
