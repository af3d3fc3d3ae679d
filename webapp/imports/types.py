"""The records that every import source (a directory, a ZIP, a feed or an upload) is parsed into."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from webapp.imports.row_store import RowStore

if TYPE_CHECKING:
    from webapp.imports.http_client import Validators

VARIANT_KEY_FIELDS = ("external_id", "colour", "size")
SALE_FIELDS = ("sale_price", "sale_starts_at", "sale_ends_at")
VARIANT_FIELDS = frozenset(
    {*VARIANT_KEY_FIELDS, *SALE_FIELDS, "barcode", "price", "in_stock", "url", "withdrawn"}
)
BLANK_VALUES = ("", None)
# The columns that the table of failed rows appends to the source's own.
REPORT_HEADERS = ("import line", "import error")

# Not a `type` alias, because the API reads its values with `get_args`.
ChangeType = Literal["created", "updated", "unchanged"]

# Attribute of ImportOptions -> key in ImportJob.options and Feed.options. The keys are stored.
_OPTION_JSON_KEYS = {
    "currency": "currency",
    "shop_url": "address",
    "columns": "columns",
    "accept_shrinking": "accept_shrinking",
    "encoding": "encoding",
    "is_complete": "complete",
}


def _get_empty_origin() -> str:
    return ""


@dataclass(frozen=True, slots=True)
class PhotoSource:
    name: str
    read: Callable[[], bytes]
    # Returns a cheap cache key (a URL, or a path with its size and times) that changes with the content,
    # or "" if the source has none.
    get_origin: Callable[[], str] = _get_empty_origin
    is_remote: bool = False
    is_missing_from_upload: bool = False
    # A conditional request. It returns None for the content if the validators are still current.
    fetch: Callable[[Validators], tuple[bytes | None, Validators]] | None = None


class VariantRecord(NamedTuple):
    """The values of one row, by `Variant` field name. Without a key it covers all variants."""

    values: dict[str, Any]
    photo_name: str = ""  # the name of one of the product's photos
    line: int | None = None

    @property
    def has_key(self) -> bool:
        return any(map(self.values.get, VARIANT_KEY_FIELDS))


@dataclass(frozen=True, slots=True)
class ProductRecord:
    """A source's values for one product. A field that it omits is absent and keeps its stored value."""

    external_id: str
    photos: tuple[PhotoSource, ...]
    fields: dict[str, Any] = field(default_factory=dict)  # by `Product` field name
    variants: tuple[VariantRecord, ...] = ()
    line: int | None = None
    tag_names: tuple[str, ...] = ()  # if not empty, only stored tags with these names are replaced
    has_variant_columns: bool = False  # if False, even a snapshot withdraws no variant
    has_only_variant_photos: bool = False  # `photos` are added to the product's, and do not replace them
    replaces_variants: bool = False  # unlisted variants are withdrawn, even if the source is no snapshot

    @property
    def has_price(self) -> bool:
        return any(
            variant.values.get(name) is not None
            for variant in self.variants
            for name in ("price", "sale_price")
        )


class RowError(NamedTuple):
    """A row or file that was skipped, with the reason."""

    line: int | None
    external_id: str
    message: str

    def __str__(self) -> str:
        location = f"Line {self.line}" if self.line else self.external_id
        return f"{location}: {self.message}" if location else self.message


class Column(NamedTuple):
    header: str
    field: str  # the field that the column maps to, or "" if it is ignored
    sample: str


@dataclass(frozen=True)
class ImportOptions:
    """Settings that an administrator supplies where the feed format has none."""

    currency: str = ""
    shop_url: str = ""  # the base of product URLs
    columns: dict[str, str] = field(default_factory=dict)  # header -> field, or "" to ignore the column
    accept_shrinking: bool = False  # withdraw products missing from a snapshot, even if it looks truncated
    encoding: str = ""  # overrides the detected text encoding
    is_complete: bool = False  # the source is a snapshot: what it lacks is withdrawn

    def to_json(self) -> dict[str, Any]:
        return {key: getattr(self, attribute) for attribute, key in _OPTION_JSON_KEYS.items()}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(**{attribute: data[key] for attribute, key in _OPTION_JSON_KEYS.items() if key in data})


@dataclass
class ParsedSource:
    format: str
    records: list[ProductRecord] = field(default_factory=list)
    errors: list[RowError] = field(default_factory=list)
    missing_options: set[str] = field(default_factory=set)  # a subset of {"currency", "shop_url"}
    columns: list[Column] = field(default_factory=list)
    fields: tuple[str, ...] = ()  # the fields that a column can map to
    is_truncated: bool = False  # the file ends in the middle of a row
    encoding: str = ""
    encoding_sample: str = ""
    warnings: list[str] = field(default_factory=list)
    # Takes a product id, and returns the currency of its prices if they state none.
    get_default_currency: Callable[[str], str] = lambda external_id: ""
    headers: list[str] = field(default_factory=list)  # parallel to `FeedRow.cells`
    row_store: RowStore = field(default_factory=RowStore, compare=False)
    # The record ids that are a variant's code instead of a product id -> "external_id" or "barcode".
    variant_codes: dict[str, str] = field(default_factory=dict)

    def get_unread_cells(self, external_id: str, line: int | None) -> dict[str, str]:
        """Return the cells, by header, of one of a product's rows in the columns that map to no field."""
        headers = {column.header for column in self.columns if not column.field}.difference(REPORT_HEADERS)
        return {
            header: text.strip()
            for row_line, cells in (self.row_store.get_rows(external_id) if headers else ())
            if row_line == line
            for header, text in zip(self.headers, cells, strict=False)
            if header in headers
        }

    @property
    def missing_option_keys(self) -> list[str]:
        """The JSON keys of `missing_options`, sorted."""
        return sorted(_OPTION_JSON_KEYS[name] for name in self.missing_options)
