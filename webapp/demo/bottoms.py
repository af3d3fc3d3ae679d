"""The shapes of garments worn on the lower body."""

from typing import Literal

import numpy as np

from webapp.demo.shapes import (
    Material,
    Panel,
    Shape,
    build_button,
    build_folds,
    build_seam,
    build_stitches,
    mirror_shapes,
    parse_path,
    parse_symmetric_path,
)

type TrouserStyle = Literal["jeans", "tailored", "cargo", "drawstring"]


def build_trousers(style: TrouserStyle, hem: float = 140, leg_width: float = 14) -> list[Shape]:
    """Return trousers, or shorts if `hem` is above the knee. `leg_width` is measured at the hem."""
    outer, inner = 13 + leg_width / 2, 13 - leg_width / 2
    thigh = (outer + 21) / 2
    leg_path = f"0,46 17,45 ~20.2,54 20.8,66 ~{thigh},{hem / 2 + 30} {outer},{hem - 1} {inner},{hem}"
    leg: list[Shape] = [
        Panel(parse_path(f"{leg_path} ~{inner - 0.7},{hem / 2 + 35} 0,70")),
        build_stitches(f"{inner + 0.3},{hem - 2.2} {outer - 0.3},{hem - 3.2}"),
        *build_folds("2,68 ~7,66 14,62", "2,71 ~8,71 15,68"),
    ]
    if hem > 100:
        leg += build_folds(
            "7,100 ~12,103 18,100", "8,106 ~13,107 18,105", "8,130 ~13,134 18,131", "5,76 ~8,86 8,97"
        )
    if style == "jeans":
        leg += [
            build_seam("9.5,48 ~10,55 19.2,55"),
            build_stitches("8.7,48 ~9.2,56 19.4,55.9"),
            build_stitches(f"19.8,58 20,66 ~{thigh - 0.8},{hem / 2 + 30} {outer - 0.8},{hem - 3}"),
            build_button(18, 54.2, 0.4, Material.METAL),
        ]
    else:
        leg += [build_seam("13,48 19.7,59"), build_stitches("12.2,48 19.6,60.3")]
    if style == "tailored":
        leg += build_folds(f"9,40 ~11.5,80 13,{hem + 10}", width=0.7)
    if style == "cargo":
        leg += [
            Panel(parse_path("11,74 21.4,73.5 21.6,86 11.5,86.5")),
            Panel(parse_path("10.7,73 21.6,72.5 21.6,76.5 10.8,77")),
            build_button(16, 75, 0.55),
        ]
    return mirror_shapes(*leg) + (
        _build_elastic_waistband() if style == "drawstring" else _build_fly_waistband(style)
    )


def build_skirt(style: Literal["pleated", "tiered", "buttoned", "flared"], hem: float) -> list[Shape]:
    width = 17 + (hem - 46) * (0.2 if style == "buttoned" else 0.27)
    shapes: list[Shape] = []
    if style == "pleated":
        for inner in np.arange(7, -1, -1) / 8:
            outer = inner + 1 / 8
            path = f"{16 * inner},46 {16 * outer},46 ~{21 * outer},56 {width * outer},{hem - 3 * outer**2}"
            path += f" {width * inner},{hem + 0.6 - 3 * inner**2} ~{21 * inner},56 {16 * inner},46"
            shapes += mirror_shapes(Panel(parse_path(path), angle=12 * inner, brightness=1.05))
    elif style == "tiered":
        boundaries = np.linspace(46, hem, 4)
        for top, bottom in zip(boundaries[-2::-1], boundaries[:0:-1], strict=True):
            top_width, bottom_width = 16 + (top - 46) * 0.25, 18 + (bottom - 46) * 0.27
            path = (
                f"0,{top - 2} {top_width},{top - 2} ~{bottom_width - 2},{top + 9} {bottom_width},{bottom - 2}"
            )
            shapes.append(
                Panel(parse_symmetric_path(f"{path} ~{bottom_width / 2},{bottom + 1} 0,{bottom + 1}"))
            )
            gathers = (
                f"{top_width * x},{top - 2} {bottom_width * x},{bottom - 3}" for x in (0.1, 0.35, 0.6, 0.85)
            )
            shapes += mirror_shapes(*build_folds(*gathers))
    else:
        path = f"0,46 16,45 ~21,56 {width},{hem - 3} ~{width / 2},{hem + 1} 0,{hem + 1}"
        shapes.append(Panel(parse_symmetric_path(path)))
        shapes += mirror_shapes(
            build_stitches(f"{width - 0.7},{hem - 4.6} ~{width / 2},{hem - 0.6} 0,{hem - 0.6}")
        )
    if style == "flared":
        drapes = (f"{14 * x},48 ~{19 * x},62 {width * x},{hem + 10}" for x in (0.2, 0.5, 0.8))
        shapes += mirror_shapes(*build_folds(*drapes, width=2.6))
    if style == "buttoned":
        shapes += [
            *mirror_shapes(build_seam("9,48 ~10,56 19,56"), build_stitches("8.2,48 ~9.2,57 19.2,57")),
            Panel(parse_symmetric_path(f"0,46 1.8,46 1.8,{hem + 1} 0,{hem + 1}")),
            *(build_button(0, y, 0.8, Material.METAL) for y in np.arange(51, hem - 2, 7)),
        ]
    return shapes + _build_waistband()


def _build_waistband(is_ribbed: bool = False) -> list[Shape]:
    return [
        Panel(parse_symmetric_path("0,41 16,42 16,45 0,46"), brightness=0.6, is_interior=True),
        Panel(parse_symmetric_path("0,44 ~9,44 16.2,42 17.1,46 ~9,48.2 0,48.2"), is_ribbed=is_ribbed),
    ]


def _build_elastic_waistband() -> list[Shape]:
    cord = Panel(parse_path("1,46 ~3.5,51 2.2,58 2.9,58 ~4.2,51 1.7,46"), Material.CORD, brightness=1.15)
    return _build_waistband(is_ribbed=True) + mirror_shapes(cord, *build_folds("6,48 7,56", "11,47 12,54"))


def _build_fly_waistband(style: TrouserStyle) -> list[Shape]:
    return [
        build_stitches("3.4,48 3.4,60 ~3.2,63.5 0,64"),
        *_build_waistband(),
        *mirror_shapes(
            build_stitches("0,47.5 ~9,47.5 16.7,45.4"), Panel(parse_path("8,43.3 9.2,43.2 9.5,48.7 8.3,48.8"))
        ),
        build_button(0.6, 46, 0.85, Material.METAL if style == "jeans" else Material.BUTTON),
    ]
