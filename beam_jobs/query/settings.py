"""What can be asked for. This module is light enough for the command line's help."""

from dataclasses import dataclass
from typing import Literal, get_args

from sr_engine.errors import ImageError, UsageError

Method = Literal["texture", "bicubic"]
METHODS: tuple[Method, ...] = get_args(Method)
MAX_SCALE = 8
MAX_OUTPUT_PIXELS = 64_000_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to enlarge.

    Parameters
    ----------
    method
        How the detail is found.
    scale
        How many times larger, above 1 and up to 8.
    detail
        How much texture the texture method adds, from 0 to 1.
    """

    method: Method = "texture"
    scale: float = 4
    detail: float = 0.5

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise UsageError(f"the method must be one of {', '.join(METHODS)}, not {self.method!r}")
        if not 1 < self.scale <= MAX_SCALE:
            raise UsageError(
                f"the scale must be above 1 and at most {MAX_SCALE}, not {self.scale:g}"
            )
        if not 0 <= self.detail <= 1:
            raise UsageError(f"detail must be from 0 to 1, not {self.detail:g}")

    def output_size(self, size: tuple[int, int]) -> tuple[int, int]:
        height, width = (round(side * self.scale) for side in size)
        if height * width > MAX_OUTPUT_PIXELS:
            limit = MAX_OUTPUT_PIXELS // 10**6
            raise ImageError(
                f"a {width} x {height} result would pass the limit of {limit} megapixels"
            )
        return height, width
