"""A user's own upscaling network, in ONNX, as OpenModelDB's models come."""

import numpy as np

from sr_engine import assets
from sr_engine.arrays import Floats, Size, size_of
from sr_engine.errors import ImageError, UsageError
from sr_engine.imaging.resample import fitted, resize, scaled
from sr_engine.tiles import tiles

_TILE, _MARGIN = 224, 16  # input pixels
_MULTIPLE = (
    16  # of which a tile's sides are, since many networks halve them or cut them into windows
)
_LEAST_FIXED_SIDE = 32
_LARGEST_SCALE = 16
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_TRIAL_SIDE = 64
_TRIAL_ERROR = 32  # levels by which an enlarged test card may differ from the card, on average


class Upscaler:
    """Takes one NCHW batch of RGB from 0 to 1, in half or full precision, and enlarges it a whole
    number of times. Any other network is refused with a `UsageError` that says why.
    """

    def __init__(self, onnx: bytes) -> None:
        try:
            self._session = assets.open_network(onnx)
        except Exception as error:  # onnxruntime's errors share no narrower base
            if "external" in str(error).lower():
                raise UsageError("its weights are in another file; export it as one file") from None
            raise UsageError(
                f"it is not an ONNX model that can be loaded ({_gist(error)})"
            ) from None
        inputs = self._session.get_inputs()
        if len(inputs) != 1:
            raise UsageError(f"it takes {len(inputs)} inputs, and an upscaler takes one picture")
        self._name, kind, shape = inputs[0].name, inputs[0].type, inputs[0].shape
        if kind not in _TYPES:
            raise UsageError(f"it takes {kind}, not float32 or float16")
        fixed = [side if isinstance(side, int) else None for side in shape or [None] * 4]
        if len(fixed) != 4 or fixed[0] not in (None, 1) or fixed[1] not in (None, 3):
            raise UsageError(f"it takes the shape {shape}, not [1, 3, height, width]")
        self._dtype, self._fixed = _TYPES[kind], fixed[2:]
        least = min(filter(None, self._fixed), default=_TILE + 2 * _MARGIN)
        if least < _LEAST_FIXED_SIDE:
            raise UsageError(f"it takes only pictures of {least} pixels, too few to work in tiles")
        self._margin = min(_MARGIN, least // 4)
        self._tile = least - 2 * self._margin
        self.scale = self._try_out()

    def enlarge(self, small: Floats, size: Size) -> Floats:
        """(H, W, 3) levels at `size`, in as many passes as that takes. One at 1x only retouches."""
        if self.scale == 1:
            return self._pass(resize(small, size), size)
        before = scaled(size, 1 / self.scale)
        if before[0] > len(small) and before[1] > small.shape[1]:
            small = self.enlarge(small, before)
        return self._pass(small, size)

    def _pass(self, small: Floats, size: Size) -> Floats:
        """Tiles fade into each other, since a network may see further than any margin."""
        scale = min(self.scale, -(-size[0] // len(small)))
        large = np.zeros((*scaled(size_of(small), scale), 3), np.float32)
        for tile in tiles(size_of(small), self._tile, self._margin):
            part = small[tile.padded()]
            height, width = scaled(size_of(part), self.scale)
            enlarged = fitted(self._run(part)[:height, :width], scaled(size_of(part), scale))
            large[tile.padded(scale)] += enlarged * tile.feather(scale)[..., None]
        return fitted(large, size)

    def _run(self, small: Floats) -> Floats:
        """The network's output for the levels once padded below and to the right."""
        pads = [
            (0, full - side) for side, full in zip(size_of(small), self._padded(small), strict=True)
        ]
        planes = np.pad(small.transpose(2, 0, 1).clip(0, 255) / 255, [(0, 0), *pads], "symmetric")
        try:
            output = self._session.run(None, {self._name: planes[None].astype(self._dtype)})[0]
        except Exception as error:
            raise ImageError(f"the model failed ({_gist(error)})") from None
        if np.ndim(output) != 4 or output.shape[:2] != (1, 3):
            raise ImageError(
                f"the model gives the shape {list(np.shape(output))}, not an RGB picture"
            )
        if not np.isfinite(output).all():
            raise ImageError("the model gives values that are not numbers")
        return 255 * np.ascontiguousarray(output[0].transpose(1, 2, 0), np.float32).clip(0, 1)

    def _padded(self, small: Floats) -> Size:
        height, width = (
            fixed or max(side + -side % _MULTIPLE, _TRIAL_SIDE)
            for side, fixed in zip(size_of(small), self._fixed, strict=True)
        )
        return height, width

    def _try_out(self) -> int:
        """Its scale, from a test card of three colour ramps, which also shows up another range."""
        height, width = (fixed or _TRIAL_SIDE for fixed in self._fixed)
        y, x = np.mgrid[40 : 215 : height * 1j, 40 : 215 : width * 1j]
        card = np.dstack([x, y, 255 - x]).astype(np.float32)
        try:
            large = self._run(card)
        except ImageError as error:
            raise UsageError(str(error)) from None
        scale = len(large) // height
        if not 1 <= scale <= _LARGEST_SCALE or size_of(large) != (scale * height, scale * width):
            raise UsageError(
                f"it turns {width} x {height} pixels into {large.shape[1]} x {len(large)}, "
                f"which is not a whole scale from 1 to {_LARGEST_SCALE}"
            )
        if np.abs(resize(large, (height, width)) - card).mean() > _TRIAL_ERROR:
            raise UsageError("its output does not resemble its input; both must be RGB from 0 to 1")
        return scale


def _gist(error: Exception) -> str:
    return " ".join(str(error).rpartition(" : ")[2].split())[:200]
