"""The ways to enlarge. The command line, the API, `serve` and `evaluate` all follow from `METHODS`.

To add one, write a module here with a function `enlarge(request)`, and give it an entry below.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from sr_engine.limits import MAX_OUTPUT_PIXELS, MAX_TEXTURE_PIXELS

if TYPE_CHECKING:
    from beam_jobs.query.request import Request
    from sr_engine.imaging.image import Image


@dataclass(frozen=True, kw_only=True)
class Method:
    module: str
    """It is imported on first use, so that the command line's help stays quick."""
    summary: str
    """For that help, as a sentence that follows the method's name."""
    index: Literal["needed", "used", "unused"]
    settings: tuple[str, ...] = ()
    """The fields of `Settings` that it takes beyond those that all methods share."""
    takes_references: bool = False
    has_best_scale: bool = False
    max_pixels: int = MAX_OUTPUT_PIXELS

    def enlarge(self, request: Request) -> Image:
        return import_module(f"{__name__}.{self.module}").enlarge(request)


METHODS = {
    "restore": Method(
        module="restore",
        summary="takes true detail from photos of the same place and makes the rest crisp",
        index="used",
        settings=("detail",),
        takes_references=True,
        has_best_scale=True,
    ),
    "texture": Method(
        module="texture",
        summary="adds the textures of similar scenes",
        index="needed",
        settings=("detail",),
        max_pixels=MAX_TEXTURE_PIXELS,
    ),
    "self": Method(
        module="self_similarity",
        summary="needs only the input",
        index="unused",
        settings=("paper", "inference", "kernel_regression"),
    ),
    "bicubic": Method(module="bicubic", summary="only interpolates", index="unused"),
}
