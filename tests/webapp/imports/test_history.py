"""Undo, retry and the source of each value, which all derive from the change history."""

from datetime import timedelta
from decimal import Decimal

import pytest
from django.db.models import F

from tests.support.catalogue_state import (
    finish_without_analysis,
    get_catalogue_state,
    get_photo_values,
    get_variant_values,
    undo_import,
)
from tests.support.feeds import get_failure_messages, start_import
from webapp.catalogue.models import Role
from webapp.imports import undo
from webapp.imports.editing import edit_product
from webapp.imports.history import get_value_sources
from webapp.imports.jobs import cancel_job, retry_job, sweep_imports
from webapp.imports.models import UNDO_PERIOD, ProductChange
from webapp.imports.runner import run_job
from webapp.storage.base import storage


def edit_price(shop, external_id, price):
    product = shop.products.get(external_id=external_id)
    edit_product(product, {}, {product.variants.first().pk: {"price": Decimal(price)}}, author="ann")


def test_undo_restores_values_variants_and_photos(shop, import_table, django_capture_on_commit_callbacks):
    expected = get_catalogue_state(shop)
    table = "id,image,title,colour,size,price\na,new.jpg,Trousers,Red,M,5\na,,,Red,L,6\nc,back.jpg,Cap,,,7\n"
    with django_capture_on_commit_callbacks(execute=True):
        job = import_table(table, is_complete=True)
    assert (job.products_new, job.products_changed, job.products_withdrawn) == (1, 1, 1)
    with django_capture_on_commit_callbacks(execute=True):
        report = undo_import(job)
    assert (report["restored"], report["deleted"], report["kept"]) == (2, 1, 0)
    assert get_catalogue_state(shop) == expected
    assert set(storage.list_files(str(shop.pk))) == {photo.original_path for photo in shop.photos.all()}
    assert (undo_import(job), job.can_retry) == (report, False)


def test_undo_keeps_and_names_later_edits(shop, import_table):
    job = import_table("id,image,price\na,,5\nc,new.jpg,7\n")
    for external_id in "a", "c":
        edit_price(shop, external_id, 9)
    assert sorted(undo_import(job)["kept_edits"]) == [
        "a (Blue / S): price is kept, because it was changed later by ann.",
        "c: it is not deleted, because it was changed later (price by ann).",
    ]
    assert (get_variant_values(shop, "a", "price"), get_variant_values(shop, "c", "price")) == (
        [9, 40, 50],
        [9],
    )


def test_undo_does_not_restore_a_price_below_a_later_sale_price(shop, import_table):
    job = import_table("id,price\nb,100\n")
    import_table("id,sale_price\nb,80\n")
    assert undo_import(job)["kept"] == 1
    assert get_variant_values(shop, "b", "price", "sale_price") == [(100, 80)]


def test_interrupted_undo_resumes(shop, import_table, monkeypatch):
    expected = get_catalogue_state(shop)
    job, undo_batch = import_table("id,price\na,5\nb,5\n"), undo._undo_batch

    def crash_after_batch(job):
        undo_batch(job)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(undo, "UNDO_BATCH_SIZE", 1)
        patch.setattr(undo, "_undo_batch", crash_after_batch)
        with pytest.raises(KeyboardInterrupt):
            undo_import(job)
    assert get_catalogue_state(shop) != expected
    assert undo_import(job)["restored"] == 2
    assert get_catalogue_state(shop) == expected


def test_undo_deletes_new_auxiliary_photos(shop, import_table, tmp_path):
    finish_without_analysis(start_import(shop, tmp_path / "red.jpg", role=Role.AUXILIARY))
    (tmp_path / "street.csv").write_text("image\nred.jpg\nblue.jpg\n")
    undo_import(finish_without_analysis(start_import(shop, tmp_path / "street.csv", role=Role.AUXILIARY)))
    assert [photo.name for photo in shop.photos.filter(role=Role.AUXILIARY)] == ["red.jpg"]


def test_expiry_ends_undo_and_keeps_the_source_of_each_value(shop, import_table):
    import_table("id,price\nb,5\n", "first.csv")
    job = import_table("id,image,price\nb,new.jpg,6\n", "second.csv")
    edit_price(shop, "a", 9)
    assert any(storage.list_files(f"{shop.pk}/undo"))
    age = UNDO_PERIOD + timedelta(minutes=1)
    shop.imports.update(created_at=F("created_at") - age, finished_at=F("finished_at") - age)
    ProductChange.objects.update(created_at=F("created_at") - age)
    assert (undo.request_undo(job), job.undo_error_message) == (
        False,
        "An import can be undone for only 30 days.",
    )
    sweep_imports()
    assert (any(storage.list_files(f"{shop.pk}/undo")), ProductChange.objects.count()) == (False, 4)
    authors = [
        get_value_sources(product)[key].author
        for product in shop.products.order_by("external_id")
        for key in [(None, "title"), (product.variants.first().pk, "price")]
    ]
    assert authors == ['Import "initial.csv"', "ann", 'Import "initial.csv"', 'Import "second.csv"']


def test_retry_repeats_only_failed_rows_and_keeps_newer_values(shop, import_table, tmp_path):
    job = import_table("id,image,price\na,,5\nb,late.jpg,5\n", "old.csv")
    import_table("id,price\na,6\nb,6\n")
    (tmp_path / "late.jpg").write_bytes(b"late")
    retry_job(job)
    finish_without_analysis(job)
    assert (get_failure_messages(job), job.products_changed, job.can_retry) == ([], 2, False)
    assert get_variant_values(shop, "a", "price") + get_variant_values(shop, "b", "price") == [6] * 4
    assert get_photo_values(shop.products.get(external_id="b"), "name") == ["late.jpg"]


def test_retry_of_a_cancelled_job_keeps_newer_values(shop, import_table, tmp_path):
    (tmp_path / "old.csv").write_text("id,brand,price\nb,Old,5\n")
    job = start_import(shop, tmp_path / "old.csv")
    cancel_job(job)
    edit_price(shop, "b", 9)
    retry_job(job)
    run_job(job.pk)
    assert get_variant_values(shop, "b", "product__brand", "price") == [("Old", 9)]
