"""The search log as CSV rows: one per query garment, or one for a search that detected no garment."""

import json
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.utils import timezone

from webapp.core.db import fetch_rows

# These names are public. `_format_row` maps the log's columns to them.
EXPORT_COLUMNS = (
    "search_id",
    "time",
    "channel",
    "visitor",
    "source",
    "first_search_id",
    "words",
    "attributes",
    "filters",
    "model_versions",
    "garment",
    "region",
    "looked_for",
    "lacking",
    "shown",
    "scores",
    "clicked",
    "clicked_places",
)
_SEARCH_BATCH_SIZE = 1000

# Keyset pagination on (created_at, id). The selected columns are the fields of _LogRow.
_BATCH_SQL = """
    SELECT search.id, created_at, channel, visitor, source, root_search_id,
        options::text, model_versions::text,
        garment_index, region, label, is_unmet, shown_product_ids, scores,
        ARRAY(SELECT position FROM search_click WHERE garment_id = garment.id ORDER BY id),
        ARRAY(SELECT product_external_id FROM search_click WHERE garment_id = garment.id ORDER BY id)
    FROM (
        SELECT * FROM search_search
        WHERE shop_id = %(shop_id)s AND created_at BETWEEN %(after_time)s AND %(end_time)s
            AND (created_at, id) > (%(after_time)s, %(after_id)s)
        ORDER BY created_at, id LIMIT %(batch_size)s
    ) AS search
    LEFT JOIN LATERAL (
        SELECT * FROM search_searchedgarment WHERE search_id = search.id ORDER BY garment_index
    ) AS garment ON true
    ORDER BY created_at, search.id, garment_index
"""
_EXTERNAL_IDS_SQL = "SELECT id, external_id FROM catalogue_product WHERE id = ANY(%s::bigint[])"


class _LogRow(NamedTuple):
    search_id: UUID
    created_at: datetime
    channel: str
    visitor: str
    source: str
    root_search_id: UUID
    options_json: str
    model_versions_json: str
    garment_index: int | None
    region: str | None
    label: str | None
    is_unmet: bool | None
    shown_product_ids: list[int] | None
    scores: list[float] | None
    click_positions: list[int]
    clicked_external_ids: list[str]


def iter_log_rows(shop_id: int, days: int | None = None) -> Iterator[list[Any]]:
    """Yield the rows of the last `days` days, or of the entire log, oldest first.

    Only one batch is held in memory, and no transaction stays open between batches.
    """
    end_time = timezone.now()
    params: Any = {
        "shop_id": shop_id,
        "after_time": end_time - timedelta(days=days) if days else datetime.fromtimestamp(0, end_time.tzinfo),
        "after_id": UUID(int=0),
        "end_time": end_time,
        "batch_size": _SEARCH_BATCH_SIZE,
    }
    while rows := [_LogRow(*row) for row in fetch_rows(_BATCH_SQL, params)]:
        product_ids = list({product_id for row in rows for product_id in row.shown_product_ids or ()})
        external_ids = dict(fetch_rows(_EXTERNAL_IDS_SQL, [product_ids]))
        yield from (_format_row(row, external_ids) for row in rows)
        params["after_time"], params["after_id"] = rows[-1].created_at, rows[-1].search_id


def _format_row(row: _LogRow, external_ids: dict[int, str]) -> list[Any]:
    options = json.loads(row.options_json)
    # A deleted product is exported as null, so that the positions of the others stay correct.
    shown_external_ids = [external_ids.get(product_id) for product_id in row.shown_product_ids or ()]
    cells = {
        "search_id": row.search_id,
        "time": row.created_at.isoformat(timespec="seconds"),
        "channel": row.channel,
        "visitor": row.visitor,
        "source": row.source,
        "first_search_id": row.root_search_id,
        "words": options["words"],
        "attributes": _encode_json(options["attributes"]),
        "filters": _encode_json(options["filters"]),
        "model_versions": row.model_versions_json,
        "garment": row.garment_index,
        "region": row.region,
        "looked_for": row.label,
        "lacking": row.is_unmet,
        "shown": _encode_json(shown_external_ids),
        "scores": _encode_json([round(score, 3) for score in row.scores or ()]),
        "clicked": _encode_json(row.clicked_external_ids),
        "clicked_places": _encode_json(row.click_positions),
    }
    return [cells[column] for column in EXPORT_COLUMNS]


def _encode_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
