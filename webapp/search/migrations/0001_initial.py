import uuid

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models

import webapp.core.vectors


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("catalogue", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="KeptPhoto",
            fields=[
                ("search_id", models.UUIDField(primary_key=True, serialize=False)),
                ("jpeg", models.BinaryField()),
                (
                    "kept_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), db_index=True),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LogPolicy",
            fields=[
                (
                    "shop",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="log_policy",
                        serialize=False,
                        to="catalogue.shop",
                    ),
                ),
                (
                    "retention_days",
                    models.PositiveSmallIntegerField(
                        default=90,
                        help_text="What is older is deleted for good within minutes.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(3650),
                        ],
                        verbose_name="Days to keep searches and clicks",
                    ),
                ),
                (
                    "clicks_join_auxiliary",
                    models.BooleanField(
                        default=False,
                        verbose_name="Let clicked searches join the auxiliary photos",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Search",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("channel", models.TextField(choices=[("api", "Api"), ("page", "Page")])),
                (
                    "visitor",
                    models.TextField(
                        blank=True, help_text="A partner's name for a shopper, or a browser's token."
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "source",
                    models.TextField(
                        choices=[("photo", "Photo"), ("words", "Words"), ("product", "Product")]
                    ),
                ),
                (
                    "origin",
                    models.UUIDField(
                        help_text="The first search of its chain of refinements, which may be itself."
                    ),
                ),
                (
                    "like_product",
                    models.BigIntegerField(help_text="The product that was its example.", null=True),
                ),
                ("wishes", models.JSONField()),
                ("extractor_version", models.TextField()),
                (
                    "model_versions",
                    models.JSONField(default=dict, help_text="The live version of each learned model."),
                ),
                (
                    "has_features",
                    models.BooleanField(default=True, help_text="They go long before the rest of it."),
                ),
                (
                    "shop",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="searches",
                        to="catalogue.shop",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SearchedGarment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("region", models.TextField()),
                ("box", webapp.core.vectors.HalfVectorField()),
                ("look", webapp.core.vectors.HalfVectorField()),
                ("attributes", webapp.core.vectors.HalfVectorField()),
                ("parts", webapp.core.vectors.HalfVectorField()),
                ("number", models.PositiveSmallIntegerField(help_text="Its place in the answer, from 0.")),
                ("examples", models.JSONField(default=list)),
                (
                    "shown",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(),
                        help_text="Product ids, in the order shown.",
                        size=None,
                    ),
                ),
                (
                    "scores",
                    django.contrib.postgres.fields.ArrayField(base_field=models.FloatField(), size=None),
                ),
                (
                    "shown_garments",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(),
                        help_text="The garment of each that matched.",
                        size=None,
                    ),
                ),
                (
                    "shown_colourways",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(),
                        help_text="The photo that chose its colour.",
                        size=None,
                    ),
                ),
                ("has_more", models.BooleanField(default=False)),
                (
                    "label",
                    models.TextField(
                        blank=True, help_text="What was looked for, such as: navy striped shirt."
                    ),
                ),
                (
                    "is_lacking",
                    models.BooleanField(
                        default=False, help_text="None of its first matches was such a garment."
                    ),
                ),
                (
                    "search",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="garments",
                        to="search.search",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Click",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "position",
                    models.PositiveSmallIntegerField(help_text="Where the product was shown, from 1."),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "shopper",
                    models.BigIntegerField(
                        help_text="The same for clicks that are known to be one person's."
                    ),
                ),
                (
                    "teacher",
                    models.BigIntegerField(help_text="The same for clicks that may be one person's."),
                ),
                (
                    "is_plain",
                    models.BooleanField(
                        help_text="Its search asked for a photo's garment, with nothing changed."
                    ),
                ),
                (
                    "product",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="clicks",
                        to="catalogue.product",
                    ),
                ),
                (
                    "shop",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="clicks",
                        to="catalogue.shop",
                    ),
                ),
                (
                    "garment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="clicks",
                        to="search.searchedgarment",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="search",
            index=models.Index(fields=["shop", "created_at"], name="search_history"),
        ),
        migrations.AddIndex(
            model_name="search",
            index=models.Index(
                condition=models.Q(("has_features", True)),
                fields=["shop", "created_at"],
                name="search_features",
            ),
        ),
        migrations.AddConstraint(
            model_name="searchedgarment",
            constraint=models.UniqueConstraint(fields=("search", "number"), name="one_garment_per_number"),
        ),
        migrations.AddIndex(
            model_name="click",
            index=models.Index(fields=["shop", "id"], name="latest_clicks"),
        ),
        migrations.AddConstraint(
            model_name="click",
            constraint=models.UniqueConstraint(fields=("garment", "product"), name="one_click_per_match"),
        ),
        migrations.RunSQL("ALTER TABLE search_keptphoto SET UNLOGGED", migrations.RunSQL.noop),
    ]
