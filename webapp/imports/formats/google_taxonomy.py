"""Names the numeric ids of the apparel branch of Google's product taxonomy."""

import re

from s2s_engine.text.product_titles import infer_product_region

# Path under "Apparel & Accessories" -> its id, and those of descendants that are worn in the same place.
_IDS_BY_PATH = {
    "Clothing": "1604",
    "Clothing > Activewear": "5322",
    "Clothing > Baby & Toddler Clothing": "182 5622 5412 5409 5411",
    "Clothing > Baby & Toddler Clothing > Baby & Toddler Bottoms": "5408",
    "Clothing > Baby & Toddler Clothing > Baby & Toddler Dresses": "5424",
    "Clothing > Baby & Toddler Clothing > Baby & Toddler Outerwear": "5425",
    "Clothing > Baby & Toddler Clothing > Baby & Toddler Tops": "5410",
    "Clothing > Dresses": "2271",
    "Clothing > One-Pieces": "5182 5490",
    "Clothing > One-Pieces > Jumpsuits & Rompers": "5250",
    "Clothing > One-Pieces > Overalls": "7132",
    "Clothing > Outerwear": "203",
    "Clothing > Outerwear > Coats & Jackets": "5598",
    "Clothing > Outerwear > Vests": "1831",
    "Clothing > Outfit Sets": "7313",
    "Clothing > Pants": "204 5514 5552 7003 7236 7281",
    "Clothing > Shirts & Tops": "212",
    "Clothing > Shorts": "207 5378 5379",
    "Clothing > Skirts": "1581 6229 6228 2331",
    "Clothing > Skorts": "5344",
    "Clothing > Sleepwear & Loungewear": "208 5713 5513 2580 2302",
    "Clothing > Suits": "1594 5183 1516 1580",
    "Clothing > Swimwear": "211",
    "Clothing > Traditional & Ceremonial Clothing": "5388 6031 5343 8248 5676",
    "Clothing > Underwear & Socks": "213 1772 1578 2745 2562 5834",
    "Clothing > Underwear & Socks > Bras": "214",
    "Clothing > Underwear & Socks > Hosiery": "215",
    "Clothing > Underwear & Socks > Socks": "209",
    "Clothing > Uniforms": "2306 206 3598",
    "Clothing > Wedding & Bridal Party Dresses": "5441 5330 5329",
    "Clothing Accessories": "167 193 179 180",
    "Clothing Accessories > Belts": "169",
    "Clothing Accessories > Gloves & Mittens": "170",
    "Clothing Accessories > Hair Accessories": "171 1662",
    "Clothing Accessories > Hats": "173 2020",
    "Clothing Accessories > Neckties": "176",
    "Clothing Accessories > Scarves & Shawls": "177 543673 543674",
    "Clothing Accessories > Sunglasses": "178",
    "Costumes & Accessories": "184",
    "Handbags, Wallets & Cases": "6551",
    "Handbags, Wallets & Cases > Handbags": "3032",
    "Handbags, Wallets & Cases > Wallets & Money Clips": "2668",
    "Jewelry": "188 191 194 196 200",
    "Jewelry > Watches": "201",
    "Shoes": "187",
}
_PATH_BY_ID = {
    category_id: f"Apparel & Accessories > {path}"
    for path, category_ids in _IDS_BY_PATH.items()
    for category_id in category_ids.split()
}
_LEADING_ID = re.compile(r"\A\d+ - ")  # as in the taxonomy file's own lines


def resolve_google_category(text: str) -> str:
    """Return the path that a path or an id denotes, or "" for an id outside the table."""
    return _PATH_BY_ID.get(text, "") if text.isdigit() else _LEADING_ID.sub("", text)


def combine_categories(product_type: str, standard_category: str) -> str:
    """Return the shop's own type. If it names no garment, as "Sale" does, append the standard leaf."""
    if not (product_type and standard_category):
        return product_type or standard_category
    if infer_product_region("", product_type) or not infer_product_region("", standard_category):
        return product_type
    return f"{product_type} > {standard_category.rpartition('>')[2].strip()}"
