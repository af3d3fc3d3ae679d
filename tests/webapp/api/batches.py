"""Helpers for tests of POST /products."""


def save_products(write_client, *products, headers=None):
    """Send a batch and return its results."""
    response = write_client.post("products", headers, products=products)
    assert response.status_code == 200, response.content
    return response.json()["results"]


def summarize_results(results):
    return [(result["id"], result["change"], result["status"]) for result in results]
