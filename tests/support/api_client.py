"""An authenticated test client for the REST API, and accessors for its responses."""

from django.test import Client

from tests.support.factories import make_upload
from webapp.api.keys import create_key


class ApiClient:
    def __init__(self, shop, *scopes):
        self.key = create_key(shop, "partner", *scopes)
        self.client = Client(headers={"Authorization": f"Bearer {self.key}"}, enforce_csrf_checks=True)

    def search(self, photo, **fields):
        return self.client.post("/api/v1/search", {"image": make_upload(photo), **fields})

    def refine(self, *examples, **fields):
        return self.post("refine", examples=examples, **fields)

    def click(self, search_id, product_id, **fields):
        return self.post("clicks", search_id=search_id, product_id=product_id, **fields)

    def post(self, path, /, headers=None, **fields):
        return self.client.post(f"/api/v1/{path}", fields, "application/json", headers=headers)

    def get(self, path, **parameters):
        return self.client.get(f"/api/v1/{path}", parameters)

    def get_all_pages(self, path, items_key, **parameters):
        """Follow the cursors of a list endpoint, and return the items of all pages."""
        items = []
        while True:
            page = self.get(path, **parameters).json()
            items += page[items_key]
            if not page["next_cursor"]:
                return items
            parameters["cursor"] = page["next_cursor"]


def get_match_ids(response, garment_index=0):
    assert response.status_code == 200, response.content
    return [match["product"]["id"] for match in response.json()["garments"][garment_index]["matches"]]


def get_error(response):
    """Return the HTTP status and the error code of an error response."""
    error = response.json()["error"]
    assert error["message"]
    return response.status_code, error["code"]
