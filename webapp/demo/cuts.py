"""The cuts of the demo catalogue: the shapes, weave and category that products of one style share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from webapp.demo import bottoms, tops
from webapp.demo.fabrics import Weave
from webapp.demo.shapes import Shape


@dataclass(frozen=True)
class Cut:
    category: str
    weave: Weave
    build_shapes: Callable[[], list[Shape]]


CUTS = {
    "t-shirt": Cut("T-shirts", "plain", tops.build_t_shirt),
    "v-neck t-shirt": Cut("T-shirts", "plain", partial(tops.build_t_shirt, "v")),
    "long-sleeve t-shirt": Cut("T-shirts", "plain", partial(tops.build_t_shirt, "crew", "long")),
    "polo shirt": Cut("Polo shirts", "plain", tops.build_polo_shirt),
    "shirt": Cut("Shirts", "plain", tops.build_shirt),
    "short-sleeve shirt": Cut("Shirts", "plain", partial(tops.build_shirt, "short")),
    "sweater": Cut("Sweaters", "knit", tops.build_sweater),
    "v-neck sweater": Cut("Sweaters", "knit", partial(tops.build_sweater, "v")),
    "roll-neck sweater": Cut("Sweaters", "knit", partial(tops.build_sweater, "roll")),
    "cardigan": Cut("Cardigans", "knit", tops.build_cardigan),
    "hoodie": Cut("Hoodies", "plain", tops.build_hoodie),
    "zip hoodie": Cut("Hoodies", "plain", partial(tops.build_hoodie, has_zip=True)),
    "denim jacket": Cut("Jackets", "denim", tops.build_denim_jacket),
    "bomber jacket": Cut("Jackets", "plain", tops.build_bomber_jacket),
    "puffer jacket": Cut("Jackets", "plain", tops.build_puffer_jacket),
    "blazer": Cut("Blazers", "twill", tops.build_tailored_jacket),
    "coat": Cut("Coats", "twill", partial(tops.build_tailored_jacket, 96)),
    "trench coat": Cut("Coats", "plain", partial(tops.build_tailored_jacket, 102, has_belt=True)),
    "sundress": Cut("Dresses", "plain", partial(tops.build_dress, "scoop", "none", 92)),
    "midi dress": Cut("Dresses", "plain", partial(tops.build_dress, "v", "short", 108)),
    "shirt dress": Cut("Dresses", "plain", partial(tops.build_dress, "crew", "short", 100, has_collar=True)),
    "slim jeans": Cut("Jeans", "denim", partial(bottoms.build_trousers, "jeans", leg_width=11.5)),
    "wide jeans": Cut("Jeans", "denim", partial(bottoms.build_trousers, "jeans", leg_width=19)),
    "trousers": Cut("Trousers", "twill", partial(bottoms.build_trousers, "tailored")),
    "cargo trousers": Cut("Trousers", "twill", partial(bottoms.build_trousers, "cargo", leg_width=15)),
    "drawstring trousers": Cut("Trousers", "plain", partial(bottoms.build_trousers, "drawstring", 140, 18)),
    "denim shorts": Cut("Shorts", "denim", partial(bottoms.build_trousers, "jeans", 81, 20)),
    "shorts": Cut("Shorts", "twill", partial(bottoms.build_trousers, "tailored", 92, 19.5)),
    "drawstring shorts": Cut("Shorts", "plain", partial(bottoms.build_trousers, "drawstring", 85, 21)),
    "pleated skirt": Cut("Skirts", "plain", partial(bottoms.build_skirt, "pleated", 108)),
    "tiered skirt": Cut("Skirts", "plain", partial(bottoms.build_skirt, "tiered", 114)),
    "flared skirt": Cut("Skirts", "plain", partial(bottoms.build_skirt, "flared", 100)),
    "denim skirt": Cut("Skirts", "denim", partial(bottoms.build_skirt, "buttoned", 90)),
}
