from django.conf import settings
from django.db import models

DEFAULT_SHOP_SLUG = "main"


class Shop(models.Model):
    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=200)
    administrators = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="shops")
    # Defaults for imports whose source has no currency or no product URLs.
    currency = models.CharField(max_length=3, blank=True, db_default="")
    url = models.URLField(blank=True, db_default="")

    def __str__(self) -> str:
        return self.name
