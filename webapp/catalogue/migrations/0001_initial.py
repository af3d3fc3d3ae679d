import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.functions.text
from django.conf import settings
from django.contrib.postgres.operations import CreateExtension
from django.db import migrations, models

import webapp.core.vectors


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        CreateExtension("vector"),
        migrations.CreateModel(
            name="Edition",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("extractor_version", models.TextField()),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("building", "Reindexing"),
                            ("live", "Live"),
                            ("replaced", "Replaced"),
                            ("cancelled", "Cancelled"),
                            ("failed", "Failed"),
                        ]
                    ),
                ),
                ("message", models.TextField(blank=True)),
                ("started_at", models.DateTimeField(auto_now_add=True)),
                (
                    "closed_at",
                    models.DateTimeField(help_text="Since when it is neither built nor searched.", null=True),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Photo",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("role", models.TextField(choices=[("catalogue", "Catalogue"), ("auxiliary", "Auxiliary")])),
                ("declared", models.TextField(blank=True)),
                ("digest", models.CharField(max_length=64)),
                ("name", models.TextField()),
                ("has_original", models.BooleanField(default=True)),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("pending", "Waiting"),
                            ("working", "Being analysed"),
                            ("indexed", "Searchable"),
                            ("not_clothing", "Not clothing"),
                            ("failed", "Failed"),
                        ],
                        default="pending",
                    ),
                ),
                ("status_since", models.DateTimeField()),
                ("failure", models.TextField(blank=True)),
                (
                    "edition",
                    models.BigIntegerField(default=0, help_text="The one for which it was last analysed."),
                ),
                (
                    "crowd",
                    models.PositiveIntegerField(
                        default=0, help_text="How many photos were queued together with it."
                    ),
                ),
                (
                    "claimed_by",
                    models.IntegerField(help_text="The process id of its worker's connection.", null=True),
                ),
                ("claimed_at", models.DateTimeField(null=True)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Shop",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slug", models.SlugField(unique=True)),
                ("name", models.CharField(max_length=200)),
                ("currency", models.CharField(blank=True, db_default="", max_length=3)),
                ("address", models.URLField(blank=True, db_default="")),
                ("administrators", models.ManyToManyField(related_name="shops", to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name="Product",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("price", models.DecimalField(blank=True, decimal_places=2, max_digits=12, null=True)),
                ("sale_price", models.DecimalField(blank=True, decimal_places=2, max_digits=12, null=True)),
                ("in_stock", models.BooleanField(default=True)),
                ("url", models.URLField(blank=True, max_length=2000)),
                ("code", models.CharField(help_text="The shop's own id.", max_length=255)),
                ("title", models.CharField(blank=True, max_length=500)),
                ("category", models.CharField(blank=True, max_length=500)),
                ("brand", models.CharField(blank=True, max_length=200)),
                (
                    "department",
                    models.TextField(
                        blank=True,
                        choices=[("women", "Women"), ("men", "Men"), ("unisex", "Unisex"), ("kids", "Kids")],
                        db_default="",
                        default="",
                    ),
                ),
                (
                    "tags",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, db_default=[], default=list
                    ),
                ),
                ("currency", models.CharField(blank=True, max_length=3)),
                (
                    "words",
                    models.GeneratedField(
                        db_persist=True,
                        expression=django.db.models.functions.text.Lower(
                            django.db.models.functions.text.Concat(
                                "code",
                                models.Value(" "),
                                "title",
                                models.Value(" "),
                                "category",
                                models.Value(" "),
                                "brand",
                            )
                        ),
                        output_field=models.TextField(),
                    ),
                ),
                (
                    "hidden",
                    models.BooleanField(
                        default=False, help_text="An administrator keeps it out of searches."
                    ),
                ),
                (
                    "withdrawn",
                    models.BooleanField(default=False, help_text="Its source no longer offers it."),
                ),
                (
                    "snapshot",
                    models.TextField(
                        blank=True, help_text="The feed that last listed it, and so may withdraw it."
                    ),
                ),
                ("overruled", models.JSONField(blank=True, default=dict)),
                ("photos", models.ManyToManyField(related_name="products", to="catalogue.photo")),
                (
                    "shop",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="products",
                        to="catalogue.shop",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="photo",
            name="shop",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="photos",
                to="catalogue.shop",
            ),
        ),
        migrations.CreateModel(
            name="Garment",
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
                ("role", models.TextField(choices=[("catalogue", "Catalogue"), ("auxiliary", "Auxiliary")])),
                ("part_corners", webapp.core.vectors.HalfVectorField()),
                ("is_worn", models.BooleanField(db_default=False, default=False)),
                ("guesses", models.BinaryField(db_default=b"", default=b"")),
                (
                    "corrected",
                    models.JSONField(db_default={}, default=dict, help_text="Its correction's attributes."),
                ),
                (
                    "edition",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="garments",
                        to="catalogue.edition",
                    ),
                ),
                (
                    "photo",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="garments",
                        to="catalogue.photo",
                    ),
                ),
                (
                    "shop",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="garments",
                        to="catalogue.shop",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="edition",
            name="shop",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="editions", to="catalogue.shop"
            ),
        ),
        migrations.CreateModel(
            name="Correction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("photo_digest", models.CharField(max_length=64)),
                ("file_digest", models.CharField(max_length=64)),
                ("product_code", models.TextField()),
                (
                    "region",
                    models.TextField(
                        blank=True,
                        choices=[
                            ("upper", "A top, jacket or dress"),
                            ("lower", "Trousers, shorts or a skirt"),
                            ("not clothing", "Not clothing"),
                        ],
                    ),
                ),
                (
                    "crop",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.FloatField(),
                        help_text="Left, top, right and bottom.",
                        null=True,
                        size=4,
                    ),
                ),
                ("attributes", models.JSONField(default=dict)),
                (
                    "shop",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="corrections",
                        to="catalogue.shop",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Variant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("price", models.DecimalField(blank=True, decimal_places=2, max_digits=12, null=True)),
                ("sale_price", models.DecimalField(blank=True, decimal_places=2, max_digits=12, null=True)),
                ("in_stock", models.BooleanField(default=True)),
                ("url", models.URLField(blank=True, max_length=2000)),
                ("position", models.PositiveSmallIntegerField(default=0)),
                ("code", models.CharField(blank=True, help_text="Its SKU, if it has one.", max_length=255)),
                ("colour", models.CharField(blank=True, max_length=200)),
                ("size", models.CharField(blank=True, max_length=200)),
                (
                    "photo",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="variants",
                        to="catalogue.photo",
                    ),
                ),
                (
                    "product",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="variants",
                        to="catalogue.product",
                    ),
                ),
            ],
            options={
                "ordering": ("position",),
            },
        ),
        migrations.AddConstraint(
            model_name="product",
            constraint=models.UniqueConstraint(fields=("shop", "code"), name="one_product_per_code"),
        ),
        migrations.AddIndex(
            model_name="product",
            index=models.Index(
                models.F("shop"),
                django.db.models.functions.text.Lower("brand"),
                condition=models.Q(("hidden", False), ("withdrawn", False)),
                name="product_brand",
            ),
        ),
        migrations.AddIndex(
            model_name="product",
            index=models.Index(
                fields=["shop", "department"],
                condition=models.Q(("hidden", False), ("withdrawn", False)),
                name="product_department",
            ),
        ),
        migrations.AddIndex(
            model_name="product",
            index=models.Index(
                django.db.models.functions.comparison.Least("sale_price", "price"), name="product_price"
            ),
        ),
        migrations.AddIndex(
            model_name="variant",
            index=models.Index(
                django.db.models.functions.comparison.Least("sale_price", "price"), name="variant_price"
            ),
        ),
        migrations.AddIndex(
            model_name="variant",
            index=models.Index(
                django.db.models.functions.text.Lower("size"),
                models.F("in_stock"),
                name="variant_size",
            ),
        ),
        migrations.AddIndex(
            model_name="photo",
            index=models.Index(fields=["shop", "status", "edition"], name="photo_status"),
        ),
        migrations.AddIndex(
            model_name="photo",
            index=models.Index(fields=["shop", "role", "status"], name="photo_totals"),
        ),
        migrations.AddIndex(
            model_name="photo",
            index=models.Index(
                condition=models.Q(("status", "pending")), fields=["crowd", "id"], name="photo_queue"
            ),
        ),
        migrations.AddIndex(
            model_name="photo",
            index=models.Index(
                condition=models.Q(("status__in", ["indexed", "not_clothing"])),
                fields=["shop", "edition", "id"],
                name="photo_reindex_queue",
            ),
        ),
        migrations.AddIndex(
            model_name="photo",
            index=models.Index(
                condition=models.Q(("claimed_at__isnull", False)), fields=["claimed_at"], name="photo_claims"
            ),
        ),
        migrations.AddConstraint(
            model_name="photo",
            constraint=models.UniqueConstraint(fields=("shop", "digest"), name="one_photo_per_digest"),
        ),
        migrations.AddIndex(
            model_name="garment",
            index=models.Index(fields=["edition", "role", "region", "id"], name="garment_pool"),
        ),
        migrations.AddIndex(
            model_name="garment",
            index=models.Index(
                condition=models.Q(("guesses__gt", b"")),
                fields=["edition", "region"],
                include=("photo", "id"),
                name="garment_stated",
            ),
        ),
        migrations.AddIndex(
            model_name="garment",
            index=models.Index(
                fields=["photo"], include=("edition", "region", "role", "id"), name="garment_of_photo"
            ),
        ),
        migrations.AddConstraint(
            model_name="edition",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status__in", ["building", "live"])),
                fields=("shop", "status"),
                name="one_live_and_one_building_edition",
            ),
        ),
        migrations.AddConstraint(
            model_name="correction",
            constraint=models.UniqueConstraint(
                fields=("shop", "file_digest", "photo_digest"), name="one_correction_per_photo"
            ),
        ),
        # The shortlist scans the feature vector, so it is stored inline and costs one page read per garment.
        # Only `parts` is stored out of line (TOAST), uncompressed like every halfvec.
        migrations.RunSQL(
            "ALTER TABLE catalogue_garment ALTER look SET STORAGE MAIN, SET (toast_tuple_target = 8160)",
            migrations.RunSQL.noop,
        ),
        migrations.RunSQL(
            "INSERT INTO catalogue_shop (slug, name) VALUES ('main', 'Street2Shop')", migrations.RunSQL.noop
        ),
    ]
