from django.db import models

from webapp.catalogue.models import Shop


class EmbeddingSite(models.Model):
    """An origin that is allowed to embed the storefront in an iframe."""

    shop = models.ForeignKey(Shop, models.CASCADE, related_name="embedding_sites", db_index=False)
    origin = models.TextField(help_text="Scheme, host and port, as a browser writes them.")

    class Meta:
        constraints = (models.UniqueConstraint(fields=["shop", "origin"], name="one_row_per_origin"),)

    def __str__(self) -> str:
        return self.origin
