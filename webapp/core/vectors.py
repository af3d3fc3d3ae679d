"""Conversion between NumPy arrays and pgvector's halfvec type, in PostgreSQL's binary format.

pgvector's Django field uses the text format, which takes about 160 µs to parse and 350 µs to format per
1,000 dimensions. Its binary adapter takes about 2 µs, and one search reads hundreds of vectors.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from django.db import models
from django.db.backends.postgresql.psycopg_any import adapters
from numpy.typing import ArrayLike, NDArray
from pgvector import HalfVector
from pgvector.psycopg.halfvec import HalfVectorBinaryDumper

if TYPE_CHECKING:
    # pgvector's field is not generic, so model attributes would otherwise be typed as Any.
    _BaseField = models.Field[ArrayLike, NDArray[np.float16]]
else:
    from pgvector.django import HalfVectorField as _BaseField

# Unlike pgvector's register_vector, this needs no OID lookup on each connection, and works before the
# extension exists. PostgreSQL infers the parameter's type from the `::halfvec` cast.
adapters.register_dumper(HalfVector, HalfVectorBinaryDumper)


class HalfVectorField(_BaseField):
    """pgvector's field with binary transfer. It accepts an array of any shape and loads it flattened."""

    def get_placeholder_sql(self, value: Any, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        if hasattr(value, "as_sql"):
            sql, params = compiler.compile(value)
            return f"({sql})::halfvec", tuple(params)
        return "%s::halfvec", (value,)

    def get_prep_value(self, value: Any) -> HalfVector:
        return to_halfvec(value)

    def select_format(self, compiler: Any, sql: str, params: Any) -> tuple[str, Any]:
        # Django's cursors request text results, so select the binary representation as bytea.
        return f"halfvec_send({sql})", params

    def from_db_value(self, value: bytes, expression: Any, connection: Any) -> NDArray[np.float16]:
        return decode_halfvec(value)

    def to_python(self, value: Any) -> Any:
        return value if isinstance(value, np.ndarray) else super().to_python(value)

    def value_to_string(self, obj: models.Model) -> str:
        return to_halfvec(self.value_from_object(obj)).to_text()


def to_halfvec(array: ArrayLike) -> HalfVector:
    """Flatten `array` into a query parameter for `%s::halfvec`."""
    return HalfVector(np.asarray(array, np.float16).ravel())


def decode_halfvec(data: bytes) -> NDArray[np.float16]:
    """Decode a halfvec column that `fetch_rows` returned."""
    return HalfVector.from_binary(data).to_numpy()
