"""Colour that a file states in numbers, without a profile.

Samples are brought to sRGB's tone curve, which the methods were made for. Primaries other than
sRGB's are kept, in an ICC profile, since every result format can carry one.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from sr_engine.arrays import Floats

Chromaticities = tuple[float, ...]
"""The x and y of white, red, green and blue, in the order of PNG's cHRM."""

_D65, _ILLUMINANT_C = (0.3127, 0.3290), (0.310, 0.316)
_P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
_SMPTE_C = (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070)
_SRGB = (*_D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060)
# The code points are those of ITU-T H.273, tables 2 and 3.
_PRIMARIES: dict[int, Chromaticities] = {
    4: (*_ILLUMINANT_C, 0.670, 0.330, 0.210, 0.710, 0.140, 0.080),
    5: (*_D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),
    6: _SMPTE_C,
    7: _SMPTE_C,
    8: (*_ILLUMINANT_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),
    9: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),  # BT.2020
    11: (0.314, 0.351, *_P3),  # DCI-P3
    12: (*_D65, *_P3),  # Display P3
    22: (*_D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),
}
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}  # the curves of video cameras are shown as sRGB's
_PQ, _HLG = 16, 18
_USUAL_GAMMA, _GAMMA_TOLERANCE = 2.2, 0.03
_PLAUSIBLE_GAMMAS = (0.1, 10)
_SAME_CHROMATICITY = 0.002
_NARROW_BLACK, _NARROW_SPAN = 16 / 256, 219 / 256

_WHITE_NITS = 203  # of paper in an HDR picture (ITU-R BT.2408)
_HLG_PEAK, _HLG_GAMMA = 1000 / _WHITE_NITS, 1.2  # of the reference display; white is 1
_LOWEST_KNEE = 0.5  # light below this share of white is always left as it is
_PEAK_PERCENTILE = 99.9
_GAMUT_SLACK = 0.05  # of white; compression alone puts colours this far outside sRGB
_ICC_CICP = b"cicp\0\0\0\0"
_ICC_DATE = slice(24, 36)


@dataclass(frozen=True)
class StatedColour:
    """How samples stand for light. The default is sRGB."""

    chromaticities: Chromaticities = _SRGB
    gamma: float | None = None
    """Light is the sample to this power."""
    hdr_curve: int | None = None
    narrow_range: bool = False

    @classmethod
    def of_code_points(cls, primaries: int, transfer: int, *, narrow_range: bool = False) -> Self:
        """From PNG's cICP, or from the nclx of AVIF and HEIC. Unknown codes mean sRGB."""
        hdr_curve = transfer if transfer in (_PQ, _HLG) else None
        return cls(_PRIMARIES.get(primaries, _SRGB), _GAMMAS.get(transfer), hdr_curve, narrow_range)

    @classmethod
    def of_numbers(cls, chromaticities: Chromaticities | None, gamma: float | None) -> Self:
        """From PNG's cHRM and gAMA, or TIFF's tags. Numbers that make no sense are ignored."""
        if not chromaticities or not _is_another_gamut(chromaticities):
            chromaticities = _SRGB
        if not gamma or not _PLAUSIBLE_GAMMAS[0] <= gamma <= _PLAUSIBLE_GAMMAS[1]:
            gamma = None
        elif chromaticities == _SRGB and abs(gamma - _USUAL_GAMMA) < _GAMMA_TOLERANCE:
            gamma = None  # this is how PNG writers say sRGB
        return cls(chromaticities, gamma)

    @classmethod
    def of_hdr_profile(cls, profile: bytes | None) -> Self | None:
        """From the `cicp` tag of ICC 4.4, if it names PQ or HLG."""
        codes = (profile or b"").partition(_ICC_CICP)[2][:2]
        return cls.of_code_points(*codes) if len(codes) == 2 and codes[1] in (_PQ, _HLG) else None

    def convert(
        self, colour: NDArray[Any], *, is_animated: bool
    ) -> tuple[NDArray[Any], bytes | None]:
        """(H, W) or (H, W, 3) samples on sRGB's curve, of the same dtype, and their profile.

        If `is_animated`, HDR is mapped alike whatever a frame shows, so that it does not flicker.
        """
        top, gamut = np.iinfo(colour.dtype).max, self.chromaticities
        if self.hdr_curve or self.gamma or self.narrow_range:
            signal = np.arange(top + 1, dtype=np.float32) / top
            if self.narrow_range:
                signal = np.clip((signal * top / (top + 1) - _NARROW_BLACK) / _NARROW_SPAN, 0, 1)
            if self.hdr_curve:
                light, gamut = self._tone_mapped(colour, signal, is_animated)
                colour = np.rint(_to_srgb_curve(light) * top).astype(colour.dtype)
            else:
                table = _to_srgb_curve(signal**self.gamma) if self.gamma else signal
                colour = np.rint(table * top).astype(colour.dtype)[colour]
        return colour, _profile(gamut) if gamut != _SRGB and colour.ndim == 3 else None

    def _tone_mapped(
        self, colour: NDArray[Any], signal: Floats, is_animated: bool
    ) -> tuple[Floats, Chromaticities]:
        """Light from 0 to 1 and its primaries, which are sRGB's if those lose nothing.

        `signal` gives the value from 0 to 1 of each possible sample.
        """
        to_xyz, gamut = _to_xyz(self.chromaticities), self.chromaticities
        if self.hdr_curve == _PQ:
            light = np.atleast_3d((_pq_nits(signal) / _WHITE_NITS)[colour])
        else:
            light = np.atleast_3d(_hlg_scene_light(signal)[colour])
            luminance = light @ to_xyz[1:2].T if colour.ndim == 3 else light
            light *= luminance ** (_HLG_GAMMA - 1) * _HLG_PEAK
        if colour.ndim == 3 and not is_animated and gamut[:2] == _D65:
            in_srgb = cv2.transform(light, np.linalg.inv(_to_xyz(_SRGB)) @ to_xyz)
            if np.percentile(-in_srgb.min(axis=2), _PEAK_PERCENTILE) < _GAMUT_SLACK:
                light, gamut = in_srgb, _SRGB
        brightest = np.maximum(light.max(axis=2), _LOWEST_KNEE)
        peak = _HLG_PEAK if is_animated else np.percentile(brightest, _PEAK_PERCENTILE)
        light *= (_rolled_off(brightest, float(peak)) / brightest)[..., None]
        return light.reshape(colour.shape), gamut


ADOBE_RGB = StatedColour((*_D65, 0.640, 0.330, 0.210, 0.710, 0.150, 0.060), gamma=563 / 256)


def _rolled_off(light: Floats, peak: float) -> Floats:
    """Reinhard's curve above a knee that sinks as the peak rises. It takes the peak to 1."""
    if peak <= 1:
        return light
    knee = _LOWEST_KNEE + (1 - _LOWEST_KNEE) / peak
    over, most = np.maximum(light - knee, 0) / (1 - knee), (peak - knee) / (1 - knee)
    curve = np.minimum(over * (1 + over / most**2) / (1 + over), 1)
    return np.minimum(light, knee) + (1 - knee) * curve


def _pq_nits(signal: Floats) -> Floats:
    """The EOTF of ITU-R BT.2100, table 4."""
    m1, m2, c1, c2, c3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
    power = signal ** (1 / m2)
    return 10_000 * (np.maximum(power - c1, 0) / (c2 - c3 * power)) ** (1 / m1)


def _hlg_scene_light(signal: Floats) -> Floats:
    """The inverse OETF of ITU-R BT.2100, table 5."""
    a, b, c = 0.17883277, 0.28466892, 0.55991073
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - c) / a) + b) / 12)


def _to_srgb_curve(light: Floats) -> Floats:
    light = np.clip(light, 0, 1)
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def _from_srgb_curve(signal: Floats) -> Floats:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _to_xyz(chromaticities: Chromaticities) -> Floats:
    """The 3 x 3 matrix that takes linear RGB to XYZ."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    white, primaries = np.split(np.array([x, y, 1 - x - y]), [1], axis=1)
    return (primaries * np.linalg.solve(primaries, white / y[0]).T).astype(np.float32)


def _is_another_gamut(chromaticities: Chromaticities) -> bool:
    """Whether they describe a real gamut, and one that is not sRGB's."""
    if len(chromaticities) != len(_SRGB) or not all(0 < n < 1 for n in chromaticities):
        return False
    try:
        holds_white = bool((_to_xyz(chromaticities)[1] > 0).all())
    except np.linalg.LinAlgError:
        return False
    return holds_white and not np.allclose(chromaticities, _SRGB, atol=_SAME_CHROMATICITY)


@lru_cache(maxsize=16)
def _profile(chromaticities: Chromaticities) -> bytes:
    from imagecodecs import cms_profile

    profile = bytearray(
        cms_profile(
            "rgb",
            whitepoint=chromaticities[:2],
            primaries=chromaticities[2:],
            transferfunction=_from_srgb_curve(np.linspace(0, 1, 1024, dtype=np.float32)),
        )
    )
    # With a fixed date, the same input always gives the same bytes.
    profile[_ICC_DATE] = np.array([2000, 1, 1, 0, 0, 0], ">u2").tobytes()
    return bytes(profile)
