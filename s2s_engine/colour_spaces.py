"""Converts to sRGB from colour spaces that are declared by ITU-T H.273 codes or by PNG's gAMA and cHRM."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from s2s_engine.types import ImageArray

# CIE xy coordinates of white, red, green and blue.
type Chromaticities = Sequence[float]
type _FloatArray = NDArray[np.floating]

_D65 = (0.3127, 0.3290)
_SRGB_PRIMARIES = (*_D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
_PRIMARIES_BY_CODE = {
    5: (*_D65, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06),  # BT.601, 625 lines
    6: (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),  # BT.601, 525 lines
    9: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),  # BT.2020
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # DCI-P3
    12: (*_D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # Display P3
}
_GAMMA_BY_TRANSFER_CODE = {5: 2.8, 8: 1.0, 17: 2.6}
_PQ_TRANSFER_CODE, _HLG_TRANSFER_CODE = 16, 18
_REFERENCE_WHITE_NITS = 203  # ITU-R BT.2408
_HLG_PEAK_NITS = 1000
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_SIGNAL = np.linspace(0, 1, 256)
_SRGB_CURVE = np.where(_SIGNAL <= 0.04045, _SIGNAL / 12.92, ((_SIGNAL + 0.055) / 1.055) ** 2.4)
_ENCODING_STEPS = 8191
_SRGB_BY_LINEAR_STEP = np.interp(np.linspace(0, 1, _ENCODING_STEPS + 1), _SRGB_CURVE, np.arange(256)).round()


@dataclass(frozen=True)
class ColourSpace:
    curve: _FloatArray  # (256,) linear light for each sample value; diffuse white is 1
    matrix: _FloatArray  # (3, 3) to linear sRGB
    is_hdr: bool = False
    system_gamma: float = 1  # applied to luminance, for HLG

    def convert_to_srgb(self, pixels: ImageArray) -> ImageArray:
        linear = self.curve.astype(np.float32)[pixels] @ self.matrix.T.astype(np.float32)
        np.maximum(linear, 0, out=linear)
        if self.system_gamma != 1:
            luminance = linear @ np.array([0.2126, 0.7152, 0.0722], np.float32)
            linear *= luminance[..., None] ** (self.system_gamma - 1)
        if self.is_hdr:
            # Highlights are scaled down, because clipping each channel would change their hue.
            linear /= np.maximum(linear.max(axis=2, keepdims=True), 1)
        steps = (np.minimum(linear, 1) * _ENCODING_STEPS + 0.5).astype(np.uint16)
        return _SRGB_BY_LINEAR_STEP.astype(np.uint8)[steps]


def build_cicp_colour_space(primaries_code: int, transfer_code: int) -> ColourSpace | None:
    """Return None for sRGB. Unknown codes, and the transfer functions of SDR video, count as sRGB."""
    primaries = _PRIMARIES_BY_CODE.get(primaries_code, _SRGB_PRIMARIES)
    if transfer_code == _PQ_TRANSFER_CODE:
        power = _SIGNAL ** (32 / 2523)
        nits = 10_000 * (np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)) ** (
            8192 / 1305
        )
        return ColourSpace(nits / _REFERENCE_WHITE_NITS, _compute_srgb_matrix(primaries), is_hdr=True)
    if transfer_code == _HLG_TRANSFER_CODE:
        logarithmic = (np.exp((_SIGNAL - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene_light, system_gamma = np.where(_SIGNAL <= 0.5, _SIGNAL**2 / 3, logarithmic), 1.2
        curve = scene_light * (_HLG_PEAK_NITS / _REFERENCE_WHITE_NITS) ** (1 / system_gamma)
        return ColourSpace(curve, _compute_srgb_matrix(primaries), is_hdr=True, system_gamma=system_gamma)
    return build_gamma_colour_space(primaries, _GAMMA_BY_TRANSFER_CODE.get(transfer_code))


def build_gamma_colour_space(primaries: Chromaticities | None, gamma: float | None) -> ColourSpace | None:
    """Return None if the values are missing, invalid, or the usual approximation of sRGB."""
    if primaries is None or len(primaries) != len(_SRGB_PRIMARIES) or min(primaries) <= 0:
        primaries = _SRGB_PRIMARIES
    curve = _SIGNAL**gamma if gamma and abs(gamma - 2.2) > 0.11 else _SRGB_CURVE
    if curve is _SRGB_CURVE and np.allclose(primaries, _SRGB_PRIMARIES, atol=0.005):
        return None
    try:
        return ColourSpace(curve, _compute_srgb_matrix(primaries))
    except np.linalg.LinAlgError:
        return None


def _compute_srgb_matrix(primaries: Chromaticities) -> _FloatArray:
    return np.linalg.solve(_compute_cone_matrix(_SRGB_PRIMARIES), _compute_cone_matrix(primaries))


def _compute_cone_matrix(primaries: Chromaticities) -> _FloatArray:
    """Return the matrix from linear RGB to Bradford cone responses, relative to those of the white point."""
    x, y = np.reshape(primaries, (4, 2)).T
    responses = _BRADFORD @ np.array([x / y, np.ones(4), (1 - x - y) / y])
    white, rgb = responses[:, 0], responses[:, 1:]
    matrix: _FloatArray = rgb * np.linalg.solve(rgb, white) / white[:, None]
    return matrix
