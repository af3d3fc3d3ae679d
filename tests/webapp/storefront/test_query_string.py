import random
from decimal import Decimal
from urllib.parse import urlencode
from uuid import UUID, uuid4

from django.http import QueryDict

from s2s_engine.attributes import ATTRIBUTES
from webapp.catalogue.filters import Filters
from webapp.storefront.query_string import PageQuery, parse_page_query


def test_url_parameter_names_are_stable():
    photo_id, box_id, extra_id, result_id = (UUID(int=number) for number in range(1, 5))
    query_string = (
        f"photo={photo_id}&views=2&garment=1&boxed={box_id}&like=a&like_photo=b&other={extra_id}"
        "&part=1.hem&words=shirt&colour=red&department=men&size=M&brand=Acme&min_price=0&max_price=9.5"
        f"&in_stock=on&shown={result_id}&liked=3&pages=4&only_last=on"
    )
    query = PageQuery(
        photo_search_id=photo_id,
        garment_index=1,
        box_search_id=box_id,
        extra_search_ids=(extra_id,),
        parts=("1.hem",),
        example_external_id="a",
        example_photo_digest="b",
        text="shirt",
        attributes={"colour": "red"},
        filters=Filters(("Acme",), ("men",), ("M",), Decimal(0), Decimal("9.5"), in_stock=True),
        view_count=2,
        result_search_id=result_id,
        recommended_count=3,
        page_count=4,
        is_last_page_only=True,
    )
    assert parse_page_query(QueryDict(query_string)) == query
    assert urlencode(query.to_parameters()) == query_string


def test_random_queries_round_trip_through_url():
    rng = random.Random(0)

    def sample_subset(*values):
        return tuple(rng.sample(values, rng.randrange(len(values) + 1)))

    for _ in range(100):
        strings = sample_subset("H&M", "a=b+c", " 38 ", "100%", "é/#?")
        query = PageQuery(
            photo_search_id=rng.choice([None, uuid4()]),
            garment_index=rng.randrange(3),
            box_search_id=rng.choice([None, uuid4()]),
            extra_search_ids=sample_subset(uuid4(), uuid4()),
            parts=sample_subset("0.collar", "1.hem"),
            example_external_id="".join(strings),
            text="".join(strings).strip(),
            attributes={name: rng.choice(ATTRIBUTES[name].values) for name in sample_subset(*ATTRIBUTES)},
            filters=Filters(
                brands=strings,
                departments=sample_subset("men"),
                sizes=strings,
                min_price=rng.choice([None, Decimal(0)]),
                max_price=Decimal("9.5"),
                in_stock=bool(strings),
            ),
        )
        assert parse_page_query(QueryDict(urlencode(query.to_parameters()))) == query
