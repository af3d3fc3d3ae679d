"""Normalises stored ids and SKUs, so that the next import of their source matches them."""

from typing import Any

from django.db import migrations

from webapp.catalogue.identifiers import normalize_id

_UNNORMALIZED_CANDIDATE = r"^[ ']| $|[^ -~]"


def normalize_ids(apps: Any, schema_editor: Any) -> None:
    """Keep an id whose normal form another product of the shop, or variant of the product, already has."""
    for model_name, owner_field in ("Product", "shop_id"), ("Variant", "product_id"):
        rows = apps.get_model("catalogue", model_name).objects
        candidates = rows.filter(external_id__regex=_UNNORMALIZED_CANDIDATE)
        for pk, owner_id, external_id in candidates.values_list("pk", owner_field, "external_id"):
            normalized_id = normalize_id(external_id)
            if normalized_id not in ("", external_id) and not rows.filter(
                external_id=normalized_id, **{owner_field: owner_id}
            ):
                rows.filter(pk=pk).update(external_id=normalized_id)


class Migration(migrations.Migration):
    dependencies = [("catalogue", "0004_descriptors")]
    operations = [migrations.RunPython(normalize_ids, migrations.RunPython.noop)]
