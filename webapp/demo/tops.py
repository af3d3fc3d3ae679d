"""The shapes of garments worn on the upper body, including dresses."""

from typing import Literal

import numpy as np

from webapp.demo.shapes import (
    Line,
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

type Sleeve = Literal["none", "short", "long"]
type Neckline = Literal["crew", "v", "scoop", "roll"]

# The front edge of each neckline, from the shoulder to the axis.
_NECKLINE_PATHS = {
    "crew": "7,-1 ~6.5,5.5 0,5.5",
    "roll": "7,-1 ~6.5,3 0,3",
    "v": "7,-1 ~5.5,7 0,14",
    "scoop": "7.5,-1 ~9,12 0,12",
}
# The outer edge of each neckband, from the axis to the shoulder.
_NECKBAND_PATHS = {
    "crew": "0,7.6 ~8.5,7.6 9.2,-0.3",
    "v": "0,17 ~7.5,8 9.2,-0.3",
    "scoop": "0,13.2 ~10.3,13.2 8.8,-0.5",
}


def build_t_shirt(neckline: Neckline = "crew", sleeve: Sleeve = "short") -> list[Shape]:
    return [
        *_build_body(neckline, sleeve, hem=63, waist=18.5),
        *mirror_shapes(build_stitches("0,62.2 ~10,62.2 20.6,61")),
        *_build_neckband(neckline),
    ]


def build_polo_shirt() -> list[Shape]:
    return [
        *_build_body("crew", "short", hem=64),
        *mirror_shapes(build_stitches("0,63.2 ~10,63.2 20.6,62")),
        *_build_placket(5, 20, button_count=3),
        *_build_collar(Material.TRIM),
    ]


def build_shirt(sleeve: Sleeve = "long") -> list[Shape]:
    return [
        *_build_body("crew", sleeve, hem=61, hem_curve=7, waist=18.5),
        *(_build_cuffs() if sleeve == "long" else []),
        *mirror_shapes(build_seam("8,2.5 20,7"), build_stitches("0,67 ~12,67 20.4,60.2")),
        *_build_placket(5, 68, button_count=7),
        Panel(parse_path("6,19 15,19 15,28 10.5,30 6,28")),
        build_stitches("6.3,21 14.7,21"),
        *_build_collar(),
    ]


def build_sweater(neckline: Neckline = "crew") -> list[Shape]:
    return [
        *_build_body(neckline, "long", hem=58, waist=22, hem_width=20),
        *_build_ribbed_edges(57.5),
        *_build_neckband(neckline),
    ]


def build_cardigan() -> list[Shape]:
    return [
        *_build_body("v", "long", hem=60, waist=21.5, hem_width=20),
        *_build_ribbed_edges(59.5),
        *mirror_shapes(
            Panel(parse_path("7,45 16.5,45 16.5,55 ~12,56.5 7,55")),
            Panel(parse_path("7,44 16.5,44 16.5,46.5 7,46.5"), Material.TRIM, is_ribbed=True),
            Panel(parse_path("6.6,-1.2 ~5,7 -1.6,15 -1.6,66 1.6,66 1.6,16.5 ~8,8 9.6,-0.2"), Material.TRIM),
        ),
        *(build_button(0, y, 1) for y in range(20, 65, 10)),
    ]


def build_hoodie(has_zip: bool = False) -> list[Shape]:
    shapes = [
        *_build_body("crew", "long", hem=58, waist=22.5, hem_width=20),
        Panel(parse_symmetric_path("0,38 10,38 ~11,46 16,49 15,56 0,56.5")),
        *mirror_shapes(build_stitches("8.7,38.3 ~9.7,47 15.6,50.3")),
        *_build_ribbed_edges(57.5),
        Panel(parse_symmetric_path("0,-17 ~10,-17 12,-6 ~13,3 0,8"), brightness=0.55, is_interior=True),
        *mirror_shapes(
            Panel(
                parse_path("0,-18 ~11.5,-18.5 14,-6 ~17,5 -1,11 -1,7.5 ~9,0 8.5,-8 ~8,-15 0,-15"), angle=15
            ),
            Line(parse_path("3.5,7 ~5,15 4,25"), Material.CORD, 0.65),
            Line(parse_path("4,25 3.9,26.8"), Material.METAL, 0.6),
        ),
    ]
    return shapes + (_build_zip(9, 64) if has_zip else [])


def build_denim_jacket() -> list[Shape]:
    return [
        *_build_body("crew", "long", hem=54, waist=20.5, hem_width=19.5),
        *_build_cuffs(),
        Panel(parse_symmetric_path("0,53.5 19.6,53 19.4,58 0,58.7"), angle=90),
        *mirror_shapes(
            build_seam("2,16 19,16"),
            build_stitches("2,15.2 19,15.2"),
            build_stitches("8,22 9.5,53"),
            build_stitches("14,22 12,53"),
            build_stitches("6.5,22 7,28 11,30 15,28 15.5,22"),
            build_stitches("0,57.8 19,57.1"),
            Panel(parse_path("6,17 16,17 16,21 11,23.5 6,21")),
            build_button(11, 21, 0.8, Material.METAL),
            Panel(parse_path("15.5,37 17,37 16,49 14.5,49")),
        ),
        *_build_placket(5, 58.7, button_count=6, material=Material.METAL),
        *_build_collar(),
    ]


def build_bomber_jacket() -> list[Shape]:
    return [
        *_build_body("crew", "long", hem=54, waist=23.5, hem_width=19.5),
        *_build_ribbed_edges(53.5),
        Panel(
            parse_symmetric_path("0,-3 ~4,-3 6.8,-4 8,1 0,1"), Material.TRIM, 0, 0.6, True, is_interior=True
        ),
        *mirror_shapes(
            Panel(parse_path("11,35 13,34.4 17,47 15,47.6")),
            build_button(14, 41, 0.5, Material.METAL),
            *build_folds("5,54 6,45", "11,54 12,49", "17,53 19,45"),
            Panel(parse_path("6.5,-4 ~6,4 0,8 0,9.5 ~8.5,7 9.8,0"), Material.TRIM, 0, 0.75, is_ribbed=True),
        ),
        *_build_zip(8, 60),
    ]


def build_puffer_jacket() -> list[Shape]:
    shapes: list[Shape] = []
    for y, x in (53, 32), (43, 30.5), (33, 28.7), (23, 26.5), (13, 24):
        path = f"{x - 6.5},{y + 1} {x + 3},{y - 1} ~{x + 6.5},{y + 4} {x + 4.5},{y + 10}"
        shapes += mirror_shapes(Panel(parse_path(f"{path} ~{x},{y + 13} {x - 4.5},{y + 12}")))
    shapes += mirror_shapes(Panel(parse_path("18,3 ~27,4 27.5,13 ~23,16 17,16")))
    for y in range(54, 5, -10):
        shapes.append(
            Panel(
                parse_symmetric_path(f"0,{y} 20,{y - 1} ~23,{y + 4} 20.5,{y + 10} ~10,{y + 12} 0,{y + 11.5}")
            )
        )
    return [
        *shapes,
        Panel(parse_symmetric_path("0,0 9,-1 19.5,3 ~22,8 20.5,14 ~10,16 0,15.5")),
        Panel(parse_symmetric_path("0,-8 ~6,-8 8.5,-6.5 8,0 0,0"), brightness=0.55, is_interior=True),
        Panel(parse_symmetric_path("0,-2.5 ~6,-3 8.5,-6.5 ~11,-3 10,1 ~7,6 0,6")),
        *_build_zip(-2.5, 65.5),
    ]


def build_tailored_jacket(hem: float = 68, has_belt: bool = False) -> list[Shape]:
    """Return a blazer, or a coat if `hem` is lower. A coat with a belt is double-breasted."""
    shapes = [
        *_build_body("v", "long", hem=hem, waist=16.5, hem_width=21 + (hem - 68) / 9),
        Panel(parse_path("-7,-1 7,-1 0,30"), Material.TRIM, brightness=0.6, is_interior=True),
        Panel(parse_symmetric_path("0,-3.5 6.5,-3.5 7.5,1 0,0.5"), brightness=0.8, is_interior=True),
        Line(parse_path(f"-1,30 -1.5,{hem + 1}"), width=0.45),
        *mirror_shapes(
            build_seam("12,27 ~10.5,40 12,52"),
            Panel(parse_path("8,52 18.5,51.5 19,55.5 ~14,56.6 8.3,56.2")),
            Panel(parse_path("6,-3.5 8.8,-1.5 13.2,7 9.5,10 5.3,7"), angle=15),
            Panel(parse_path("5.5,6 10,9.6 14,10.8 ~10,23 -1.5,33 ~3,18 5.5,6"), angle=-15, brightness=1.05),
            *(build_button(32.8 + index / 8, 53 + 1.7 * index, 0.5) for index in range(3)),
        ),
    ]
    if not has_belt:
        return shapes + [build_button(0.8, y, 1.1) for y in np.arange(36, hem - 20, 11)]
    return [
        *shapes,
        *mirror_shapes(
            *(build_button(5.5, y, 1.1) for y in (33, 50, 61)),
            Panel(parse_path("11,0 20,3.4 19.4,5.6 10.5,2.4")),
        ),
        Panel(parse_symmetric_path("0,40 18.9,39.5 18.9,44 0,44.7")),
        Line(parse_path("-2.5,39.5 2.5,39.5 2.5,45.2 -2.5,45.2 -2.5,39.5"), Material.BUTTON, 0.7),
        *mirror_shapes(*build_folds("6,46 ~8,70 9,100", "14,58 ~17,80 19,100", width=2)),
    ]


def build_dress(neckline: Neckline, sleeve: Sleeve, hem: float, has_collar: bool = False) -> list[Shape]:
    width = 15 + (hem - 40) * 0.27
    shoulder = "13,0.8 ~12,15 17,20" if sleeve == "none" else "19,3.5 ~17,14 18,22"
    skirt_path = f"0,38 14,38 ~21,52 {width},{hem - 3}"
    for start, end in (1, 0.7), (0.7, 0.35), (0.35, 0):
        skirt_path += f" ~{width * (start + end) / 2},{hem + 3 - 2 * start} {width * end},{hem - 2 * end}"
    sleeve_path = "18.5,3.3 ~25,5 29,19 ~25,23 19,23 15,14"
    shapes = [
        _build_interior(),
        *(mirror_shapes(Panel(parse_path(sleeve_path), angle=28)) if sleeve == "short" else []),
        Panel(parse_symmetric_path(skirt_path)),
        Panel(_build_torso_outline(neckline, f"{shoulder} ~16.5,30 14,39 0,40")),
        *mirror_shapes(
            *build_folds(*(f"{13 * x},42 ~{19 * x},58 {width * x},{hem + 12}" for x in (0.35, 0.7)), width=3),
            *build_folds("2,42 2.5,62", "7,42 9.5,60", "12,42 16,56", "7,38 8.5,27"),
        ),
        Panel(parse_symmetric_path("0,38 14.4,37.4 14.6,40.6 0,41.4"), Material.TRIM),
    ]
    if has_collar:
        return shapes + _build_placket(5, hem, button_count=10) + _build_collar()
    bow = mirror_shapes(Line(parse_path("0,39.7 ~7,35 6,40 ~4,42 0,39.7 ~3,45 2.5,53"), Material.TRIM, 0.8))
    return shapes + _build_neckband(neckline) + bow


def _build_torso_outline(neckline: Neckline, side_path: str) -> np.ndarray:
    half = np.vstack([parse_path(_NECKLINE_PATHS[neckline])[::-1], parse_path(f"8,-1 {side_path}")])
    return np.vstack([half, half[::-1] * (-1, 1)])


def _build_interior() -> Panel:
    path = "0,0.3 ~4,0.3 7.5,-1 10,17 0,18"
    return Panel(parse_symmetric_path(path), Material.TRIM, brightness=0.66, is_interior=True)


def _build_body(
    neckline: Neckline,
    sleeve: Sleeve,
    hem: float,
    waist: float = 20,
    hem_width: float = 21,
    hem_curve: float = 1.2,
) -> list[Shape]:
    if sleeve == "long":
        sleeves = mirror_shapes(
            Panel(parse_path("20,3.6 ~25.5,5.5 27.8,17 ~34,40 34.6,60 27,61.5 ~23,44 19,25 16,15"), angle=11),
            *build_folds(
                "24,33 ~27,36 31,35", "25,38 ~28,41 32,41", "27,55 ~30,58 34,55", "22,12 ~22,20 24,29"
            ),
        )
    else:
        sleeves = mirror_shapes(
            Panel(parse_path("20,3.6 ~24.5,5 27,11 33,24 ~28,28 22.5,29 19,24 16,15"), angle=26),
            build_stitches("32.1,22.4 ~27.5,26.2 21.6,27.3"),
            *build_folds("22,11 ~22,19 25,26"),
        )
    bottom = hem + hem_curve
    side_path = f"20.4,3.7 ~18,15 20.3,24 ~{waist},42 {hem_width},{hem} ~{hem_width / 2},{bottom} 0,{bottom}"
    return [
        _build_interior(),
        *sleeves,
        Panel(_build_torso_outline(neckline, side_path)),
        *mirror_shapes(*build_folds("19,22 ~16,27 14,36")),
        *build_folds(
            f"-15,36 ~-12,48 -13,{hem}",
            f"16,38 ~13,50 7,{hem - 3}",
            f"-8,{hem - 12} ~-2,{hem - 6} 6,{hem - 6}",
            width=1.8,
        ),
    ]


def _build_neckband(neckline: Neckline) -> list[Shape]:
    if neckline == "roll":
        path = "0,-6.5 ~5,-6.5 7,-8 ~8.6,-3 8.6,1.5 ~6,5 0,5"
        return [
            Panel(
                parse_symmetric_path("0,-9 ~5,-9 7,-8 6,-4 0,-4"), Material.TRIM, 0, 0.55, is_interior=True
            ),
            Panel(parse_symmetric_path(path), Material.TRIM, is_ribbed=True),
        ]
    back_path = "0,0.2 ~4,0.2 7.3,-1.1 6.8,1.2 ~4,2.3 0,2.3"
    half = np.vstack([parse_path(_NECKBAND_PATHS[neckline]), parse_path(_NECKLINE_PATHS[neckline])])
    return [
        Panel(parse_symmetric_path(back_path), Material.TRIM, 0, 0.88, is_ribbed=True, is_interior=True),
        Panel(parse_path("-1.5,2.8 1.5,2.8 1.5,4.4 -1.5,4.4"), Material.CORD, is_interior=True),
        Panel(np.vstack([half, half[::-1] * (-1, 1)]), Material.TRIM, is_ribbed=True),
    ]


def _build_collar(material: Material = Material.FABRIC) -> list[Shape]:
    return [
        Panel(parse_symmetric_path("0,-4 ~4,-4 6.5,-4.5 7,1 0,1"), material, 90, 0.8, is_interior=True),
        *mirror_shapes(
            Panel(
                parse_path("6.3,-4.5 ~9,-2 9.8,1 ~9.5,7 7,11.5 ~3,9 0,5.5 ~6,1 6.3,-4.5"), material, 50, 1.06
            )
        ),
    ]


def _build_placket(
    top: float, bottom: float, button_count: int, material: Material = Material.BUTTON
) -> list[Shape]:
    return [
        Panel(parse_symmetric_path(f"0,{top} 1.6,{top} 1.6,{bottom} 0,{bottom}")),
        *(build_button(0, y, material=material) for y in np.linspace(top + 3.5, bottom - 3, button_count)),
    ]


def _build_cuffs() -> list[Shape]:
    cuff = Panel(parse_path("34.4,59 34.8,64.5 27.7,65.7 27,60.4"), angle=100)
    return mirror_shapes(cuff, build_button(33, 62.2, 0.5))


def _build_ribbed_edges(hem: float) -> list[Shape]:
    hem_path = f"0,{hem + 1} ~10,{hem + 1} 19.8,{hem} 19,{hem + 5.5} ~10,{hem + 6.5} 0,{hem + 6.5}"
    return [
        *mirror_shapes(
            Panel(parse_path("34.2,59.3 34,65 28.3,65.8 27.2,60.6"), Material.TRIM, 6, is_ribbed=True)
        ),
        Panel(parse_symmetric_path(hem_path), Material.TRIM, is_ribbed=True),
    ]


def _build_zip(top: float, bottom: float) -> list[Shape]:
    points = parse_path(f"0,{top} 0,{bottom}")
    return [
        Line(points, width=1.1),
        Line(points, Material.METAL, 0.55, is_dashed=True),
        Panel(
            parse_symmetric_path(f"0,{top + 2} 0.4,{top + 2} 0.7,{top + 5.5} 0,{top + 5.8}"), Material.METAL
        ),
    ]
