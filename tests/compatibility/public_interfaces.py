"""Clients for the HTTP and command-line interfaces, shared by make_fixtures.py and the tests.

This module runs against both the released and the current code, so it imports neither.
"""

import csv
import io
import re
import time

import click
import requests

HTTP_TIMEOUT = 60
IMPORT_TIMEOUT = 300
ACTIVE_IMPORT_STATUSES = {"waiting", "reading", "indexing"}


class HttpClient:
    def __init__(self, base_url, api_key=None, cookies=None):
        self.base_url = base_url
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.cookies.update(cookies or {})
        if api_key:
            self.session.headers["Authorization"] = f"Bearer {api_key}"

    def send_request(self, method, path, **options):
        response = self.session.request(method, self.base_url + path, timeout=HTTP_TIMEOUT, **options)
        assert response.ok, f"{method} {path} returned {response.status_code}: {response.text[:500]}"
        return response

    def call_api(self, method, path, **options):
        """Return the JSON response, with the server's base URL removed from every URL in it."""
        response = self.send_request(method, f"/api/v1/{path}", **options)
        return response.json(object_hook=self._remove_base_url)

    def replay_call(self, call, photo_directory):
        """Send a recorded API call. Its optional `image` is a file name in `photo_directory`."""
        options = {name: call[name] for name in ("json", "data", "params", "headers") if name in call}
        if "image" in call:
            options["files"] = {"image": (photo_directory / call["image"]).read_bytes()}
        return self.call_api(call["method"], call["path"], **options)

    def wait_for_import(self, job_id):
        deadline = time.monotonic() + IMPORT_TIMEOUT
        while (job := self.call_api("GET", f"imports/{job_id}"))["status"] in ACTIVE_IMPORT_STATUSES:
            assert time.monotonic() < deadline, f"import {job_id} is still {job['status']}"
            time.sleep(0.1)
        return job

    def submit_form(self, path, page_path=None, **fields):
        """Post to `path`, with the CSRF token of the page at `page_path` (default: `path`)."""
        page = self.send_request("GET", page_path or path).text
        token = re.search(r'name="csrfmiddlewaretoken" value="([^"]+)"', page)[1]
        return self.send_request("POST", path, data={"csrfmiddlewaretoken": token, **fields})

    def log_in(self, username, password):
        response = self.submit_form("/login/", username=username, password=password)
        assert "/manage/" in response.url, f"login as {username} failed"

    def get_csv_rows(self, path):
        return parse_csv(self.send_request("GET", path).content.decode())

    def get_page_product_ids(self, path):
        return re.findall(r' data-product="([^"]*)"', self.send_request("GET", path).text)

    def _remove_base_url(self, json_object):
        return {
            key: value.removeprefix(self.base_url) if isinstance(value, str) else value
            for key, value in json_object.items()
        }


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


def describe_command(command):
    """Return a click command's options, arguments and subcommands, without their help texts."""
    description = {"options": {}, "arguments": [], "commands": {}}
    for parameter in command.params:
        properties = {
            "required": parameter.required,
            "multiple": parameter.multiple,
            "choices": dict.fromkeys(map(str, getattr(parameter.type, "choices", ())), True),
        }
        if isinstance(parameter, click.Option):
            properties["is_flag"] = parameter.is_flag
            description["options"] |= dict.fromkeys(parameter.opts, properties)
        else:
            description["arguments"].append(properties)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            description["commands"][name] = describe_command(command.get_command(context, name))
    return description


def list_key_paths(value, prefix=""):
    """Return the dotted path of every key in a JSON value. The items of a list share the path `[]`."""
    paths = set()
    if isinstance(value, dict):
        for key, child in value.items():
            paths |= {f"{prefix}{key}", *list_key_paths(child, f"{prefix}{key}.")}
    elif isinstance(value, list):
        for child in value:
            paths.update(list_key_paths(child, f"{prefix}[]."))
    return sorted(paths)
