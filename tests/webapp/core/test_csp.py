import pytest

EXPECTED_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


@pytest.mark.parametrize("path", ["/login/", "/no-such-page"])
def test_default_policy_is_sent(db, client, path):
    assert client.get(path)["Content-Security-Policy"] == EXPECTED_POLICY
