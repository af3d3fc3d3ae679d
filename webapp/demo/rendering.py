"""Rasterises a garment in two stages: its shapes once per cut, and its colours once per fabric."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from webapp.demo.fabrics import (
    PRINT_NAMES,
    TILE_CENTIMETRES,
    TILE_PIXELS,
    Fabric,
    Weave,
    draw_print,
    draw_tile,
    get_rgb,
)
from webapp.demo.shapes import Fold, Line, Material, Panel, Points, Shape, resample_path

type FloatArray = NDArray[np.float32]

_SUPERSAMPLING = 3
_SHEEN = 38  # added to a colour before shading, so that folds are visible on black


@dataclass(frozen=True)
class Viewport:
    size: tuple[int, int]  # width and height in pixels
    scale: float  # pixels per centimetre
    origin: tuple[float, float]  # the pixel of the point (0, 0)

    def project_points(self, points: Points) -> Points:
        return points * self.scale + self.origin


def fit_viewport(shapes: list[Shape], size: tuple[int, int], margin: float = 0.065) -> Viewport:
    """Return the viewport that centres `shapes`. `margin` is a fraction of `size`, on each side."""
    points = np.vstack([shape.points for shape in shapes if isinstance(shape, Panel)])
    low, high = points.min(axis=0), points.max(axis=0)
    scale = float((np.array(size) * (1 - 2 * margin) / (high - low)).min())
    x, y = np.array(size) / 2 - (low + high) / 2 * scale
    return Viewport(size, scale, (x, y))


class GarmentRenderer:
    """Holds the material, brightness and pattern coordinates of each pixel of one cut."""

    def __init__(self, shapes: list[Shape], weave: Weave, viewport: Viewport) -> None:
        self._viewport, self._weave = viewport, weave
        shape = viewport.size[::-1]
        self._coverage = np.zeros((len(Material), *shape), np.float32)
        self._brightness = np.ones(shape, np.float32)
        self._coordinates = np.zeros((2, *shape), np.float32)  # on the cloth, in centimetres
        for item in shapes:
            if isinstance(item, Panel):
                self._draw_panel(item)
            elif isinstance(item, Line):
                self._draw_line(item)
        self._shade_folds([item for item in shapes if isinstance(item, Fold)])
        self._draw_weave()
        alpha = self._coverage.sum(axis=0)
        self._alpha = Image.fromarray((alpha * 255).round().astype(np.uint8))
        # Only the garment's pixels are coloured.
        self._pixels = pixels = np.flatnonzero(alpha > 0.002)
        self._weights = (self._coverage.reshape(len(Material), -1)[:, pixels] / alpha.flat[pixels]).T
        u, v = np.floor(
            self._coordinates.reshape(2, -1)[:, pixels] * (TILE_PIXELS / TILE_CENTIMETRES)
        ).astype(int)
        self._tile_indices = v % TILE_PIXELS * TILE_PIXELS + u % TILE_PIXELS

    def render_garment(self, fabric: Fabric) -> Image.Image:
        """Return the garment in `fabric` as an RGBA image."""
        cloth = (
            np.asarray(draw_tile(fabric)).reshape(-1, 3).take(self._tile_indices, axis=0).astype(np.float32)
        )
        if fabric.pattern in PRINT_NAMES:
            layer = Image.new("RGBA", self._viewport.size)
            x, y = self._viewport.project_points(np.array([-11, 15], float)).astype(int)
            layer.paste(draw_print(fabric.pattern, int(22 * self._viewport.scale)), (x, y))
            ink = np.asarray(layer).reshape(-1, 4).take(self._pixels, axis=0)
            cloth += (ink[:, :3] - cloth) * (ink[:, 3:] / np.float32(255))
        colours = self._weights[:, :1] * cloth + self._weights[:, 1:] @ self._build_palette(fabric)
        colours = (colours + _SHEEN) * self._brightness.take(self._pixels)[:, None] - _SHEEN
        rgb = np.zeros((self._brightness.size, 3), np.uint8)
        rgb[self._pixels] = colours.clip(0, 255)
        image = Image.fromarray(rgb.reshape(*self._brightness.shape, 3))
        image.putalpha(self._alpha)
        return image

    def _build_palette(self, fabric: Fabric) -> FloatArray:
        """Return the colour of each material after FABRIC."""
        base = np.array(get_rgb(fabric.colour))
        is_denim = self._weave == "denim"
        thread = (205, 160, 95) if is_denim else base * 0.72 if base.mean() > 100 else base + 38
        button = (240, 236, 226) if self._weave == "plain" and fabric.colour != "Beige" else (78, 56, 42)
        metal = (196, 154, 98) if is_denim else (200, 202, 206)
        return np.array([base, thread, button, metal, (244, 240, 230)], np.float32)

    def _create_mask(
        self, points: Points
    ) -> tuple[Image.Image, list[tuple[float, float]], tuple[slice, slice]]:
        """Return an empty supersampled mask around `points`, their positions in it, and its image window."""
        pixels, margin = self._viewport.project_points(points), 2 * self._viewport.scale
        left, top = np.maximum(pixels.min(axis=0) - margin, 0).astype(int)
        right, bottom = np.minimum(pixels.max(axis=0) + margin, self._viewport.size).astype(int)
        mask = Image.new("L", ((right - left) * _SUPERSAMPLING, (bottom - top) * _SUPERSAMPLING))
        positions = [(x, y) for x, y in ((pixels - (left, top)) * _SUPERSAMPLING).tolist()]
        return mask, positions, (slice(top, bottom), slice(left, right))

    def _draw_panel(self, panel: Panel) -> None:
        scale = self._viewport.scale
        mask, positions, window = self._create_mask(panel.points)
        ImageDraw.Draw(mask).polygon(positions, 255)
        mask = mask.reduce(_SUPERSAMPLING)
        alpha = _convert_mask(mask)
        # The blurred mask serves as a height map, lit from the upper left.
        radius = min(2.4 * scale, min(mask.size) / 12)
        height, edge = _convert_mask(mask, radius), _convert_mask(mask, 0.17 * scale)
        y_slope, x_slope = np.gradient(height)
        brightness = (0.76 + 0.24 * height + radius * (0.2 * x_slope + 0.16 * y_slope)) * (0.72 + 0.28 * edge)
        if panel.material != Material.FABRIC or mask.width * mask.height < 400 * scale**2:
            brightness = 0.42 + 0.58 * brightness  # Small panels lie flat.

        x = (np.arange(window[1].start, window[1].stop, dtype=np.float32) - self._viewport.origin[0]) / scale
        y = (np.arange(window[0].start, window[0].stop, dtype=np.float32) - self._viewport.origin[1]) / scale
        cosine, sine = float(np.cos(np.radians(panel.angle))), float(np.sin(np.radians(panel.angle)))
        u, v = x * cosine - y[:, None] * sine, x * sine + y[:, None] * cosine - 1.1 * height
        if panel.is_ribbed:
            brightness *= 0.97 + 0.06 * np.sin(u * 8)

        shadow = np.roll(_convert_mask(mask, 0.45 * scale), round(0.35 * scale), axis=0)
        below = self._brightness[window] * (1 - 0.3 * shadow)
        below = np.where(self._coverage[:, *window].any(axis=0), below, brightness * panel.brightness)
        self._brightness[window] = below + (brightness * panel.brightness - below) * alpha
        np.copyto(self._coordinates[:, *window], (u, v), where=alpha > 0.3)
        self._paint_material(panel.material, alpha, window)

    def _draw_line(self, line: Line) -> None:
        mask, positions, window = self._create_mask(resample_path(line.points, 0.22))
        draw, width = ImageDraw.Draw(mask), round(line.width * self._viewport.scale * _SUPERSAMPLING)
        for start in range(0, len(positions) - 1, 4):
            draw.line(positions[start : start + (4 if line.is_dashed else 6)], 255, width)
        alpha = _convert_mask(mask.reduce(_SUPERSAMPLING))
        if line.material is None:
            self._brightness[window] *= 1 - 0.3 * alpha
            return
        self._brightness[window] *= 1 - 0.25 * np.roll(alpha, (1, 1), axis=(0, 1)) * (1 - alpha)
        self._paint_material(line.material, alpha, window)

    def _paint_material(self, material: Material, alpha: FloatArray, window: tuple[slice, slice]) -> None:
        self._coverage[:, *window] *= 1 - alpha
        self._coverage[material, *window] += alpha

    def _shade_folds(self, folds: list[Fold]) -> None:
        scale = self._viewport.scale
        mask = Image.new("L", self._viewport.size)
        draw = ImageDraw.Draw(mask)
        for fold in folds:
            centres = self._viewport.project_points(resample_path(fold.points, 0.3))
            tapers = np.sin(np.linspace(0.05, np.pi - 0.05, len(centres)))
            for centre, taper in zip(centres.tolist(), tapers.tolist(), strict=True):
                draw.circle(centre, taper * fold.width * scale / 2, int(255 * taper))
        depth = _convert_mask(mask, 0.6 * scale)
        y_slope, x_slope = np.gradient(depth)
        self._brightness *= 1 - 0.08 * depth - 0.13 * scale * (x_slope + y_slope)
        self._coordinates += 0.45 * depth

    def _draw_weave(self) -> None:
        u, v = self._coordinates
        size = self._viewport.size
        texture = 0.014 * create_noise(size, 50, 90) + 0.009 * create_noise(size, 1, 1)
        if self._weave == "knit":
            texture += 0.028 * np.sin(u * 9) + 0.012 * create_noise(size, 2, 3)
        elif self._weave != "plain":
            texture += 0.016 * np.sin((u + v) * 8)
        if self._weave == "denim":
            texture += 0.02 * create_noise(size, 1, 5) + 0.1 * np.exp(
                -(((np.abs(u) - 11) / 5) ** 2) - ((v - 85) / 24) ** 2
            )
        self._brightness *= 1 + texture


@cache
def create_noise(size: tuple[int, int], cell_width: int, cell_height: int) -> FloatArray:
    """Return seeded Gaussian noise, interpolated between the corners of cells of the given size in pixels."""
    grid_shape = size[1] // cell_height + 1, size[0] // cell_width + 1
    grid = np.random.default_rng(0).standard_normal(grid_shape, np.float32)
    return np.asarray(Image.fromarray(grid).resize(size, Image.Resampling.BICUBIC))


def paste_with_shadow(background: Image.Image, layer: Image.Image) -> None:
    """Paste the RGBA image `layer`, which has the size of `background`, over a soft drop shadow."""
    shadow = (
        layer.getchannel("A").reduce(4).filter(ImageFilter.GaussianBlur(2)).point(lambda alpha: alpha // 4)
    )
    background.paste((50, 40, 35), (3, 7), shadow.resize(layer.size, Image.Resampling.BILINEAR))
    background.paste(layer, mask=layer)


def _convert_mask(mask: Image.Image, blur_radius: float = 0) -> FloatArray:
    if blur_radius:
        mask = mask.filter(ImageFilter.GaussianBlur(blur_radius))
    return np.asarray(mask, np.float32) / np.float32(255)
