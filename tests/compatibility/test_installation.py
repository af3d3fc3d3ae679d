"""A backup of a4b1e4b is restored and migrated, and a real stack serves everything that was recorded.

The tests share one stack, so those that modify its data come last.
"""

import json
import re
import shutil
import subprocess
import uuid
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser
from itertools import groupby

import numpy as np
import psycopg
import pytest
from psycopg import sql

from s2s_engine.types import Features
from tests.compatibility.comparison import FIXTURE_DIRECTORY, PHOTO_DIRECTORY, assert_contains, load_fixture
from tests.compatibility.public_interfaces import HttpClient, parse_csv
from tests.support.http_server import StubHttpServer
from tests.support.stack import Stack
from webapp.learning.registry import MODEL_REGISTRY
from webapp.stack import postgresql

RECORDED = load_fixture("installation.json")
RECORDED_SEARCHES = load_fixture("searches.json")
DOCUMENTED_EXAMPLES = load_fixture("documented_examples.json")

# Stored timestamps are moved forward by this much. Otherwise the draft import, the session and the search log
# would expire as the fixture ages.
_HOUR = timedelta(hours=1)
TIME_OFFSET = (datetime.now(UTC) - datetime.fromisoformat(RECORDED["recorded_at"])) // _HOUR * _HOUR
PRODUCT_COLUMNS = ("title", "category", "brand", "department", "tags", "currency", "hidden", "withdrawn")
SCHEMA_PROSE_KEYS = {"description", "summary", "title", "example", "examples", "info"}


@pytest.fixture(scope="module")
def feed_server():
    with StubHttpServer() as server:
        yield server


@pytest.fixture(scope="module")
def restored_stack(servers, feed_server, tmp_path_factory):
    """It uses an external database, which can be edited between `restore` and the migrations of `up`."""
    database_name = f"released_{uuid.uuid4().hex}"
    with psycopg.connect(postgresql.get_url(servers), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {database_name}")
    database_url = postgresql.get_url(servers, database_name)
    environment = {"DATABASE_URL": database_url, "S2S_FETCH_PRIVATE_NETWORKS": "127.0.0.1"}
    with Stack(tmp_path_factory.mktemp("released"), **environment) as stack:
        run_command(stack, "restore", FIXTURE_DIRECTORY / "backup.zip")
        with psycopg.connect(database_url, autocommit=True) as connection:
            shift_stored_timestamps(connection)
            connection.execute("UPDATE imports_feed SET address = %s", [f"{feed_server.url}/feed.csv"])
        yield stack.start("--workers=1")


@pytest.fixture
def write_client(restored_stack):
    return HttpClient(restored_stack.url, RECORDED["api_keys"]["write"])


@pytest.fixture
def dashboard_client(restored_stack):
    """Authenticated by the session cookie that a4b1e4b issued."""
    return HttpClient(restored_stack.url, cookies=RECORDED["cookies"]["administrator"])


@pytest.fixture(scope="module")
def search_responses(restored_stack):
    client = HttpClient(restored_stack.url, RECORDED["api_keys"]["search"])
    return {name: client.replay_call(call, PHOTO_DIRECTORY) for name, call in RECORDED_SEARCHES.items()}


@pytest.fixture(scope="module")
def live_models(restored_stack):
    with psycopg.connect(restored_stack.database_url) as connection:
        rows = connection.execute(
            "SELECT model_type, content FROM learning_trainingrun"
            " JOIN learning_storedmodel ON training_run_id = id WHERE status = 'live'"
        ).fetchall()
    return {name: MODEL_REGISTRY[name].load(content) for name, content in rows}


class FormValueParser(HTMLParser):
    """Collects the value of every input and select element, by name."""

    def __init__(self, html):
        super().__init__()
        self.values, self._select_name = {}, None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        if tag == "input":
            self.values[attributes.get("name")] = attributes.get("value")
        elif tag == "select":
            self._select_name = attributes.get("name")
        elif tag == "option" and "selected" in attributes:
            self.values[self._select_name] = attributes.get("value")


def run_command(stack, *arguments):
    result = stack.run(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def shift_stored_timestamps(connection):
    columns = connection.execute(
        "SELECT table_name, column_name FROM information_schema.columns"
        " WHERE table_schema = 'public' AND data_type = 'timestamp with time zone'"
    ).fetchall()
    for names in columns:
        statement = sql.SQL("UPDATE {0} SET {1} = {1} + %s").format(*map(sql.Identifier, names))
        connection.execute(statement, [TIME_OFFSET])


def shift_recorded_timestamps(value):
    def shift_match(match):
        return (datetime.fromisoformat(match[0]) + TIME_OFFSET).isoformat()

    return json.loads(re.sub(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d", shift_match, json.dumps(value)))


def inherit_product_values(variant, product):
    """In a4b1e4b, a variant without a price or URL showed its product's. It now stores them."""
    names = ("url",) if variant["price"] else ("url", "price", "sale_price")
    return variant | {name: variant[name] or product[name] for name in names}


def remove_schema_prose(value, has_field_names=False):
    """The keys of a `properties` object are field names, which may be spelled like a prose key."""
    if isinstance(value, list):
        return [remove_schema_prose(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: remove_schema_prose(child, key == "properties" and not has_field_names)
        for key, child in value.items()
        # The enum id is a hash of the values, so it changes when one is added. The values are compared.
        if has_field_names or key not in (*SCHEMA_PROSE_KEYS, "x-spec-enum-id")
    }


def list_request_components(schema):
    """Return the names of the components that request bodies refer to, directly or indirectly."""
    components, names = schema["components"]["schemas"], set()
    pending = [
        operation.get("requestBody") for path in schema["paths"].values() for operation in path.values()
    ]
    while pending:
        new_names = set(re.findall(r"#/components/schemas/(\w+)", json.dumps(pending.pop()))) - names
        names |= new_names
        pending += [components[name] for name in new_names]
    return names


def get_garments(response):
    """A page of matches has the shape of one garment."""
    return response.get("garments", [response])


def get_scores(garment):
    return {match["product"]["id"]: match["score"] for match in garment.get("matches", [])}


def parse_concatenated_json(text):
    values = []
    while text := text.strip():
        value, end = json.JSONDecoder().raw_decode(text)
        values.append(value)
        text = text[end:]
    return values


def test_first_search_returns_full_page(restored_stack):
    client = HttpClient(restored_stack.url)
    client.send_request("GET", "/shops/main/")
    photo = (PHOTO_DIRECTORY / "red-t-shirt.jpg").read_bytes()
    results_url = client.send_request("POST", "/shops/main/search", files={"image": photo}).url
    product_ids = client.get_page_product_ids(results_url.removeprefix(restored_stack.url))
    assert (len(set(product_ids)), product_ids[0]) == (24, "red-t-shirt")


def test_status_reports_recorded_counts(restored_stack):
    assert_contains(restored_stack.get_status(), RECORDED["status"])


def test_api_keys_keep_name_suffix_scope_and_rate_limit(restored_stack):
    def parse_key_list(output):
        rows = (line.split("\t") for line in output.splitlines())
        return [(name, suffix, scope, rate_limit.split()[0]) for name, suffix, scope, rate_limit, *_ in rows]

    assert parse_key_list(run_command(restored_stack, "key", "list")) == parse_key_list(RECORDED["key_list"])
    search_client = HttpClient(restored_stack.url, RECORDED["api_keys"]["search"])
    assert search_client.session.get(f"{restored_stack.url}/api/v1/products").status_code == 403


@pytest.mark.parametrize("name", RECORDED["read_calls"])
def test_api_returns_recorded_data(write_client, name):
    call = RECORDED["read_calls"][name]
    expected_response = shift_recorded_timestamps(call["response"])
    if isinstance(expected_response.get("products"), list):
        for product in filter(lambda product: product["variants"], expected_response["products"]):
            product["in_stock"] = any(variant["in_stock"] for variant in product["variants"])
            product["variants"] = [
                inherit_product_values(variant, product) for variant in product["variants"]
            ]
    for garment in expected_response.get("garments", []):
        for match in garment["matches"]:
            del match["weak"]  # It is not stored: the current ranking derives it.
    assert_contains(write_client.replay_call(call, PHOTO_DIRECTORY), expected_response)


def test_catalogue_and_failure_exports_match(dashboard_client):
    """a4b1e4b wrote one row per photo and then one per variant, whose `hidden` cell is blank."""
    expected_rows = []
    for external_id, rows in groupby(RECORDED["catalogue_export"], key=lambda row: row["id"]):
        rows = list(rows)
        photo_rows = [row for row in rows if row["hidden"]]
        product_cells = {column: rows[0][column] for column in PRODUCT_COLUMNS}
        product_cells["image"] = "|".join(row["image"] for row in photo_rows)
        variant_rows = [row for row in rows if not row["hidden"]] or [rows[0] | {"image": ""}]
        for row in variant_rows:
            cells = inherit_product_values(row, rows[0]) | {"id": external_id, "variant_image": row["image"]}
            expected_rows.append(cells | product_cells)
            product_cells = dict.fromkeys(product_cells, "")
    assert_contains(dashboard_client.get_csv_rows("/manage/main/products/export.csv"), expected_rows)
    assert_contains(
        dashboard_client.get_csv_rows("/manage/main/failures/photos.csv"), RECORDED["failure_export"]
    )


def test_search_log_export_matches(restored_stack):
    expected_rows = shift_recorded_timestamps(RECORDED["log_export"])
    rows = parse_csv(run_command(restored_stack, "export-log", "-"))
    assert_contains(rows[: len(expected_rows)], expected_rows)


@pytest.mark.parametrize("path", RECORDED["form_fields"])
def test_settings_and_corrections_keep_their_values(dashboard_client, path):
    values = FormValueParser(dashboard_client.send_request("GET", path).text).values
    for name, expected_value in RECORDED["form_fields"][path].items():
        assert (values[name] if isinstance(expected_value, str) else float(values[name])) == expected_value


def test_draft_import_keeps_its_options(dashboard_client):
    page = dashboard_client.send_request("GET", f"/manage/main/import/{RECORDED['draft_id']}/").text
    assert FormValueParser(page).values["currency"] == "GBP"
    assert "draft-shirt" in page


def test_stored_images_are_served(dashboard_client):
    (garment,) = RECORDED_SEARCHES["bottom photo"]["response"]["garments"]
    for path in garment["matches"][0]["product"]["image_url"], "/manage/main/photos/1/large.jpg":
        assert dashboard_client.send_request("GET", path).content.startswith(b"\xff\xd8")


@pytest.mark.parametrize("path", RECORDED["pages"], ids=["stored photo search", "filtered text search"])
def test_storefront_urls_show_recorded_products(restored_stack, path):
    client = HttpClient(restored_stack.url, cookies=RECORDED["cookies"]["shopper"])
    assert sorted(client.get_page_product_ids(path)) == sorted(RECORDED["pages"][path])


def test_idempotency_key_replays_stored_response(write_client):
    call = RECORDED["idempotent_write"]
    response = write_client.send_request(
        "POST", "/api/v1/products", json=call["json"], headers=call["headers"]
    )
    assert response.headers["Idempotent-Replayed"] == "true"
    assert_contains(response.json(), call["response"])


@pytest.mark.parametrize("name", RECORDED_SEARCHES)
def test_search_returns_recorded_garments_and_products(search_responses, name):
    """Compare everything except the scores and order of the matches."""
    expected_response = RECORDED_SEARCHES[name]["response"]
    assert search_responses[name].keys() >= expected_response.keys()
    garments = get_garments(search_responses[name])
    for garment, expected in zip(garments, get_garments(expected_response), strict=True):
        assert garment.keys() >= expected.keys()
        assert (garment.get("region"), garment.get("parts")) == (
            expected.get("region"),
            expected.get("parts"),
        )
        assert garment.get("box") == pytest.approx(expected.get("box"), abs=0.01)
        for attribute, prediction in expected.get("attributes", {}).items():
            if prediction["confidence"] >= 0.9:
                assert garment["attributes"][attribute]["value"] == prediction["value"]

        products = {match["product"]["id"]: match["product"] for match in garment.get("matches", [])}
        expected_products = [match["product"] for match in expected.get("matches", [])]
        assert len(products) == len(expected_products)
        for expected_product in expected_products:
            if product := products.get(expected_product["id"]):
                assert_contains(product, expected_product)


# Searches from a product now keep to its department, and `detect` has no matches.
@pytest.mark.parametrize("name", sorted(RECORDED_SEARCHES.keys() - {"detect", "similar", "also liked"}))
def test_search_returns_most_of_the_recorded_products(search_responses, name):
    """Scores and order depend on the ranking, which may change. The stored features decide the products."""
    expected_garments = get_garments(RECORDED_SEARCHES[name]["response"])
    for garment, expected in zip(get_garments(search_responses[name]), expected_garments, strict=True):
        expected_ids = get_scores(expected).keys()
        assert len(get_scores(garment).keys() & expected_ids) >= len(expected_ids) / 2


def test_searches_use_recorded_model_versions(search_responses, dashboard_client):
    rows = dashboard_client.get_csv_rows("/manage/main/insights/searches.csv")
    row = next(row for row in rows if row["search_id"] == search_responses["top photo"]["search_id"])
    expected_versions = {
        name: pk for name, pk in RECORDED["model_versions"].items() if name != "recommendation"
    }
    assert json.loads(row["model_versions"]) == expected_versions


def test_ranking_models_return_recorded_outputs(live_models):
    with np.load(FIXTURE_DIRECTORY / "model_outputs.npz") as arrays:
        recorded = dict(arrays)
    features = Features(
        *(recorded.pop(f"input.{name}") for name in ("feature_vector", "attributes", "parts"))
    )
    tagger, transferred = live_models["tagger"], live_models["transfer"].map_to_shop_domain("upper", features)
    outputs = {
        "transfer.feature_vector": transferred.feature_vector,
        "transfer.parts": transferred.parts,
        "tagger.shop": tagger.predict_attributes("upper", [features], True),
        "tagger.street": tagger.predict_attributes("upper", [features], False),
        "tagger.holdout": tagger.holdout_model.predict_attributes("upper", [features], True),
    }
    for name in "pseudo-classes", "likeness":
        outputs[name] = live_models[name].transform_features("upper", [features], False)[0].feature_vector

    assert outputs.keys() == recorded.keys()
    for name, expected_output in recorded.items():
        np.testing.assert_allclose(outputs[name], expected_output, atol=1e-4, err_msg=name)


def test_recommender_returns_recorded_products(live_models):
    for product_id, expected_items in RECORDED["recommendations"].items():
        # The limit is higher than the recorded one, because ties may be ordered differently on other CPUs.
        affinities = live_models["recommendation"].get_related_products(int(product_id), 50)
        for related_id, expected_affinity in expected_items:
            assert affinities[related_id] == pytest.approx(expected_affinity, abs=1e-5)
        assert set(list(affinities)[:1]) <= {related_id for related_id, _ in expected_items}


def test_openapi_schema_contains_recorded_schema(write_client):
    schema = write_client.send_request("GET", "/api/v1/openapi.json").json()
    # Prices may now have up to four decimals, for currencies that have more than two.
    recorded_schema = json.loads(
        json.dumps(load_fixture("openapi.json")).replace("[0-9]{1,2})?$", "[0-9]{1,4})?$")
    )
    assert_contains(remove_schema_prose(schema), remove_schema_prose(recorded_schema), is_ordered=False)
    # A new required request field is an addition too, but it would break existing clients.
    for name in list_request_components(recorded_schema):
        component, recorded_component = (
            source["components"]["schemas"][name] for source in (schema, recorded_schema)
        )
        assert set(component.get("required", [])) == set(recorded_component.get("required", [])), name


def test_documented_api_examples_run_unchanged(restored_stack, tmp_path):
    key_arguments = re.search(r"\$\(street2shop (.+)\)", DOCUMENTED_EXAMPLES["setup_script"])[1].split()
    api_key = run_command(restored_stack, *key_arguments, "--shop", "outlet").strip()
    for name in "shirt.jpg", "street.jpg":
        shutil.copy(PHOTO_DIRECTORY / "red-t-shirt.jpg", tmp_path / name)
    environment = restored_stack.build_environment(
        KEY=api_key, API=f"{restored_stack.url}/api/v1", no_proxy="*"
    )

    output = subprocess.check_output(
        ["sh", "-ec", DOCUMENTED_EXAMPLES["api_script"]],
        cwd=tmp_path,
        env=environment,
        text=True,
        timeout=120,
    )

    rows, update, photo_search, click, refinement, text_search = parse_concatenated_json(output)
    assert (rows["rows"][0]["status"], update["results"][0]["change"]) == ("indexed", "updated")
    assert_contains(click, {"recorded": True})
    (documented_garment,) = DOCUMENTED_EXAMPLES["search_response"]["garments"]
    (documented_match,) = documented_garment["matches"]
    for response in photo_search, refinement, text_search:
        garment = response["garments"][0]
        (match,) = garment["matches"]
        assert garment.keys() >= documented_garment.keys()
        assert match.keys() >= documented_match.keys()
        assert_contains(match["product"] | {"image_url": ""}, documented_match["product"] | {"image_url": ""})


def test_feed_syncs_with_stored_options(feed_server, dashboard_client, write_client):
    """The feed has German column headers and no currency, so it is unreadable without its stored options."""
    photo_url = feed_server.add_route("/photo.jpg", (PHOTO_DIRECTORY / "red-t-shirt.jpg").read_bytes())
    feed = re.sub(r"http://[^,]+", photo_url, RECORDED["feed"]["content"]).replace("59.00", "49.00")
    feed_server.add_route("/feed.csv", feed.encode())

    dashboard_client.submit_form("/manage/main/import/feeds/1", page_path="/manage/main/import/")

    job = write_client.wait_for_import(write_client.call_api("GET", "imports")["imports"][0]["id"])
    assert_contains(job, {"status": "done", "products": {"created": 0, "updated": 1, "withdrawn": 0}})
    products = {product["id"]: product for product in write_client.call_api("GET", "products")["products"]}
    expected_fields = {"title": "Brown sweater", "price": "49.00", "currency": "CHF"}
    assert_contains(products[RECORDED["feed"]["product_id"]], expected_fields)


@pytest.mark.parametrize("slug", RECORDED["administrators"])
def test_administrator_password_is_accepted(restored_stack, slug):
    """A login may rehash the password, which invalidates the session that dashboard_client uses."""
    client = HttpClient(restored_stack.url)
    client.log_in(*RECORDED["administrators"][slug])
    assert client.send_request("GET", f"/manage/{slug}/").url.endswith(f"/manage/{slug}/")
