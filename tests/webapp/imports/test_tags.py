"""Tags and departments, as parsed from every feed format."""

import random

import pytest

from tests.support.feeds import read_source
from webapp.imports.readers.departments import infer_department, parse_department
from webapp.imports.readers.values import build_named_tags, join_tags, split_tags

RSS_TEMPLATE = '<rss xmlns:g="http://base.google.com/ns/1.0"><channel><item>{}</item></channel></rss>'
FEEDS = {
    "native": (
        'id,image,Keywords,Gender,Fabric\na,a.jpg,"summer; new",F,silk\na,b.jpg,new,,wool\n',
        ["summer", "new", "material: silk", "material: wool"],
    ),
    "shopify": (
        "Handle,Title,Tags,Option1 Name,Option1 Value,Image Src,Google Shopping / Gender,"
        "Sleeve length type (product.metafields.shopify.sleeve-length-type)\n"
        'a,Top,"summer, new",Material,silk,a.jpg,female,long\na,,,,wool,,,\n',
        ["summer", "new", "sleeve: long", "material: silk", "material: wool"],
    ),
    "woocommerce": (
        "ID,Type,Name,Categories,Tags,Images,Attribute 1 name,Attribute 1 value(s),"
        "Attribute 2 name,Attribute 2 value(s)\n"
        '1,simple,Top,"Women, Clothing > Tops",black &amp; white,a.jpg,Material,"silk, wool",Size,M\n',
        ["black & white", "material: silk", "material: wool"],
    ),
    "merchant xml": (
        RSS_TEMPLATE.format(
            "<g:id>a</g:id><g:image_link>a.jpg</g:image_link><g:gender>female</g:gender>"
            "<g:age_group>adult</g:age_group><g:pattern>striped</g:pattern>"
        ),
        ["pattern: striped"],
    ),
    "merchant text": ("id\timage link\tgender\tmaterial\na\ta.jpg\tfemale\tsilk\n", ["material: silk"]),
    "vision": (
        'gs://b/a.jpg,,set,a,apparel,Top,"brand=Acme,color=red,color=blue,gender=women",\n',
        ["color: red", "color: blue"],
    ),
}


@pytest.fixture
def parse_feed(tmp_path):
    def parse_feed(text):
        (tmp_path / "feed").write_text(text)
        return read_source(tmp_path / "feed")

    return parse_feed


@pytest.mark.parametrize(("feed", "tags"), FEEDS.values(), ids=FEEDS)
def test_each_format_yields_tags_and_department(parse_feed, feed, tags):
    (record,) = parse_feed(feed).records
    assert (record.fields["tags"], record.fields["department"]) == (tags, "women")


def test_absent_columns_are_omitted_and_empty_cells_clear_values(parse_feed):
    assert not parse_feed("id,image\na,a.jpg\n").records[0].fields.keys() & {"tags", "department"}
    fields = parse_feed("id,image,tags,department\na,a.jpg,,\n").records[0].fields
    assert (fields["tags"], fields["department"]) == ([], "")


def test_product_with_too_many_tags_is_skipped(parse_feed):
    source = parse_feed(f"id,image,tags\na,a.jpg,{'|'.join(map(str, range(501)))}\nb,b.jpg,x\n")
    assert list(map(str, source.errors)) == ["Line 2: A product may have at most 500 tags."]
    assert [record.external_id for record in source.records] == ["b"]


def test_department_is_inferred_only_from_audience_keywords():
    expected = {"Ladieswear": "women", "male\nkids": "kids", "M\nadult": "men", "male; female": "unisex"}
    assert {text: parse_department(text) for text in expected} == expected
    for fields, department in [
        ({"category": "Women's > Baby tees"}, "women"),
        ({"category": "Mädchen/Röcke"}, "kids"),
        ({"category": "Garments > Man-made fibres"}, ""),
        ({"category": "Herren", "tags": ["women"]}, "men"),
        ({"tags": ["Gender_Women", "girls", "gifts for men"]}, "women"),
        ({"title": "Men’s oxford shirt"}, "men"),
        ({"title": "Baby blue Iron Man boyfriend tee"}, ""),
    ]:
        assert infer_department(fields) == department, fields


def test_tags_round_trip_through_join_and_split():
    rng = random.Random(0)
    for _ in range(300):
        name, text = ("".join(rng.choices("aB ,;|\n\t:é", k=rng.randrange(12))) for _ in range(2))
        tags = build_named_tags([(name, text)])
        assert split_tags(join_tags(tags)) == tags
