import django.core.validators
from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("search", "0001_initial")]

    operations = [
        migrations.RenameModel("KeptPhoto", "QueryPhoto"),
        migrations.RenameField("queryphoto", "kept_at", "created_at"),
        migrations.RenameField("search", "wishes", "options"),
        migrations.RenameField("search", "origin", "root_search_id"),
        migrations.RenameField("search", "like_product", "example_product_id"),
        migrations.RenameField("searchedgarment", "number", "garment_index"),
        # PostgreSQL updates the constraint when its column is renamed, so only Django's state has to change.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveConstraint("searchedgarment", "one_garment_per_number"),
                migrations.AddConstraint(
                    "searchedgarment",
                    models.UniqueConstraint(
                        fields=("search", "garment_index"), name="one_garment_per_number"
                    ),
                ),
            ]
        ),
        migrations.RenameField("searchedgarment", "look", "feature_vector"),
        migrations.RenameField("searchedgarment", "shown", "shown_product_ids"),
        migrations.RenameField("searchedgarment", "shown_garments", "shown_garment_ids"),
        migrations.RenameField("searchedgarment", "shown_colourways", "shown_colourway_photo_ids"),
        migrations.RenameField("searchedgarment", "is_lacking", "is_unmet"),
        migrations.RenameField("click", "shopper", "shopper_hash"),
        migrations.RenameField("click", "teacher", "source_hash"),
        migrations.RenameField("click", "is_plain", "is_unmodified_photo_query"),
        # Only help texts and labels change from here on.
        migrations.AlterField(
            "search",
            "visitor",
            models.TextField(blank=True, help_text="An API client's shopper id, or a browser's token."),
        ),
        migrations.AlterField(
            "search",
            "root_search_id",
            models.UUIDField(help_text="The first search in the refinement chain; may equal id."),
        ),
        migrations.AlterField(
            "search",
            "example_product_id",
            models.BigIntegerField(null=True, help_text="The product used as the query."),
        ),
        migrations.AlterField(
            "search",
            "has_features",
            models.BooleanField(default=True, help_text="Features expire before the search does."),
        ),
        migrations.AlterField(
            "searchedgarment",
            "garment_index",
            models.PositiveSmallIntegerField(help_text="Zero-based index in the search result."),
        ),
        migrations.AlterField(
            "searchedgarment",
            "shown_product_ids",
            ArrayField(models.BigIntegerField(), help_text="In display order."),
        ),
        migrations.AlterField(
            "searchedgarment",
            "shown_garment_ids",
            ArrayField(models.BigIntegerField(), help_text="Each product's matched garment."),
        ),
        migrations.AlterField(
            "searchedgarment",
            "shown_colourway_photo_ids",
            ArrayField(
                models.BigIntegerField(), help_text="The photo that determined each product's colour variant."
            ),
        ),
        migrations.AlterField(
            "searchedgarment",
            "label",
            models.TextField(blank=True, help_text="A short description, such as: navy striped shirt."),
        ),
        migrations.AlterField(
            "searchedgarment",
            "is_unmet",
            models.BooleanField(default=False, help_text="No match on the first page fitted the label."),
        ),
        migrations.AlterField(
            "click",
            "position",
            models.PositiveSmallIntegerField(help_text="One-based rank at which the product was shown."),
        ),
        migrations.AlterField(
            "click",
            "shopper_hash",
            models.BigIntegerField(help_text="Equal for clicks known to come from one person."),
        ),
        migrations.AlterField(
            "click",
            "source_hash",
            models.BigIntegerField(help_text="Equal for clicks that may come from one person."),
        ),
        migrations.AlterField(
            "click",
            "is_unmodified_photo_query",
            models.BooleanField(
                help_text="The search used a photo with no text, required attributes or emphasised parts."
            ),
        ),
        migrations.AlterField(
            "logpolicy",
            "retention_days",
            models.PositiveSmallIntegerField(
                "Days to keep searches and clicks",
                default=90,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(3650),
                ],
                help_text="Older records are permanently deleted within minutes.",
            ),
        ),
        migrations.AlterField(
            "logpolicy",
            "clicks_join_auxiliary",
            models.BooleanField("Use clicked searches as auxiliary photos", default=False),
        ),
    ]
