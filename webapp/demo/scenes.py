"""Draws the sample photos: a figure in a street, and a garment lying on a bed."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from webapp.demo.catalogue import DemoProduct
from webapp.demo.cuts import CUTS
from webapp.demo.rendering import GarmentRenderer, Viewport, create_noise, fit_viewport, paste_with_shadow
from webapp.demo.shapes import Panel, Points, build_ellipse, parse_path, parse_symmetric_path

SCENE_SIZE = 660, 880

_FIGURE_VIEWPORT = Viewport(SCENE_SIZE, scale=4.3, origin=(330, 185))
_SUPERSAMPLING = 2
_PAVEMENT_TOP = 660


@dataclass(frozen=True)
class StreetScene:
    skin_colour: str
    hair_colour: str
    has_long_hair: bool
    wall_colour: str
    awning_colour: str

    def draw_photo(self, products: list[DemoProduct]) -> Image.Image:
        """Draw a figure who wears the first colourway of `products`, which are ordered outermost first."""
        photo = self._draw_street()
        layers = [self._draw_body()]
        for product in reversed(products):
            cut = CUTS[product.cut]
            shapes = [
                shape for shape in cut.build_shapes() if not (isinstance(shape, Panel) and shape.is_interior)
            ]
            layers.append(
                GarmentRenderer(shapes, cut.weave, _FIGURE_VIEWPORT).render_garment(product.fabrics[0])
            )
        for layer in layers:
            paste_with_shadow(photo, layer)
        return photo

    def _draw_street(self) -> Image.Image:
        width, height = SCENE_SIZE
        street = Image.new("RGB", SCENE_SIZE, self.wall_colour)
        draw = ImageDraw.Draw(street, "RGBA")
        for row, y in enumerate(range(0, _PAVEMENT_TOP, 22)):
            for x in range(-28 * (row % 2), width, 56):
                draw.rectangle((x, y, x + 52, y + 18), (120, 70, 50, 10 + (x * 7 + row * 13) % 17))
        for left in -50, 490:
            draw.rectangle((left, 200, left + 220, 570), "#f6f1e7")
            draw.rectangle((left + 12, 212, left + 208, 556), "#8ea5ad")
            draw.polygon(
                [(left + 130, 212), (left + 190, 212), (left + 80, 556), (left + 20, 556)], "#ffffff30"
            )
            draw.line((left + 110, 212, left + 110, 556), "#f6f1e7", 8)
            for index, x in enumerate(range(left - 10, left + 230, 30)):
                colour = "#f6f1e7" if index % 2 else self.awning_colour
                draw.rounded_rectangle((x, 140, x + 30, 245), 14, colour, corners=(False, False, True, True))
        draw.rectangle((0, _PAVEMENT_TOP - 30, width, _PAVEMENT_TOP), "#00000022")
        draw.rectangle((0, _PAVEMENT_TOP, width, height), "#cbc6be")
        for y in 690, 735, 795, 870:
            draw.line((0, y, width, y), "#00000018", 2)
        for x in range(-330, 331, 110):
            draw.line((330 + x, _PAVEMENT_TOP, 330 + 1.9 * x, height), "#00000018", 2)
        generator = np.random.default_rng(0)
        for x in 70, 590:
            for dx, dy, lightness in generator.normal(0, 1, (90, 3)).clip(-2, 2).tolist():
                draw.circle((x + 21 * dx, 585 + 24 * dy), 13, f"hsl(105, 25%, {38 + 5 * lightness:.0f}%)")
            draw.polygon([(x - 38, 630), (x + 38, 630), (x + 28, 700), (x - 28, 700)], "#b5745a")
        draw.ellipse((215, 812, 445, 850), "#00000030")
        return street.filter(ImageFilter.GaussianBlur(2.5))

    def _draw_body(self) -> Image.Image:
        layer = Image.new("RGBA", (SCENE_SIZE[0] * _SUPERSAMPLING, SCENE_SIZE[1] * _SUPERSAMPLING))
        draw = ImageDraw.Draw(layer)

        def fill_shape(points: Points, colour: str | tuple[int, ...], is_mirrored: bool = True) -> None:
            for sign in (1, -1) if is_mirrored else (1,):
                pixels = _FIGURE_VIEWPORT.project_points(points * (sign, 1)) * _SUPERSAMPLING
                draw.polygon(pixels.ravel().tolist(), colour)

        skin, hair = self.skin_colour, self.hair_colour
        shaded_skin = tuple(int(0.86 * value) for value in bytes.fromhex(skin[1:]))
        if self.has_long_hair:
            fill_shape(parse_symmetric_path("0,-31 ~12,-31 12,-15 ~12,-8 14.5,0 ~8,4 0,3"), hair)
        fill_shape(parse_symmetric_path("0,-10 4.3,-10 ~4,-2 7.5,-0.5 19,4 17,24 12.5,40 17,64 0,66"), skin)
        fill_shape(parse_path("18,4 ~24,5 26,18 ~31,38 33,64 29,65 ~24,45 19.5,24"), skin)
        fill_shape(parse_path("29,64 33,63 ~35.5,70 33.5,77 ~31,79 30.3,72 ~28,75 27.8,72"), skin)
        fill_shape(
            parse_path("2,64 18,64 ~19,85 17.3,101 ~19,114 15.5,142 10.5,142 ~6.8,114 8,102 ~4,85 2,64"), skin
        )
        fill_shape(parse_path("9.8,140 16.2,140 ~20,146 19.5,150 8.5,150 ~8,145 9.8,140"), "#f7f5f0")
        fill_shape(parse_path("8.3,149 19.7,149 19.7,151 8.3,151"), "#8f8a82")
        fill_shape(parse_symmetric_path("0,-9 4.3,-9 4.4,-5.5 ~2.5,-3 0,-3"), shaded_skin)
        fill_shape(build_ellipse(8.2, -16, 1.4, 2.3), shaded_skin)
        fill_shape(parse_symmetric_path("0,-29 ~8.6,-29 8.2,-17 ~7.5,-6.5 0,-5.2"), skin)
        fringe = "-8.6,-16 ~-12,-31 0,-31.5 ~12,-31 8.6,-16 ~8,-22 4,-25 ~-2,-22 -6.8,-23 ~-8,-20 -8.6,-16"
        fill_shape(parse_path(fringe), hair, is_mirrored=False)
        fill_shape(parse_path("1.6,-19.6 ~3.8,-21.2 6,-19.4 ~3.8,-20.2 1.6,-19.1"), hair)
        fill_shape(parse_path("1.8,-17 ~3.5,-18.8 5.4,-17.2 ~3.6,-15.9 1.8,-17"), "#fbf7f2")
        fill_shape(build_ellipse(3.5, -17.2, 0.85), "#2e211b")
        fill_shape(parse_path("1.7,-17 ~3.5,-19.4 5.7,-17.2 ~3.5,-18.5 1.7,-17"), "#2e211b")
        fill_shape(parse_symmetric_path("0,-13.2 1.5,-13 ~1,-11.9 0,-11.9"), shaded_skin)
        fill_shape(parse_symmetric_path("0,-9.9 2.9,-10.4 ~1.8,-8.2 0,-8.2"), "#a8504c")
        return layer.reduce(_SUPERSAMPLING)


@dataclass(frozen=True)
class BedScene:
    sheet_colour: str
    angle: float  # of the garment, in degrees

    def draw_photo(self, products: list[DemoProduct]) -> Image.Image:
        """Draw the first colourway of the only product in `products`."""
        (product,) = products
        photo = Image.new("RGB", SCENE_SIZE, self.sheet_colour)
        draw = ImageDraw.Draw(photo, "RGBA")
        for x in range(-200, SCENE_SIZE[0], 34):
            draw.line((x, 0, x + 170, SCENE_SIZE[1]), "#ffffff40", 5)
        draw.polygon([(0, 0), (660, 0), (660, 22), (0, 132)], "#00000025")
        draw.polygon([(0, 0), (660, 0), (660, 10), (0, 120)], "#f7f4ee")
        creases = np.gradient(create_noise(SCENE_SIZE, 170, 75), axis=0)
        lighting = 1 + 1.3 * creases - np.linspace(0, 0.1, SCENE_SIZE[0])
        photo = Image.fromarray((np.asarray(photo) * lighting[..., None]).clip(0, 255).astype(np.uint8))
        photo = photo.filter(ImageFilter.GaussianBlur(1.5))

        cut = CUTS[product.cut]
        shapes = cut.build_shapes()
        viewport = fit_viewport(shapes, SCENE_SIZE, margin=0.11)
        garment = GarmentRenderer(shapes, cut.weave, viewport).render_garment(product.fabrics[0])
        paste_with_shadow(photo, garment.rotate(self.angle, Image.Resampling.BICUBIC, translate=(0, 25)))
        return photo
