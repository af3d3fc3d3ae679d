import json
from typing import Any

from django.db import migrations, models


def replace_product_batch_digests(apps: Any, schema_editor: Any) -> None:
    """Replace the digest of each product batch with its URL path, which matches any retry to that path.

    These digests depend on class reprs and set order, so unlike the others they cannot be recomputed.
    """
    records = apps.get_model("api", "IdempotencyRecord").objects
    for record_id, response_body in records.values_list("pk", "response_body").iterator(chunk_size=100):
        if any("change" in result for result in json.loads(response_body).get("results", ())):
            records.filter(pk=record_id).update(request_digest="/api/v1/products")


class Migration(migrations.Migration):
    dependencies = [("api", "0001_initial")]

    operations = [
        migrations.RenameField("apikey", "ending", "suffix"),
        migrations.AlterField(
            "apikey",
            "suffix",
            models.CharField(help_text="Distinguishes keys that have the same name.", max_length=4),
        ),
        migrations.RemoveConstraint("receipt", "one_receipt"),
        migrations.RenameModel("Receipt", "IdempotencyRecord"),
        migrations.RenameField("idempotencyrecord", "answer", "response_body"),
        migrations.AlterField(
            "idempotencyrecord",
            "response_body",
            models.TextField(help_text="JSON, stored as text to preserve the key order."),
        ),
        migrations.AddConstraint(
            "idempotencyrecord",
            models.UniqueConstraint(fields=("shop", "idempotency_key"), name="unique_idempotency_key"),
        ),
        migrations.RunPython(replace_product_batch_digests, migrations.RunPython.noop),
    ]
