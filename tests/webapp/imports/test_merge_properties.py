"""Random imports, edits, exports, retries and undos, compared with a simple model after every step.

Set S2S_TEST_EXAMPLES to run more sequences.
"""

import os
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count

from django.db import transaction
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.catalogue_state import finish_without_analysis, get_catalogue_state, undo_import
from tests.support.feed_renderers import (
    RENDERERS,
    ListedProduct,
    ListedVariant,
    build_native_rows,
    render_table,
)
from tests.support.feeds import get_failure_messages, start_import
from webapp.core.csv_export import generate_csv_chunks
from webapp.imports.editing import edit_product
from webapp.imports.export import iter_catalogue_rows
from webapp.imports.formats.native import EXPORT_COLUMNS
from webapp.imports.jobs import retry_job

OPTIONS = [("Red", "S"), ("Red", "M"), ("Blue", "S")]
VARIANT_FIELDS = ("colour", "size", "price", "sale_price", "in_stock", "withdrawn")

# Product id -> index into OPTIONS -> (is on sale, is in stock).
listings = st.dictionaries(
    st.sampled_from(["p1", "p2", "p3"]),
    st.dictionaries(st.integers(0, len(OPTIONS) - 1), st.tuples(st.booleans(), st.booleans()), min_size=1),
    min_size=1,
)


@dataclass
class Step:
    job: object  # None for an edit
    changes: dict  # key -> (old value, new value); the old value of a created key is absent
    photo_changes: set  # the ids of the products whose photos changed


@dataclass
class Model:
    """`values` maps (product id, SKU or "", field) to a value."""

    values: dict = field(default_factory=dict)
    steps: list = field(default_factory=list)

    def get_keys(self, name):
        return [key for key in sorted(self.values) if key[2] == name]

    def apply_step(self, job, named_values, photo_changes):
        changes = {
            key: (self.values[key], value) if key in self.values else (value,)
            for key, value in named_values.items()
            if key not in self.values or self.values[key] != value
        }
        self.values |= named_values
        self.steps.append(Step(job, changes, photo_changes))

    def undo_job(self, job):
        later_keys = set()
        for step in reversed(self.steps):
            if step.job != job:
                later_keys |= step.changes.keys() | {
                    (product_id, "", "photos") for product_id in step.photo_changes
                }
                continue
            new_products = {key[0] for key, change in step.changes.items() if len(change) == 1 and not key[1]}
            for key, change in step.changes.items():
                if len(change) == 2:
                    if key not in later_keys and self.values.get(key) == change[1]:
                        self.values[key] = change[0]
                    continue
                created = key[:1] if key[0] in new_products else key[:2]
                if not any(later_key[: len(created)] == created for later_key in later_keys):
                    self.values = {
                        k: value for k, value in self.values.items() if k[: len(created)] != created
                    }
        self.steps = [step for step in self.steps if step.job != job]


class CatalogueMachine(RuleBasedStateMachine):
    def __init__(self, shop, directory):
        super().__init__()
        self.shop, self.directory, self.model = shop, directory, Model()
        self.savepoint = transaction.savepoint_create()
        # Every imported number is new, so that no import repeats the source value of an edited field.
        self.numbers = count(1)
        self.states_before = {}  # by job
        self.retryable_jobs = {}  # job -> the path of its missing photo, and that photo's product id

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    def run_step(self, job, action, named_values):
        before = get_catalogue_state(self.shop)
        action()
        after = get_catalogue_state(self.shop)
        for product_id in before.keys() - {key[0] for key in named_values}:
            assert after[product_id] == before[product_id]
        photo_changes = {key for key in before if before[key]["photos"] != after[key]["photos"]}
        self.model.apply_step(job, named_values, photo_changes)
        self.states_before.setdefault(job, before)

    def import_file(self, content, named_values, failure_count=0, **options):
        path = self.directory / f"feed-{next(self.numbers)}"
        path.write_bytes(content)
        job = start_import(self.shop, path, currency="EUR", accept_shrinking=True, **options)
        self.run_step(job, lambda: finish_without_analysis(job), named_values)
        assert len(get_failure_messages(job)) == failure_count, (job.failure, get_failure_messages(job))
        assert job.failure in ("", "No row could be imported.")
        return job

    def build_listing(self, listing):
        products, values = [], {}
        for product_id, variants in listing.items():
            product = ListedProduct(product_id, f"Item {next(self.numbers)}", [])
            values[product_id, "", "title"] = product.title
            for index, (is_on_sale, in_stock) in variants.items():
                number, sku = next(self.numbers), f"{product_id}-{index}"
                variant = ListedVariant(
                    sku, *OPTIONS[index], 5000 + number, number if is_on_sale else None, in_stock
                )
                product.variants.append(variant)
                values |= {(product_id, sku, name): getattr(variant, name) for name in VARIANT_FIELDS[:-1]}
            products.append(product)
        for product_id, sku, _ in list(values):
            values[product_id, sku, "withdrawn"] = self.model.values.get(
                (product_id, sku, "withdrawn"), False
            )
        return products, values

    @initialize(listing=listings, feed_format=st.sampled_from(list(RENDERERS)))
    def import_first_listing(self, listing, feed_format):
        self.import_listing(listing, feed_format, is_complete=False)

    @rule(listing=listings, feed_format=st.sampled_from(list(RENDERERS)), is_complete=st.booleans())
    def import_listing(self, listing, feed_format, is_complete):
        products, values = self.build_listing(listing)
        for key in self.model.get_keys("withdrawn") if is_complete else ():
            if key[0] in listing or not key[1]:
                values[key] = key not in values
        self.import_file(RENDERERS[feed_format](products), values, is_complete=is_complete)

    @rule(listing=listings)
    def import_listing_with_missing_photo(self, listing):
        products, values = self.build_listing(listing)
        path = self.directory / f"missing-{id(self)}-{next(self.numbers)}.jpg"
        path.unlink(missing_ok=True)
        rows = [*build_native_rows(products), {"id": products[0].external_id, "image": path.name}]
        self.retryable_jobs[self.import_file(render_table(rows), values, failure_count=1)] = (
            path,
            products[0].external_id,
        )

    @rule(listing=listings)
    def import_listing_with_invalid_row(self, listing):
        products, values = self.build_listing(listing)
        rows = build_native_rows(products)
        rows[0]["sale_price"] = 99_999
        values = {key: value for key, value in values.items() if key[0] != products[0].external_id}
        self.import_file(render_table(rows), values, failure_count=1)

    @precondition(lambda self: self.model.values)
    @rule(
        data=st.data(),
        key_column=st.sampled_from(["id", "sku", "colour"]),
        in_stock=st.none() | st.booleans(),
    )
    def import_update(self, data, key_column, in_stock):
        values = self.model.values
        product_id, sku, _ = data.draw(st.sampled_from(self.model.get_keys("price")))
        name, value = ("price", 5000 + next(self.numbers)) if in_stock is None else ("in_stock", in_stock)
        skus = [key[1] for key in self.model.get_keys("price") if key[0] == product_id]
        row = {"id": product_id}
        if key_column == "sku":
            row, skus = {"sku": sku}, [sku]
        elif key_column == "colour":
            row["colour"] = values[product_id, sku, "colour"]
            skus = [other for other in skus if values[product_id, other, "colour"] == row["colour"]]
        skus = [other for other in skus if not values[product_id, other, "withdrawn"]] or skus
        self.import_file(
            render_table([row | {name: value}]), {(product_id, other, name): value for other in skus}
        )

    @precondition(lambda self: self.model.values)
    @rule(data=st.data())
    def import_vision_title(self, data):
        key, title = data.draw(st.sampled_from(self.model.get_keys("title"))), f"Item {next(self.numbers)}"
        self.import_file(f"Red.jpg,,set,{key[0]},apparel,{title}\n".encode(), {key: title})

    @precondition(lambda self: self.model.values)
    @rule(data=st.data(), name=st.sampled_from(["title", "price"]))
    def edit_value(self, data, name):
        product_id, sku, _ = key = data.draw(st.sampled_from(self.model.get_keys(name)))
        product, number = self.shop.products.get(external_id=product_id), next(self.numbers)
        value = Decimal(5000 + number) if sku else f"Edited {number}"
        changes = ({}, {product.variants.get(external_id=sku).pk: {name: value}}) if sku else ({name: value},)
        self.run_step(None, lambda: edit_product(product, *changes, author="ann"), {key: value})

    @precondition(lambda self: self.model.values)
    @rule()
    def export_and_import(self):
        content = b"".join(generate_csv_chunks(EXPORT_COLUMNS, iter_catalogue_rows(self.shop)))
        failure_count = self.shop.products.filter(photos__status="failed").count()
        assert not self.import_file(content, {}, failure_count).has_history

    @precondition(lambda self: self.retryable_jobs)
    @rule(data=st.data())
    def retry_import(self, data):
        job = data.draw(st.sampled_from(list(self.retryable_jobs)))
        path, product_id = self.retryable_jobs.pop(job)
        path.write_bytes(path.name.encode())
        retry_job(job)
        # The retried product's photos may change, but none of its values.
        key = product_id, "", "title"
        self.run_step(job, lambda: finish_without_analysis(job), {key: self.model.values[key]})
        assert get_failure_messages(job) == []

    @precondition(lambda self: any(step.job and step.job.has_history for step in self.model.steps))
    @rule(data=st.data())
    def undo_earlier_import(self, data):
        jobs = [step.job for step in reversed(self.model.steps) if step.job and step.job.has_history]
        job = data.draw(st.sampled_from(jobs))
        is_latest = self.model.steps[-1].job == job and jobs.count(job) == 1 and job in self.states_before
        undo_import(job)
        self.model.undo_job(job)
        self.retryable_jobs.pop(job, None)
        if is_latest:
            assert get_catalogue_state(self.shop) == self.states_before[job]
        else:  # The states recorded after this job included its changes.
            self.states_before.clear()

    @invariant()
    def check_catalogue_equals_model(self):
        values = {}
        for product_id, product in get_catalogue_state(self.shop).items():
            values |= {(product_id, "", name): product[name] for name in ("title", "withdrawn")}
            for variant in product["variants"]:
                assert variant["photo__digest"] in product["photos"]
                values |= {
                    (product_id, variant["external_id"], name): variant[name] for name in VARIANT_FIELDS
                }
        assert values == self.model.values
        assert not self.shop.photos.filter(products=None).exists()


def test_catalogue_follows_the_model(shop, tmp_path):
    for colour, _ in OPTIONS:
        (tmp_path / f"{colour}.jpg").write_bytes(colour.encode())
    run_state_machine_as_test(
        lambda: CatalogueMachine(shop, tmp_path),
        settings=settings(
            derandomize=True,
            database=None,
            phases=[Phase.generate],  # Shrinking a failure takes many minutes.
            deadline=None,
            max_examples=int(os.environ.get("S2S_TEST_EXAMPLES", "10")),
            stateful_step_count=12,
            suppress_health_check=list(HealthCheck),
        ),
    )
