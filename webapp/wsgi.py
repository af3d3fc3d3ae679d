"""The WSGI entry point. Models and indexes are loaded on import, so that the first search is fast."""

import gc
import os
from contextlib import suppress

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "webapp.settings")
application = get_wsgi_application()


def _warm_up_process() -> None:
    import numpy as np
    from django.db import DatabaseError, connection
    from django.urls import reverse

    from webapp.catalogue.extractors import get_extractor
    from webapp.catalogue.feature_versions import get_or_create_active_feature_version
    from webapp.catalogue.models import Shop
    from webapp.core.errors import StorageUnavailableError
    from webapp.index.cache import open_indexes

    reverse("login")  # imports every view
    with suppress(DatabaseError, StorageUnavailableError):  # After an outage, the first search loads them.
        feature_versions = [get_or_create_active_feature_version(shop.pk) for shop in Shop.objects.all()]
        for extractor_version in {version.extractor_version for version in feature_versions}:
            extractor = get_extractor(extractor_version)
            extractor.street(np.full((256, 192, 3), 128, np.uint8))
            extractor.embed_text("shirt")
        open_indexes()
    connection.close()
    # Otherwise every full garbage collection would traverse all imported objects during a request.
    gc.freeze()


_warm_up_process()
