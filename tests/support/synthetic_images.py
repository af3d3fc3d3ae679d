"""Synthetic flat-lay garment images, realistic enough for the engine to classify them as product photos."""

import io
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

COLOURS = {
    "red": (188, 32, 42),
    "blue": (48, 98, 186),
    "navy": (30, 42, 82),
    "green": (44, 122, 72),
    "yellow": (236, 200, 58),
    "orange": (230, 122, 42),
    "pink": (236, 156, 180),
    "purple": (108, 58, 148),
    "brown": (112, 74, 48),
    "beige": (208, 188, 156),
    "grey": (134, 134, 138),
    "black": (32, 32, 35),
    "white": (250, 250, 248),
}
PATTERNS = ("plain", "striped", "checked", "dotted")

WIDTH, HEIGHT = 384, 512
_SUPERSAMPLING = 2


@dataclass(frozen=True)
class GarmentShape:
    """The right half of a garment as "x,y x,y …" paths, on a canvas of height 100 centred on x = 0."""

    region: str
    outline: str
    seams: tuple[str, ...] = ()
    neck_opening: str = ""  # the inside of the back, visible through the neckline
    collar: str = ""
    buttons: tuple[int, ...] = ()  # y coordinates


_CREW_NECK = "0,18 4,18 7.5,17 7,20 4,23.5 0,24.5"
_CREW_RIB = "9,17.3 8.4,21 5,25 0,26.2"
GARMENT_SHAPES = {
    "t-shirt": GarmentShape(
        "upper",
        "0,18 4,18 8,16.8 14,19 22,22 28,30 34.5,41 25,46.5 20.5,39 20,52 20.5,68 21.5,82 11,83 0,83.4",
        (_CREW_RIB, "22,22 20.5,30 20.5,39", "33.5,39.3 24.2,44.8", "21.3,80 11,81 0,81.4"),
        _CREW_NECK,
    ),
    "sweater": GarmentShape(
        "upper",
        "0,18 4,18 8,16.8 15,19.5 23,23 28,34 32,55 32.5,75 31.5,81 25.5,81 24.5,75 23,57 20,42 20,58 20.5,74"
        " 19,81 0,82",
        (_CREW_RIB, "23,23 20.5,31 20,42", "32.5,75 24.5,75.5", "20.5,75 10,76.5 0,77"),
        _CREW_NECK,
    ),
    "shirt": GarmentShape(
        "upper",
        "0,13 6,13 8,17 15,20 21.5,22.5 26,34 30,55 32,76 32,82 26,83 25,77 22,57 19,41 18.5,58 20,80 14,84"
        " 7,87 0,87.5",
        ("21.5,22.5 19.5,31 19,41", "32,76.5 25,77.5", "1.6,25 1.6,87", "6,33 14,33 14,42 10,43.5 6,42 6,33"),
        "0,13 6,13 5,18 0,24",
        "6,13 9,18 10,23 7.5,28.5 0.3,23.5 4.5,18",
        (27, 36, 45, 54, 63, 72, 81),
    ),
    "tank top": GarmentShape(
        "upper",
        "0,22 5,21 9,15 14.5,16 14.5,26 16.5,34 20,39 18.5,56 21,84 11,85.5 0,86",
        ("10.2,15.3 9.8,26 5.5,32.5 0,34.2", "13.3,16 13.3,26 15.5,35 19.8,40.5", "20.8,82 11,83.5 0,84"),
        "0,22 5,21 9,15 8.5,25 5,31 0,32.8",
    ),
    "dress": GarmentShape(
        "upper",
        "0,10 4,9.5 7,6.5 11.5,7.5 11.3,15 12.5,20 14.3,23 13,30 10.8,38 15,49 21,69 27,90 19,93 10,93 0,95",
        ("10.8,38 0,39", "11,39.8 0,40.8", "6,38.5 7,28 12,20", "4,41 6.5,66 10,93", "8,41 13,66 19,93"),
        "0,10 4,9.5 7,6.5 6.5,13 4,17 0,18.5",
    ),
    "trousers": GarmentShape(
        "lower",
        "0,7.5 8,7.2 15,6 17.5,16 19,28 18.5,54 18,94 7,94.5 4,58 1,36 0,33",
        ("15.8,9.5 8,10.6 0,11", "9,10.6 10.5,16 17.5,18", "0,11 0,33", "18,91.5 6.8,92", "7,7.2 7,11.8"),
        buttons=(9,),
    ),
    "shorts": GarmentShape(
        "lower",
        "0,27 11,26.6 21,25 25,38 28,54 30,72 5,76 1.5,60 0,56",
        ("22.3,29.5 11,31 0,31.5", "13,31 15,38 25.5,41", "0,31.5 0,56", "29.7,69 4.4,73", "10,26.6 10,32"),
        buttons=(29,),
    ),
    "skirt": GarmentShape(
        "lower",
        "0,23 8,22.7 15,21.5 15.5,26 21,39 26.5,57 32,76 24,79.5 16,80 8,82 0,81.5",
        ("15.5,26 8,27.2 0,27.5", "3.5,27.5 8,82", "8,27.2 16,80", "12,26.7 24,79.5", "0,27.5 0,81.5"),
    ),
}


def draw_garment(kind="t-shirt", colour="red", pattern="plain", seed=0):
    """Return a (HEIGHT, WIDTH, 3) uint8 image. `seed` varies the folds and, slightly, the width."""
    shape, rng = GARMENT_SHAPES[kind], np.random.default_rng(seed)
    width_scale = rng.uniform(0.94, 1.04)

    def rasterize_paths(*paths, is_filled=True):
        canvas = np.zeros((HEIGHT * _SUPERSAMPLING, WIDTH * _SUPERSAMPLING), np.uint8)
        for path in filter(None, paths):
            points = _round_corners(np.array([point.split(",") for point in path.split()], float))
            for x_scale in (width_scale, -width_scale):
                pixels = (points * (x_scale, 1) * HEIGHT / 100 + (WIDTH / 2, 0)) * _SUPERSAMPLING
                vertices = np.rint(pixels).astype(np.int32)
                if is_filled:
                    cv2.fillPoly(canvas, [vertices], 255)
                else:
                    cv2.polylines(canvas, [vertices], False, 255, 3)
        return cv2.resize(canvas, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA).astype(np.float32) / 255

    body = rasterize_paths(shape.outline, shape.collar)
    neck_opening, collar = rasterize_paths(shape.neck_opening), rasterize_paths(shape.collar)
    seams = rasterize_paths(*shape.seams, is_filled=False) * (1 - collar)
    folds = _generate_noise(rng, (7, 15)) + 0.4 * _generate_noise(rng, (22, 14))
    height_map = (
        9 * _blur_image(body, 11) + 1.1 * folds - 1.2 * _blur_image(seams, 2) + 2 * _blur_image(collar, 2)
    )
    dy, dx = np.gradient(height_map)
    shading = 0.72 + 0.28 * _blur_image(body, 9) + 0.5 * dx + 0.4 * dy + 0.018 * rng.normal(size=body.shape)
    shading *= (
        (1 - 0.28 * seams)
        * (1 - 0.3 * neck_opening * (1 - collar))
        * (1 - 0.7 * _blur_image(collar, 3) * (1 - collar))
    )
    fabric = _draw_fabric(colour, pattern, folds) * shading[..., None] + 40 * (shading[..., None] - 0.92)
    fabric = fabric.clip(0, 255).astype(np.uint8)
    for y in shape.buttons:
        centre = WIDTH // 2, y * HEIGHT // 100
        cv2.circle(fabric, centre, 4, (90, 85, 80), -1, cv2.LINE_AA)
        cv2.circle(fabric, centre, 3, (232, 228, 218), -1, cv2.LINE_AA)
    background = 240 - 34 * np.roll(_blur_image(body, 5), (4, 2), (0, 1))
    return (fabric * body[..., None] + (background * (1 - body))[..., None]).astype(np.uint8)


def draw_landscape():
    """Return an image of hills and sky, which contains no clothing."""
    rng = np.random.default_rng(0)
    image = np.linspace((96, 152, 224), (232, 238, 244), HEIGHT)[:, None] + np.zeros((WIDTH, 1))
    image += 14 * _generate_noise(rng, (14, 4))[..., None]
    rows = np.arange(HEIGHT)[:, None]
    for horizon, colour in ((230, (112, 130, 152)), (300, (72, 112, 70)), (380, (98, 140, 56))):
        ridge = horizon + 22 * _generate_noise(rng, (2, 5))[0] + 3 * _generate_noise(rng, (2, 50))[0]
        terrain = np.array(colour) + 7 * _generate_noise(rng, (120, 50))[..., None]
        image = np.where((rows > ridge)[..., None], terrain, image)
    return image.clip(0, 255).astype(np.uint8)


def encode_image(pixels, file_format="JPEG"):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, file_format, quality=92)
    return buffer.getvalue()


def make_garment_jpeg(kind="t-shirt", colour="red", pattern="plain", seed=0):
    return encode_image(draw_garment(kind, colour, pattern, seed))


def _draw_fabric(colour, pattern, folds):
    """Return the unshaded pattern, displaced by `folds`."""
    base_colour = np.array(COLOURS[colour], np.float32)
    pattern_colour = np.array(COLOURS["navy" if base_colour.mean() > 200 else "white"], np.float32)
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 1.3 * folds

    def draw_stripes(position, period, width):
        return (width / 2 + 0.5 - abs(position % period - period / 2)).clip(0, 1)

    match pattern:
        case "plain":
            alpha = np.zeros_like(folds)
        case "striped":
            alpha = draw_stripes(y, 20, 8)
        case "checked":
            alpha = 0.45 * (draw_stripes(x, 26, 12) + draw_stripes(y, 26, 12))
        case "dotted":
            alpha = (4.5 - np.hypot((x + 12 * (y // 22 % 2)) % 24 - 12, y % 22 - 11)).clip(0, 1)
        case _:
            raise ValueError(f"pattern ({pattern!r}) is not one of {PATTERNS}.")
    return base_colour + alpha[..., None] * (pattern_colour - base_colour)


def _round_corners(points):
    """Apply two iterations of Chaikin's corner cutting, with the cut length limited to 1.5."""
    for _ in range(2):
        segments = np.diff(points, axis=0)
        cuts = segments * np.minimum(0.25, 1.5 / np.linalg.norm(segments, axis=1, keepdims=True))
        inner_points = np.stack([points[:-1] + cuts, points[1:] - cuts], axis=1).reshape(-1, 2)
        points = np.vstack([points[:1], inner_points, points[-1:]])
    return points


def _generate_noise(rng, grid_shape):
    coarse = rng.normal(size=grid_shape).astype(np.float32)
    return _blur_image(cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC), 2)


def _blur_image(image, sigma):
    return cv2.GaussianBlur(image, (0, 0), sigma)
