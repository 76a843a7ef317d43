"""What can be asked for. This module is light enough for the command line's help."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Final, Literal, get_args

from beam_jobs.query.methods import METHODS, Method
from sr_engine.errors import ImageError, UsageError
from sr_engine.imaging.formats import Format, format_named
from sr_engine.limits import MAX_INPUT_PIXELS
from sr_engine.methods.self_similarity.recipe import Inference

if TYPE_CHECKING:
    MethodName = str
else:
    MethodName = Literal[*METHODS]  # from which the command line takes its choices
DEFAULT_SCALE, MAX_SCALE = 4, 8
BEST: Final = "best"
DEFAULT_DETAIL = 0.5
_MEGAPIXEL = 10**6
_MOST_WIDTH = 2**32 - 1  # that a record or a query can state


def methods_that(have: Callable[[Method], bool]) -> str:
    """The names of the methods for which `have` is true, joined for a message."""
    return " or ".join(name for name, method in METHODS.items() if have(method))


def _is_a_width(width: object) -> bool:
    return isinstance(width, Real) and 2 <= float(width) <= _MOST_WIDTH and width % 1 == 0


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to enlarge.

    Parameters
    ----------
    method
        {methods}.
    scale
        How many times larger, above 1 and up to 8. The default is 4. With restore, best gives each
        input the largest size that true detail supports, or 4 where nothing matches.
    width
        The result's width in pixels, in place of a scale.
    detail
        How much plausible detail restore and texture add: 0 invents nothing, the default of 0.5
        is crisp and natural, and 1 is the boldest.
    paper
        Run the self method exactly as published, without the improvements.
    inference
        How the self method solves its random field. The default is consensus.
    kernel_regression
        End the self method with steering kernel regression, which smooths along edges.
    format
        The results' file format.
    strip
        Leave out the input's EXIF, XMP, IPTC and text. Its colour profile and density stay.
    """

    method: MethodName = "restore"
    scale: float | Literal["best"] | None = None
    width: int | None = None
    detail: float | None = None
    paper: bool = False
    inference: Inference | None = None
    kernel_regression: bool = False
    format: Format = "png"
    strip: bool = False

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise UsageError(f"the method must be one of {', '.join(METHODS)}, not {self.method!r}")
        self._check_size()
        self._check_own_settings()
        object.__setattr__(self, "format", format_named(self.format))
        if self.width is not None:
            object.__setattr__(self, "width", int(self.width))
        elif self.scale is None:
            object.__setattr__(self, "scale", DEFAULT_SCALE)
        if self.detail is None and "detail" in METHODS[self.method].settings:
            object.__setattr__(self, "detail", DEFAULT_DETAIL)

    def _check_size(self) -> None:
        if self.width is not None and self.scale is not None:
            raise UsageError("give either a scale or a width")
        if self.width is not None and not _is_a_width(self.width):
            raise UsageError(
                f"the width must be a whole number of pixels from 2 to {_MOST_WIDTH}, "
                f"not {self.width!r}"
            )
        if self.scale == BEST:
            if not METHODS[self.method].has_best_scale:
                names = methods_that(lambda method: method.has_best_scale)
                raise UsageError(f"only the {names} method has a best scale, not {self.method}")
        elif self.scale is not None and (
            isinstance(self.scale, str) or not 1 < self.scale <= MAX_SCALE
        ):
            given = self.scale if isinstance(self.scale, str) else f"{self.scale:g}"
            raise UsageError(
                f"the scale must be above 1 and at most {MAX_SCALE}, or best, not {given}"
            )

    def _check_own_settings(self) -> None:
        """A setting that only some methods take counts as given unless it is None or False."""
        for name in (name for method in METHODS.values() for name in method.settings):
            is_set = getattr(self, name) is not None and getattr(self, name) is not False
            if is_set and name not in METHODS[self.method].settings:
                owners = " or ".join(key for key, one in METHODS.items() if name in one.settings)
                raise UsageError(
                    f"--{name.replace('_', '-')} is a setting of the {owners} method, "
                    f"not of {self.method}"
                )
        if self.inference not in (None, *get_args(Inference)):
            raise UsageError(f"inference must be one of {', '.join(get_args(Inference))}")
        if self.detail is not None and not 0 <= self.detail <= 1:
            raise UsageError(f"detail must be from 0 to 1, not {self.detail:g}")

    def output_size(
        self, size: tuple[int, int], best: tuple[int, int] | None = None
    ) -> tuple[int, int]:
        """The result's (height, width) for an input of this size, or an `ImageError` past a limit.

        `best` is the largest size that true detail supports, if any does.
        """
        if size[0] * size[1] > MAX_INPUT_PIXELS:
            raise ImageError(
                f"larger than the limit of {MAX_INPUT_PIXELS // _MEGAPIXEL} megapixels for an input"
            )
        limit = METHODS[self.method].max_pixels
        if self.scale == BEST:
            height, width = best or (DEFAULT_SCALE * size[0], DEFAULT_SCALE * size[1])
            shrink = min(math.sqrt(limit / (height * width)), 1)
            return int(height * shrink), int(width * shrink)
        scale = self.width / size[1] if self.width else self.scale or 0
        if not 1 < scale <= MAX_SCALE:
            raise ImageError(
                f"it is {size[1]} pixels wide, so its result can be {size[1] + 1} to {MAX_SCALE * size[1]}"
            )
        height, width = (round(side * scale) for side in size)
        if height * width > limit:
            raise ImageError(
                f"a {width} x {height} result would pass the limit of {limit // _MEGAPIXEL} megapixels"
            )
        return height, width

    @property
    def uses_library(self) -> bool:
        return METHODS[self.method].index != "unused"

    def label(self) -> str:
        """For a result's name, such as "restore-x4"."""
        if self.scale == BEST:
            return f"{self.method}-{BEST}"
        return f"{self.method}-w{self.width}" if self.width else f"{self.method}-x{self.scale:g}"


Settings.__doc__ = str(Settings.__doc__).format(
    methods="; ".join(f"{name} {method.summary}" for name, method in METHODS.items())
)
