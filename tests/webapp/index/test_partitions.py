import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection, transaction

from tests.webapp.index.catalogue import SyntheticCatalogue, generate_features
from webapp.catalogue.models import Shop


def test_get_committed_ids_waits_for_transaction_with_lower_id(db):
    """Each thread has its own connection. The slow one allocates its id first and commits last."""
    id_allocated, commit_allowed = threading.Event(), threading.Event()

    def create_catalogue():
        return SyntheticCatalogue(Shop.objects.create(slug="committed", name="Committed"))

    def add_garment_with_delayed_commit(catalogue):
        with transaction.atomic():
            garment_ids = catalogue.add_garments(generate_features(1, seed=4))
            id_allocated.set()
            commit_allowed.wait(0.5)
        return garment_ids

    with ThreadPoolExecutor(1) as slow_executor, ThreadPoolExecutor(1) as fast_executor:
        catalogue = fast_executor.submit(create_catalogue).result()
        try:
            lower_ids_future = slow_executor.submit(add_garment_with_delayed_commit, catalogue)
            id_allocated.wait(5)
            higher_ids = fast_executor.submit(catalogue.add_garments, generate_features(1, seed=4)).result()
            committed_ids = fast_executor.submit(catalogue.partition.get_committed_ids).result()
            commit_allowed.set()
            assert list(committed_ids) == lower_ids_future.result() + higher_ids
        finally:
            fast_executor.submit(catalogue.shop.delete).result()
            for executor in slow_executor, fast_executor:
                executor.submit(lambda: connection.close()).result()
