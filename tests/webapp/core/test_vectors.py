import numpy as np
from django.db import connection

from webapp.catalogue.models import Garment
from webapp.core.db import fetch_rows
from webapp.core.vectors import decode_halfvec, to_halfvec


def test_postgresql_parses_binary_parameter(db):
    rows = fetch_rows("SELECT %s::halfvec::text", [to_halfvec([[1, -2.5], [0, 0.125]])])
    assert rows == [("[1,-2.5,0,0.125]",)]


def test_maximum_width_vector_round_trips_in_float16(db):
    vector = np.random.default_rng(0).normal(size=16_000).astype(np.float32)
    ((data,),) = fetch_rows("SELECT %s::halfvec", [to_halfvec(vector)])
    np.testing.assert_array_equal(decode_halfvec(data), vector.astype(np.float16))


def test_field_supports_update_and_bulk_update(indexed_shop):
    garment = Garment.objects.first()
    garments = Garment.objects.filter(pk=garment.pk)
    garments.update(box=np.eye(2))
    assert garments.get().box.tolist() == [1, 0, 0, 1]
    garment.box = (0, 0, 0.5, 1)
    Garment.objects.bulk_update([garment], ["box"])
    assert garments.get().box.tolist() == [0, 0, 0.5, 1]


def test_feature_vectors_are_stored_inline_and_uncompressed(indexed_shop):
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT DISTINCT pg_column_toast_chunk_id(feature_vector), pg_column_compression(feature_vector),"
            " pg_column_compression(parts) FROM catalogue_garment"
        )
        assert cursor.fetchall() == [(None, None, None)]
