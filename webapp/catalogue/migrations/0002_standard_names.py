from django.db import migrations, models
from django.db.models import Q, Value
from django.db.models.functions import Concat, Lower


class Migration(migrations.Migration):
    dependencies = [
        ("catalogue", "0001_initial"),
        # It refers to the renamed model by its old name.
        ("index", "0001_initial"),
    ]

    operations = [
        migrations.RenameModel("Edition", "FeatureVersion"),
        migrations.RenameField("shop", "address", "url"),
        migrations.RenameField("product", "words", "search_text"),
        migrations.RenameField("product", "code", "external_id"),
        migrations.RenameField("product", "overruled", "overridden_source_values"),
        migrations.RenameField("product", "snapshot", "snapshot_key"),
        migrations.RenameField("variant", "code", "external_id"),
        migrations.RenameField("photo", "declared", "declared_region"),
        migrations.RenameField("photo", "edition", "feature_version_id"),
        migrations.RenameField("photo", "crowd", "import_size"),
        migrations.RenameField("photo", "status_since", "status_changed_at"),
        migrations.RenameField("photo", "failure", "error_message"),
        migrations.RenameField("garment", "look", "feature_vector"),
        migrations.RenameField("garment", "edition", "feature_version"),
        migrations.RenameField("garment", "guesses", "zero_shot_probabilities"),
        migrations.RenameField("garment", "corrected", "corrected_attributes"),
        migrations.RenameField("correction", "product_code", "product_external_id"),
        migrations.RunSQL(
            sql=[
                "ALTER INDEX garment_pool RENAME TO garment_partition",
                "ALTER INDEX garment_stated RENAME TO garment_constrained",
                "ALTER INDEX one_live_and_one_building_edition RENAME TO one_live_and_one_building_version",
                "ALTER INDEX one_product_per_code RENAME TO one_product_per_external_id",
            ],
            reverse_sql=[
                "ALTER INDEX garment_partition RENAME TO garment_pool",
                "ALTER INDEX garment_constrained RENAME TO garment_stated",
                "ALTER INDEX one_live_and_one_building_version RENAME TO one_live_and_one_building_edition",
                "ALTER INDEX one_product_per_external_id RENAME TO one_product_per_code",
            ],
        ),
        # PostgreSQL applies a column rename to indexes, constraints and generated columns, but RenameField
        # does not. Updating only the migration state avoids rebuilding them.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveConstraint("featureversion", "one_live_and_one_building_edition"),
                migrations.AddConstraint(
                    "featureversion",
                    models.UniqueConstraint(
                        fields=["shop", "status"],
                        condition=Q(status__in=["building", "live"]),
                        name="one_live_and_one_building_version",
                    ),
                ),
                migrations.RemoveConstraint("product", "one_product_per_code"),
                migrations.AddConstraint(
                    "product",
                    models.UniqueConstraint(
                        fields=["shop", "external_id"], name="one_product_per_external_id"
                    ),
                ),
                migrations.AlterField(
                    "product",
                    "search_text",
                    models.GeneratedField(
                        expression=Lower(
                            Concat(
                                "external_id",
                                Value(" "),
                                "title",
                                Value(" "),
                                "category",
                                Value(" "),
                                "brand",
                            )
                        ),
                        output_field=models.TextField(),
                        db_persist=True,
                    ),
                ),
                migrations.RemoveIndex("photo", "photo_status"),
                migrations.AddIndex(
                    "photo",
                    models.Index(fields=["shop", "status", "feature_version_id"], name="photo_status"),
                ),
                migrations.RemoveIndex("photo", "photo_queue"),
                migrations.AddIndex(
                    "photo",
                    models.Index(
                        fields=["import_size", "id"], condition=Q(status="pending"), name="photo_queue"
                    ),
                ),
                migrations.RemoveIndex("photo", "photo_reindex_queue"),
                migrations.AddIndex(
                    "photo",
                    models.Index(
                        fields=["shop", "feature_version_id", "id"],
                        condition=Q(status__in=["indexed", "not_clothing"]),
                        name="photo_reindex_queue",
                    ),
                ),
                migrations.RemoveIndex("garment", "garment_pool"),
                migrations.AddIndex(
                    "garment",
                    models.Index(
                        fields=["feature_version", "role", "region", "id"], name="garment_partition"
                    ),
                ),
                migrations.RemoveIndex("garment", "garment_stated"),
                migrations.AddIndex(
                    "garment",
                    models.Index(
                        fields=["feature_version", "region"],
                        include=["photo", "id"],
                        condition=Q(zero_shot_probabilities__gt=b""),
                        name="garment_constrained",
                    ),
                ),
                migrations.RemoveIndex("garment", "garment_of_photo"),
                migrations.AddIndex(
                    "garment",
                    models.Index(
                        fields=["photo"],
                        include=["feature_version", "region", "role", "id"],
                        name="garment_of_photo",
                    ),
                ),
                # The remaining operations change only help_text and related_name.
                migrations.AlterField(
                    "featureversion",
                    "shop",
                    models.ForeignKey("catalogue.shop", models.CASCADE, related_name="feature_versions"),
                ),
                migrations.AlterField(
                    "featureversion",
                    "closed_at",
                    models.DateTimeField(null=True, help_text="When it was replaced, cancelled or failed."),
                ),
                migrations.AlterField(
                    "photo",
                    "feature_version_id",
                    models.BigIntegerField(
                        default=0, help_text="The feature version for which it was last analysed, or 0."
                    ),
                ),
                migrations.AlterField(
                    "photo",
                    "import_size",
                    models.PositiveIntegerField(
                        default=0,
                        help_text="The number of photos queued with it. Smaller imports are analysed first.",
                    ),
                ),
                migrations.AlterField(
                    "photo",
                    "claimed_by",
                    models.IntegerField(null=True, help_text="The PostgreSQL backend PID of the worker."),
                ),
                migrations.AlterField(
                    "garment",
                    "corrected_attributes",
                    models.JSONField(
                        default=dict, db_default={}, help_text="A copy of Correction.attributes."
                    ),
                ),
                migrations.AlterField(
                    "product",
                    "external_id",
                    models.CharField(max_length=255, help_text="The merchant's product ID."),
                ),
                migrations.AlterField(
                    "product",
                    "hidden",
                    models.BooleanField(
                        default=False, help_text="Excluded from searches by an administrator."
                    ),
                ),
                migrations.AlterField(
                    "product",
                    "withdrawn",
                    models.BooleanField(default=False, help_text="No longer listed by its source."),
                ),
                migrations.AlterField(
                    "product",
                    "snapshot_key",
                    models.TextField(
                        blank=True, help_text="The feed that last listed it. Only that feed can withdraw it."
                    ),
                ),
            ]
        ),
    ]
