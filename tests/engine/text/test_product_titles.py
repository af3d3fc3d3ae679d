import collections
import random
import re
import tomllib
from importlib.resources import files

import pytest

from s2s_engine.text.product_titles import infer_product_region

LEXICON = {
    (table, label): [" ".join(entry.split()) for entry in entry_list.split(",")]
    for table, entries_by_label in tomllib.loads(
        (files("s2s_engine.text") / "product_titles.toml").read_text()
    ).items()
    for label, entry_list in entries_by_label.items()
}

TITLES = {
    "upper": """
        Shirt dress; Short sleeve top; Jean jacket; Shirt with skirt print; Skirt print shirt; Skirt suit
        DRESSES; Women's T-Shirts; tshirt01.jpg; IMG_0042_redDress; Sweatshirt; Sundress; Polo
        Cap sleeve midi dress; Tie-dye tee; Maxi Dress Tie Waist; Midi dress w/ belt; Dress short; Bikini top
        Black and white striped top; Tommy Jeans - T-Shirt; Polo Ralph Lauren Oxford Shirt; T-shirt Rock
        Made in Italy linen blouse; 3-in-1 Jacket; Scarf neck blouse; Top (black, size M); Blue Silk Tuxedo
        button-ups; Oxford Button-Down; Ribbed V-neck; Quarter-zip; Puffers; Button-up cardigan
        longsleeve; outwear; t-shirt; Hoodie with Logo; Capes; Watch the Sunset Hoodie; Ｔ-ｓｈｉｒｔ
        Sommerkleid mit Gürtel; Jeansjacke; Hosenanzug; Wintermäntel; Robe chemise; Veste en jean
        Combinaison pantalon; Vestido camisero con cinturón; Giacca di jeans; Maglione; Zomerjurk; Overhemd
    """,
    "lower": """
        Dress pants; Boot cut jeans; Trousers with belt; blue_jeans_02; pants; Denim Short; Suit trousers
        Paper bag waist shorts; Pull-on pants; Pyjama bottoms; Tracksuit bottoms; Sweatpants; A-line skirt
        Polo shorts; Jersey skirt; High-rise skinny jean; Levi's 501 Jeans - Dark Blue; Tie front culottes
        Button-up skirt; Zip-up leggings; Khakis; Cargos; Cut-offs; Churidar; Jump suit; Kurze Hose
        Anzughose; Damen Rock blau; Röcke; Faltenrock; Jupe plissée; Short en jean; Pantalón de traje
        FALDA MIDI; Gonna a pieghe; Pantaloni; Spijkerbroek; Rok met riem
    """,
    "not clothing": """
        Top handle bag; Dress shoes; shoes; hat; Top hat; High-top sneakers; LED High Tops
        Gift Card; Size chart; Coat hangers; Baseball caps; Aviator Sunglasses
        Black Leather Bag; leather_belt_03; Beanie with Logo; Boots - Black; Black and white scarf
        Bag for dresses; Damenschuhe; Gürtel; Sac à main en cuir; Zapatos de vestir; Scarpe; Handschoenen
    """,
    None: """
        ; 0042; IMG_2291; The Margot; 7c1e0b52-9a3f-4e6d-b0aa-5fe2d1c3a9e4; ワンピース
        Top sellers; Address book; Donation
        Striped Skirt and Top; Top + Skirt Set; Shorts set; Bikini; Shirt & tie; Top en rok; Shamrock
        Cap sleeve midi; Tie dye; Boot cut; Belt detail wrap; Hat trick; The Margot with belt; Hats and ruanas
        T-shirt Sunglasses; Cintura alta jeans; Gonna be a dad T-shirt; Jean Paul; Paper bag; Hard Rock
    """,
}

CATEGORIES = {
    "upper": "Dresses; Shirts & Tops; Outerwear > Coats & Jackets; Outerwear > Vests; Suits > Pant Suits;"
    "Wedding & Bridal Party Dresses; American Football Jerseys",
    "lower": "One-Pieces > Jumpsuits & Rompers;"
    "Pants; Shorts; Skirts > Mini Skirts; Skorts; Outerwear > Snow Pants; Boxing Shorts",
    "not clothing": "Shoes; Jewelry > Watches; Clothing Accessories > Scarves; Clothing Accessories > Hats;"
    "Handbags & Wallets; Clothing Accessories > Gloves & Mittens; Underwear & Socks > Socks",
    None: "Clothing; Activewear; Swimwear; Outfit Sets; Uniforms; Underwear & Socks; Sleepwear & Loungewear;"
    "Outerwear > Snow Pants & Suits; Baby & Toddler Clothing; Costumes & Accessories; Dresses > Accessories",
}


def parse_cases(texts_by_label):
    return [
        (text.strip(), label)
        for label, block in texts_by_label.items()
        for text in re.split("[;\n]", block.strip())
    ]


@pytest.mark.parametrize(("title", "label"), parse_cases(TITLES))
def test_title_is_labelled_by_its_head_noun(title, label):
    assert infer_product_region(title, "") == label


@pytest.mark.parametrize(("category", "label"), parse_cases(CATEGORIES))
def test_category_is_labelled_by_its_leaf(category, label):
    assert infer_product_region("The Margot", f"Apparel & Accessories > Clothing > {category}") == label


@pytest.mark.parametrize(
    ("title", "category", "label"),
    [
        ("", "Clothing, Shoes & Accessories > Women > Skirts", "lower"),
        ("", "Clothing, Shoes & Accessories", None),
        ("", "Damen › Kleider ›", "upper"),
        ("", "clothing/women/skirts", "lower"),
        ("Midi skirt", "Apparel & Accessories", "lower"),
        ("Midi skirt", "Skirts", "lower"),
        ("Midi skirt", "Dresses", None),
        ("Poncho", "Scarves", None),
        ("Shirt and tie", "Ties", None),
        ("Beanie", "Clothing > Accessories", "not clothing"),
        ("The Boot", "Clothing", None),
        ("7c1e0b52-9a3f", "shoes", "not clothing"),
    ],
)
def test_conflicting_title_and_category_give_no_label(title, category, label):
    assert infer_product_region(title, category) == label


def test_every_lexicon_noun_gets_its_label():
    for (table, label), entries in LEXICON.items():
        if table != "other":
            assert [entry for entry in entries if infer_product_region(entry, "") != label] == []


def test_lexicon_has_no_duplicates_outside_suffixes():
    entries = [entry for (table, _), entries in LEXICON.items() if table != "suffixes" for entry in entries]
    assert [entry for entry, count in collections.Counter(entries).items() if count > 1] == []


def test_title_ending_in_garment_noun_is_never_labelled_not_clothing():
    rng = random.Random(0)
    words = [entry for (_, label), entries in LEXICON.items() if label != "prepositions" for entry in entries]
    for _ in range(2000):
        title = " ".join([*rng.choices(words, k=3), rng.choice(["blouse", "trousers", "Kleid", "falda"])])
        assert infer_product_region(title, rng.choice(words)) != "not clothing", title
