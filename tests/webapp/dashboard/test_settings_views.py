"""The shop's settings, administrators and invitations."""

import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db.models import F
from django.test import Client

SIGNUP_FORM = {
    "username": "grace",
    "password1": "a password of her own",
    "password2": "a password of her own",
}


def extract_secret(response):
    return re.search(r'<code id="secret">(.+?)</code>', response.text)[1]


def create_invitation(client):
    return extract_secret(client.post("/manage/main/administrators/", {"name": "Grace"}))


def get_administrator_names(shop):
    return sorted(shop.administrators.values_list("username", flat=True))


def test_shop_settings_are_normalised_and_saved(shop_admin_client, shop):
    shop_admin_client.post(
        "/manage/main/settings/", {"name": "Loom", "currency": " eur", "address": "shop.example"}
    )
    shop.refresh_from_db()
    assert (shop.name, shop.currency, shop.url) == ("Loom", "EUR", "https://shop.example")


@pytest.mark.parametrize(
    "invalid_fields", [{"name": ""}, {"currency": "$"}, {"address": "javascript:alert(1)"}]
)
def test_invalid_setting_shows_field_error_and_is_not_saved(shop_admin_client, shop, invalid_fields):
    response = shop_admin_client.post("/manage/main/settings/", {"name": "Loom", **invalid_fields})
    assert [field.html_name for field in response.context["form"] if field.errors] == list(invalid_fields)
    shop.refresh_from_db()
    assert shop.name == "Street2Shop"


def test_invitation_creates_one_user_with_valid_password(shop_admin_client, shop, client):
    invitation_url = create_invitation(shop_admin_client)
    assert client.get(invitation_url).status_code == 200
    assert (
        "too common"
        in client.post(invitation_url, SIGNUP_FORM | {"password1": "password", "password2": "password"}).text
    )
    assert "already exists" in client.post(invitation_url, SIGNUP_FORM | {"username": "ADMIN-MAIN"}).text
    assert client.post(invitation_url, SIGNUP_FORM, follow=True).redirect_chain == [("/manage/main/", 302)]
    assert Client().post(invitation_url, SIGNUP_FORM | {"username": "second"}).status_code == 404
    assert get_administrator_names(shop) == ["admin-main", "grace"]
    assert User.objects.get(username="grace").check_password(SIGNUP_FORM["password1"])


def test_existing_user_joins_only_by_post(shop_admin_client, other_shop_admin_client, shop):
    invitation_url = create_invitation(shop_admin_client)
    assert "Join as admin-other" in other_shop_admin_client.get(invitation_url).text
    assert get_administrator_names(shop) == ["admin-main"]
    other_shop_admin_client.post(invitation_url)
    assert "Your other shops" in other_shop_admin_client.get("/manage/main/").text


def test_expired_or_withdrawn_invitation_is_rejected(shop_admin_client, shop, client):
    expired_url = create_invitation(shop_admin_client)
    shop.invitations.update(expires_at=F("expires_at") - timedelta(days=7, minutes=-1))
    assert client.get(expired_url).status_code == 200
    shop.invitations.update(expires_at=F("expires_at") - timedelta(minutes=1))
    assert client.post(expired_url, SIGNUP_FORM).status_code == 404
    withdrawn_url = create_invitation(shop_admin_client)
    shop_admin_client.post(f"/manage/main/invitations/{shop.invitations.get().pk}/withdraw")
    assert client.post(withdrawn_url, SIGNUP_FORM).status_code == 404
    assert get_administrator_names(shop) == ["admin-main"]


def test_removed_administrator_loses_access_and_invitations(shop_admin_client, shop, client):
    client.post(create_invitation(shop_admin_client), SIGNUP_FORM)
    own_invitation_url = create_invitation(client)
    shop_admin_client.post(f"/manage/main/administrators/{User.objects.get(username='grace').pk}/remove")
    assert client.get("/manage/main/").status_code == 404
    assert client.post(own_invitation_url).status_code == 404
    assert "administers no shop" in client.get("/manage/").text


def test_last_administrator_cannot_be_removed(shop_admin_client, shop):
    response = shop_admin_client.post(
        f"/manage/main/administrators/{shop.administrators.get().pk}/remove", follow=True
    )
    assert "A shop needs an administrator" in response.text
    assert get_administrator_names(shop) == ["admin-main"]
