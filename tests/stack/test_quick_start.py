"""Runs the shell commands in docs/partners.md verbatim."""

import json
import re
import subprocess

from tests.support.stack import StackShop
from tests.support.synthetic_images import make_garment_jpeg
from tests.support.wheel import PROJECT_ROOT

GUIDE = (PROJECT_ROOT / "docs/partners.md").read_text()


def parse_concatenated_json(text):
    while text := text.strip():
        value, end = json.JSONDecoder().raw_decode(text)
        yield value
        text = text[end:]


def test_quick_start_imports_searches_and_clicks_product(stack, tmp_path):
    setup_script, script = re.findall(r"```sh\n(.+?)```", GUIDE, re.DOTALL)
    key_arguments = re.search(r"\$\(street2shop (.+)\)", setup_script)[1].split()
    api_key = StackShop(stack).run(*key_arguments).stdout.strip()
    (tmp_path / "shirt.jpg").write_bytes(make_garment_jpeg("shirt", "navy"))
    (tmp_path / "street.jpg").write_bytes(make_garment_jpeg("shirt", "navy", seed=1))
    environment = stack.build_environment(KEY=api_key, API=f"{stack.url}/api/v1", no_proxy="*")
    output = subprocess.check_output(
        ["sh", "-ec", script], cwd=tmp_path, env=environment, text=True, timeout=120
    )

    import_rows, update, photo_search, click, refinement, text_search = parse_concatenated_json(output)
    assert (import_rows["rows"][0]["status"], update["results"][0]["change"]) == ("indexed", "updated")
    assert click == {"recorded": True}
    (expected_garment,) = json.loads(re.search(r"```json\n(.+?)```", GUIDE, re.DOTALL)[1])["garments"]
    for response in photo_search, refinement, text_search:
        garment = response["garments"][0]
        (match,), (expected_match,) = garment["matches"], expected_garment["matches"]
        assert (garment.keys(), match.keys()) == (expected_garment.keys(), expected_match.keys())
        assert match["product"] | {"image_url": ""} == expected_match["product"] | {"image_url": ""}
