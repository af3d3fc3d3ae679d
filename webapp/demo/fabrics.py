"""Colours, repeating patterns and chest prints."""

import random
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFilter

type Weave = Literal["plain", "knit", "twill", "denim"]

TILE_PIXELS = 384
TILE_CENTIMETRES = 32
PRINT_NAMES = ("sunset", "mountains", "rainbow", "daisy")

COLOURS = {
    "White": "#f8f7f4", "Cream": "#eee3cb", "Beige": "#d2bc98", "Camel": "#b98a55", "Brown": "#6b4733",
    "Grey": "#a5a7ab", "Charcoal": "#494b51", "Black": "#232327", "Navy": "#24345a", "Indigo": "#2f4a75",
    "Blue": "#4673ab", "Light blue": "#a3c1e0", "Teal": "#25787c", "Green": "#2f6b4b", "Sage": "#9db293",
    "Olive": "#6c7044", "Yellow": "#f1cb4e", "Mustard": "#d3a02f", "Orange": "#e47b33", "Rust": "#b2532f",
    "Red": "#c42f36", "Burgundy": "#74243a", "Pink": "#eeb0bb", "Lilac": "#b8a3d6", "Purple": "#654293",
}  # fmt: skip


@dataclass(frozen=True)
class Fabric:
    pattern: str  # "plain", a repeating pattern, or one of PRINT_NAMES
    colour: str  # a key of COLOURS
    pattern_colour: str = "White"


def get_rgb(colour: str) -> tuple[int, ...]:
    return ImageColor.getrgb(COLOURS[colour])


def draw_tile(fabric: Fabric) -> Image.Image:
    """Return a seamless tile of the pattern, TILE_CENTIMETRES wide."""
    size, rgb = TILE_PIXELS, get_rgb(fabric.pattern_colour)
    tile = Image.new("RGB", (size, size), get_rgb(fabric.colour))
    draw = ImageDraw.Draw(tile, "RGBA")

    def draw_bands(axes: str, period: int, width: int, opacity: int = 255, offset: int = 0) -> None:
        for start in range(offset, size, period):
            if "y" in axes:
                draw.rectangle((0, start, size, start + width - 1), (*rgb, opacity))
            if "x" in axes:
                draw.rectangle((start, 0, start + width - 1, size), (*rgb, opacity))

    match fabric.pattern:
        case "stripes":
            draw_bands("y", 48, 17)
        case "wide stripes":
            draw_bands("y", 192, 90)
        case "pinstripes":
            draw_bands("x", 24, 6, 220)
        case "gingham":
            draw_bands("xy", 48, 24, 135)
        case "tartan":
            draw_bands("xy", 128, 54, 140)
            draw_bands("xy", 128, 6, 170, offset=70)
            rgb = get_rgb("Cream")
            draw_bands("xy", 128, 4, 150, offset=100)
        case "dots":
            for row, column in np.ndindex(9, 9):
                draw.circle((48 * column + 24 * (row % 2), 48 * row), 8, rgb)
        case "zigzag":
            for y in range(16, size, 96):
                draw.line([(x, y + x % 48) for x in range(-24, size + 25, 24)], rgb, 11)
                for x in range(0, size + 1, 24):
                    draw.regular_polygon((x, y + 60, 7), 4, 45, rgb)
        case "floral" | "leaves":
            _draw_plants(draw, fabric)
        case pattern if pattern != "plain" and pattern not in PRINT_NAMES:
            raise ValueError(f"pattern ({pattern!r}) is unknown.")
    # The tile is sampled without interpolation, so it is low-pass filtered here.
    return tile if fabric.pattern == "plain" else tile.filter(ImageFilter.BoxBlur(1))


def draw_print(name: str, size: int) -> Image.Image:
    """Return the chest print `name` as a square RGBA image."""
    image = Image.new("RGBA", (400, 400))
    draw = ImageDraw.Draw(image)
    if name == "sunset":
        draw.circle((200, 200), 180, COLOURS["Orange"])
        draw.chord((20, 20, 380, 380), 200, 340, COLOURS["Yellow"])
        draw.chord((20, 20, 380, 380), 10, 170, COLOURS["Teal"])
        for index, y in enumerate(range(185, 380, 40)):
            draw.rectangle((0, y, 400, y + 6 + 2 * index), (0, 0, 0, 0))
    elif name == "mountains":
        draw.circle((280, 110), 60, COLOURS["Yellow"])
        draw.polygon([(160, 320), (280, 150), (395, 320)], COLOURS["Sage"])
        draw.polygon([(5, 320), (150, 80), (295, 320)], COLOURS["Teal"])
        draw.polygon(
            [(150, 80), (198, 160), (170, 148), (150, 175), (130, 148), (102, 160)], COLOURS["White"]
        )
        draw.rectangle((40, 338, 360, 350), COLOURS["Sage"])
    elif name == "rainbow":
        for index, colour in enumerate(["Red", "Orange", "Yellow", "Teal"]):
            inset = 10 + 38 * index
            draw.arc((inset, 60 + inset, 400 - inset, 460 - inset), 180, 360, COLOURS[colour], 30)
    else:
        _draw_flower(draw, 200, 200, 170, "White", petal_count=10)
    return image.resize((size, size), Image.Resampling.LANCZOS)


def _draw_plants(draw: ImageDraw.ImageDraw, fabric: Fabric) -> None:
    generator = random.Random(0)
    has_flowers = fabric.pattern == "floral"
    leaf_colour = COLOURS["Sage" if has_flowers else fabric.pattern_colour]
    for row, column in np.ndindex(4, 4):
        centre = np.array([column + row % 2 / 2, row]) * 96 + [generator.uniform(-15, 15) for _ in "xy"]
        angle, radius = generator.uniform(0, 6.3), generator.uniform(19, 30)
        # Motifs that cross an edge are repeated on the opposite edge.
        for shift in np.ndindex(3, 3):
            x, y = centre + (np.array(shift) - 1) * TILE_PIXELS
            if not (-60 < x < TILE_PIXELS + 60 and -60 < y < TILE_PIXELS + 60):
                continue
            for turn in (0, 2.6) if has_flowers else (-1.2, -0.6, 0, 0.6, 1.2):
                _draw_petal(draw, x, y, angle + turn, 52, 8, leaf_colour)
            if has_flowers:
                _draw_flower(draw, x, y, radius, fabric.pattern_colour, petal_count=6)


def _draw_flower(
    draw: ImageDraw.ImageDraw, x: float, y: float, radius: float, colour: str, petal_count: int
) -> None:
    for angle in np.linspace(0, 2 * np.pi, petal_count, endpoint=False):
        _draw_petal(draw, x, y, angle + radius, radius, 1.7 * radius / petal_count, COLOURS[colour])
    draw.circle((x, y), radius / 4, COLOURS["Mustard"])


def _draw_petal(
    draw: ImageDraw.ImageDraw, x: float, y: float, angle: float, length: float, width: float, fill: str
) -> None:
    t = np.linspace(0, 2 * np.pi, 24)
    outline = (length * (1 + np.cos(t)) / 2 + 1j * width * np.sin(t)) * np.exp(1j * angle)
    draw.polygon(list(zip(x + outline.real, y + outline.imag, strict=True)), fill)
