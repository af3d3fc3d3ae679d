"""Generate the compatibility fixtures with the released code, commit a4b1e4b.

    git worktree add ../released a4b1e4b && cd ../released && ./street2shop --help
    .venv/bin/python PATH/TO/tests/compatibility/make_fixtures.py

The script imports the modules of that commit, so it does not run against the current code. It overwrites
fixtures/ beside itself. The passwords and API keys in there belong to a temporary installation.
"""

import io
import itertools
import json
import os
import re
import shutil
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import safetensors.numpy
from PIL import Image
from public_interfaces import HttpClient, describe_command, list_key_paths, parse_csv

RELEASED_CHECKOUT = Path.cwd()
FIXTURE_DIRECTORY = Path(__file__).resolve().parent / "fixtures"
PHOTO_DIRECTORY = FIXTURE_DIRECTORY / "photos"

TOP_KINDS = ("t-shirt", "shirt", "sweater", "dress")
COLOURS = ("red", "blue", "green", "navy", "yellow", "pink", "black")
TOPS = list(itertools.product(TOP_KINDS, COLOURS))
BOTTOMS = [("trousers", "blue"), ("skirt", "purple"), ("shorts", "beige")]
QUERY_PHOTOS = {"red-t-shirt.jpg": ("t-shirt", "red"), "blue-trousers.jpg": ("trousers", "blue")}
VISITOR_COUNT = 16
# Arrays with more elements are quantised before they are stored, so that the backup compresses.
MIN_QUANTIZED_SIZE = 20_000


def draw_jpeg(kind, colour, pattern="plain", seed=0):
    from tests.drawings import draw_garment

    file = io.BytesIO()
    Image.fromarray(draw_garment(kind, colour, pattern, seed)).resize((192, 256)).save(
        file, "JPEG", quality=75
    )
    return file.getvalue()


def write_json(name, value):
    (FIXTURE_DIRECTORY / name).write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def run_command(stack, *arguments):
    result = stack.run(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def write_catalogue(directory):
    directory.mkdir()
    lines = [
        "id,image,title,category,brand,department,tags,price,sale_price,url,in_stock,variant,colour,size"
    ]
    for index, (kind, colour) in enumerate(TOPS + BOTTOMS):
        product_id, pattern = f"{colour}-{kind}", "striped" if index % 3 == 2 else "plain"
        (directory / f"{product_id}.jpg").write_bytes(draw_jpeg(kind, colour, pattern))
        brand, department = ("Nordlys", "women") if index % 2 else ("Müller & Söhne", "men")
        price, sale_price = f"{20 + index}.90", f"{10 + index}.50" if index % 4 == 0 else ""
        lines.append(
            f"{product_id},{product_id}.jpg,{colour.title()} {kind},{kind},{brand},{department},"
            f'"{colour}, {pattern}, summer",{price},{sale_price},https://shop.example/{product_id},'
            f"{'no' if index % 9 == 8 else 'yes'},,,"
        )
    (directory / "orange-t-shirt.jpg").write_bytes(draw_jpeg("t-shirt", "orange"))
    (directory / "broken.jpg").write_bytes(b"not a JPEG")
    lines += [
        "red-t-shirt,red-t-shirt.jpg,,,,,,20.90,10.50,,yes,RT-S,red,S",
        "red-t-shirt,red-t-shirt.jpg,,,,,,22.90,,,no,RT-M,red,M",
        "red-t-shirt,orange-t-shirt.jpg,,,,,,24.90,19.00,https://shop.example/orange,yes,OT-M,orange,M",
        "blue-shirt,,,,,,,,,,yes,BS-L,,L",
        "blue-shirt,,,,,,,,,,no,BS-XL,,XL",
        "broken-photo,broken.jpg,Broken photo,,,,,5.00,,,yes,,,",
        "invalid-price,red-dress.jpg,Invalid price,,,,,twelve,,,yes,,,",
    ]
    (directory / "catalogue.csv").write_text("\n".join(lines) + "\n")
    return directory / "catalogue.csv"


def write_auxiliary_photos(directory):
    directory.mkdir()
    for kind, colour in TOPS[::4]:
        (directory / f"{colour}-{kind}.jpg").write_bytes(draw_jpeg(kind, colour, seed=2))
    return directory


def write_evaluation_dataset(directory):
    directory.mkdir()
    header = "id,image,region,category,colour,match\n"
    (directory / "catalogue_labels.csv").write_text(
        f"{header}red,red.jpg,upper,t-shirt,red,\nblue,blue.jpg,upper,dress,blue,\n"
    )
    (directory / "queries.csv").write_text(f"{header}query,query.jpg,upper,t-shirt,red,red\n")
    (directory / "red.jpg").write_bytes(draw_jpeg("t-shirt", "red"))
    (directory / "blue.jpg").write_bytes(draw_jpeg("dress", "blue"))
    (directory / "query.jpg").write_bytes(draw_jpeg("t-shirt", "red", seed=1))
    return directory


def quantize_model(content):
    arrays = safetensors.numpy.load(content)
    for name, array in arrays.items():
        if name == "understudy":
            arrays[name] = np.frombuffer(quantize_model(array.tobytes()), np.uint8)
        elif array.size > MIN_QUANTIZED_SIZE and array.dtype.kind == "f":
            step = 2.0 ** np.floor(np.log2(np.abs(array).max()) - 6)
            arrays[name] = (np.round(array.astype(np.float64) / step) * step + 0.0).astype(array.dtype)
    return safetensors.numpy.save(arrays)


def train_models(shop, *model_names):
    """Train and promote each model, with the minimum sample sizes lowered to fit this small catalogue."""
    import s2s_engine.pairs.relearning
    import s2s_engine.tagger.learning
    import s2s_engine.tagger.pseudo_classes
    import s2s_engine.transfer.relearning
    import webapp.learning.likeness
    import webapp.learning.liking
    from webapp.learning.kinds import KINDS
    from webapp.learning.relearning import run_relearning

    s2s_engine.transfer.relearning.LEAST_GARMENTS = 5
    s2s_engine.tagger.learning.LEAST_PRODUCTS = s2s_engine.tagger.pseudo_classes.LEAST_PRODUCTS = 15
    s2s_engine.pairs.relearning.LEAST_PAIRS = 10
    webapp.learning.likeness.LEAST_TRIED_PAIRS = webapp.learning.liking.LEAST_TRIED = 1
    for name in model_names:

        def train_and_accept(*arguments, train=KINDS[name].learn):
            candidate = train(*arguments)
            return replace(candidate, content=quantize_model(candidate.content), accepted=True)

        KINDS[name] = replace(KINDS[name], learn=train_and_accept)
        training_run = shop.relearnings.create(kind=name)
        run_relearning(training_run.pk)
        training_run.refresh_from_db()
        assert training_run.status == "live", training_run.summary


def apply_corrections(shop, administrator):
    from tests.stack.harness import wait_for

    corrections = {
        "green-sweater": {"colour": "grey", "pattern": "dotted"},
        "pink-dress": {"region": "upper", "left": 5, "top": 4, "right": 95, "bottom": 60},
        "black-dress": {"region": "not clothing"},
    }
    fields_by_path = {}
    for product_id, fields in corrections.items():
        path = f"/manage/main/photos/{shop.products.get(code=product_id).photos.get().pk}/"
        administrator.submit_form(path, **fields)
        fields_by_path[path] = fields
    assert shop.corrections.count() == len(corrections)
    wait_for(lambda: not shop.photos.filter(status__in=shop.photos.model.UNFINISHED).exists())
    return fields_by_path


def log_searches_and_clicks(api):
    for index in range(VISITOR_COUNT):
        photo = draw_jpeg(*TOPS[index * 5 % len(TOPS)], seed=3)
        fields = {"visitor": f"visitor-{index}", "limit": 8}
        result = api.call_api("POST", "search", data=fields, files={"image": photo})
        for match in result["garments"][0]["matches"][:6]:
            click = {"search_id": result["search_id"], "product_id": match["product"]["id"]}
            api.call_api("POST", "clicks", json=click)


def record_calls(api, calls):
    return {name: call | {"response": api.replay_call(call, PHOTO_DIRECTORY)} for name, call in calls.items()}


def record_model_outputs(shop):
    """Write each live model's outputs for one stored garment, together with that garment's features."""
    from webapp.catalogue.editions import searched_edition
    from webapp.catalogue.garments import fetch_features
    from webapp.learning.kinds import KINDS
    from webapp.learning.live import load_live_model

    garment = shop.products.get(code="blue-shirt").photos.get().garments.get()
    features = fetch_features([garment.pk])[garment.pk].in_single_precision()
    models = {name: load_live_model(searched_edition(shop.pk), kind).model for name, kind in KINDS.items()}
    transferred, recommender = models["transfer"].to_shop_side("upper", features), models["recommendation"]
    arrays = {
        "input.feature_vector": features.look,
        "input.attributes": features.attributes,
        "input.parts": features.parts,
        "transfer.feature_vector": transferred.look,
        "transfer.parts": transferred.parts,
        "tagger.shop": models["tagger"].tag("upper", [features], True),
        "tagger.street": models["tagger"].tag("upper", [features], False),
        "tagger.holdout": models["tagger"].understudy.tag("upper", [features], True),
        "pseudo-classes": models["pseudo-classes"].adapt("upper", [features], False)[0].look,
        "likeness": models["likeness"].adapt("upper", [features], False)[0].look,
    }
    np.savez_compressed(FIXTURE_DIRECTORY / "model_outputs.npz", **arrays)
    product_ids = recommender.products.tolist()
    return {product_id: list(recommender.also_liked(product_id, 5).items()) for product_id in product_ids}


def write_index_fixture():
    from tests.made_up import photographed

    from s2s_engine.index import compressed

    compressed.AXES = compressed.CODE_BYTES  # A third of the default size, in the same file format.
    vectors = np.stack([photographed(seed, width=32).look for seed in range(300)])
    index = compressed.CompressedIndex.build("upper", np.arange(300), lambda ids: (ids, vectors[ids]))
    with (FIXTURE_DIRECTORY / "garments.index").open("wb") as file:
        index.write(file)
    queries = np.stack([photographed(seed, shot=1, width=32).look for seed in range(5)])
    ids, scores = zip(*(index.search(index.projection.query(query), 10) for query in queries), strict=True)
    np.savez_compressed(FIXTURE_DIRECTORY / "index_neighbours.npz", queries=queries, ids=ids, scores=scores)


def copy_documented_examples():
    partner_guide = (RELEASED_CHECKOUT / "docs/partners.md").read_text()
    architecture_guide = (RELEASED_CHECKOUT / "docs/architecture.md").read_text()
    setup_script, api_script = re.findall(r"```sh\n(.+?)```", partner_guide, re.DOTALL)
    examples = {
        "setup_script": setup_script,
        "api_script": api_script,
        "search_response": json.loads(re.search(r"```json\n(.+?)```", partner_guide, re.DOTALL)[1]),
        "python_script": re.search(r"```python\n(.+?)```", architecture_guide, re.DOTALL)[1],
    }
    write_json("documented_examples.json", examples)


def record_command_line(stack):
    from webapp.cli import main

    dataset = write_evaluation_dataset(FIXTURE_DIRECTORY / "evaluation_dataset")
    outputs = {
        "evaluate": run_command(stack, "evaluate", dataset, "--json"),
        "bench index": run_command(stack, "bench", "index", "--garments", 1000, "--json"),
    }
    json_keys = {command: list_key_paths(json.loads(output)) for command, output in outputs.items()}
    write_json("command_line.json", {"interface": describe_command(main), "json_keys": json_keys})


def record_installation(stack, feed_server):
    from webapp.cli.shops import connect

    os.environ["S2S_HOME"] = str(stack.home)
    connect()
    from webapp.catalogue.models import Shop

    shop = Shop.objects.get(slug="main")
    write_key = run_command(
        stack, "key", "create", "importer", "--scope", "write", "--per-minute", 5000
    ).strip()
    search_key = run_command(stack, "key", "create", "website").strip()
    created_shop = run_command(stack, "shop", "create", "outlet", "--administrator", "outlet-admin")
    api, administrator, shopper = (
        HttpClient(stack.url, write_key),
        HttpClient(stack.url),
        HttpClient(stack.url),
    )
    administrator.log_in(*stack.administrator)
    form_fields = {
        "/manage/main/settings/": {
            "name": "Fixture shop",
            "currency": "EUR",
            "address": "https://shop.example",
        },
        "/manage/main/insights/log": {"retention_days": 45},
    }
    for path, fields in form_fields.items():
        administrator.submit_form(path, **fields)

    run_command(stack, "import", write_catalogue(stack.folder / "catalogue"), "--yes")
    run_command(stack, "import", write_auxiliary_photos(stack.folder / "auxiliary"), "--auxiliary")
    for job in shop.imports.all():  # Keep this machine's name and temporary directory out of the backup.
        shop.imports.filter(pk=job.pk).update(location=f"file://fixture-host/{job.name}")
    # Only the stored column mapping and currency make this feed readable.
    photo_url = feed_server.serve("/photo.jpg", draw_jpeg("sweater", "brown"))
    feed = f"Artikel,Bild,Bezeichnung,Betrag\nfeed-sweater,{photo_url},Brown sweater,59.00\n"
    columns = {"Artikel": "id", "Bild": "image", "Bezeichnung": "title", "Betrag": "price"}
    options = {"columns": columns, "currency": "CHF"}
    feed_url = feed_server.serve("/feed.csv", feed.encode())
    feed_job = api.call_api("POST", "imports", json={"address": feed_url, "every": "weekly", **options})
    assert api.wait_for_import(feed_job["id"])["status"] == "done"

    form_fields |= apply_corrections(shop, administrator)
    shop.products.filter(code="yellow-sweater").update(hidden=True)
    edit = {"products": [{"id": "navy-dress", "withdrawn": True}, {"id": "red-shirt", "price": "33.00"}]}
    write_call = {
        "method": "POST",
        "path": "products",
        "json": edit,
        "headers": {"Idempotency-Key": "edit-1"},
    }
    idempotent_write = record_calls(api, {"write": write_call})["write"]

    train_models(shop, "transfer", "tagger", "pseudo-classes")
    log_searches_and_clicks(api)
    train_models(shop, "likeness", "recommendation")

    from tests.stack.harness import wait_for

    draft_file = (
        "draft.csv",
        b"id,image,price,Notiz\ndraft-shirt,https://shop.example/draft.jpg,12.00,neu\n",
    )
    draft = api.call_api(
        "POST", "imports", data={"preview": "true", "currency": "GBP"}, files={"file": draft_file}
    )
    wait_for(lambda: api.call_api("GET", f"imports/{draft['id']}")["preview"])

    filters = {"brands": ["Nordlys"], "departments": ["women"], "min_price": "12", "max_price": "45"}
    query_photo = (PHOTO_DIRECTORY / "red-t-shirt.jpg").read_bytes()
    fields = {"limit": 3, "in_stock": "true", "visitor": "returning", **filters}
    stored_search = api.call_api("POST", "search", data=fields, files={"image": query_photo})
    example = {"search_id": stored_search["search_id"], "parts": ["collar"]}
    api.call_api("POST", "refine", json={"examples": [example], "attributes": ["colour:green"], "limit": 3})
    api.call_api("POST", "search", json={"words": "blue shirt", "sizes": ["L"]})
    shopper.send_request("GET", "/shops/main/")
    results_url = shopper.send_request("POST", "/shops/main/search", files={"image": query_photo}).url
    page_paths = [
        results_url.removeprefix(stack.url),
        "/shops/main/results?words=shirt&brand=Nordlys&department=women&max_price=40",
    ]
    pages = {path: shopper.get_page_product_ids(path) for path in page_paths}

    first_product_page = api.call_api("GET", "products", params={"limit": 5})
    paths = ["products", "filters", "imports", f"searches/{stored_search['search_id']}"]
    for job in shop.imports.order_by("pk"):
        paths += [f"imports/{job.pk}/rows", f"imports/{job.pk}/failed-rows"]
    read_calls = {path: {"method": "GET", "path": path} for path in paths}
    cursor = {"limit": 5, "cursor": first_product_page["next_cursor"]}
    read_calls["second product page"] = {"method": "GET", "path": "products", "params": cursor}
    expected = {
        "administrators": {"main": stack.administrator},
        "api_keys": {"write": write_key, "search": search_key},
        "cookies": {
            "administrator": dict(administrator.session.cookies),
            "shopper": dict(shopper.session.cookies),
        },
        "key_list": run_command(stack, "key", "list"),
        "status": stack.status(),
        "form_fields": form_fields,
        "feed": {"content": feed, "product_id": "feed-sweater"},
        "draft_id": draft["id"],
        "idempotent_write": idempotent_write,
        "pages": pages,
        "read_calls": record_calls(api, read_calls),
        "catalogue_export": administrator.get_csv_rows("/manage/main/products/export.csv"),
        "failure_export": administrator.get_csv_rows("/manage/main/failures/photos.csv"),
        "log_export": parse_csv(run_command(stack, "export-log", "-")),
        "recommendations": record_model_outputs(shop),
        "model_versions": dict(shop.relearnings.filter(status="live").values_list("kind", "pk")),
    }
    expected["administrators"]["outlet"] = "outlet-admin", re.search(r"Password: (\S+)", created_shop)[1]
    run_command(stack, "backup", FIXTURE_DIRECTORY / "backup.zip")
    expected["recorded_at"] = datetime.now(UTC).isoformat(timespec="seconds")
    write_json("installation.json", expected)

    # These add to the search log, so they run after the backup, as they do in the tests.
    next_page = {"cursor": stored_search["garments"][0]["next_cursor"], "limit": 3}
    search_calls = {
        "top photo": {"path": "search", "image": "red-t-shirt.jpg"},
        "bottom photo": {"path": "search", "image": "blue-trousers.jpg"},
        "detect": {"path": "detect", "image": "red-t-shirt.jpg"},
        "text": {"path": "search", "json": {"words": "green sweater", "limit": 5}},
        "size filter": {"path": "search", "json": {"words": "shirt", "sizes": ["M", "L"]}},
        "similar": {"path": "similar", "json": {"product_id": "blue-shirt", "limit": 5}},
        "also liked": {"path": "also-liked", "json": {"product_id": "red-t-shirt", "limit": 5}},
        "refine stored search": {"path": "refine", "json": {"examples": [example], "limit": 5}},
        "stored cursor": {"method": "GET", "path": "matches", "params": next_page},
    }
    search_calls = {name: {"method": "POST"} | call for name, call in search_calls.items()}
    write_json("searches.json", record_calls(api, search_calls))
    write_json("openapi.json", api.send_request("GET", "/api/v1/openapi.json").json())


def main():
    sys.path.insert(0, str(RELEASED_CHECKOUT))
    from tests.stack.harness import Stack
    from tests.web_host import WebHost

    shutil.rmtree(FIXTURE_DIRECTORY, ignore_errors=True)
    PHOTO_DIRECTORY.mkdir(parents=True)
    for name, garment in QUERY_PHOTOS.items():
        (PHOTO_DIRECTORY / name).write_bytes(draw_jpeg(*garment, seed=1))
    copy_documented_examples()
    write_index_fixture()
    with (
        TemporaryDirectory() as directory,
        WebHost() as feed_server,
        Stack(Path(directory), S2S_FETCH_PRIVATE_NETWORKS="127.0.0.1") as stack,
    ):
        record_installation(stack.start(), feed_server)
        record_command_line(stack)


if __name__ == "__main__":
    main()
