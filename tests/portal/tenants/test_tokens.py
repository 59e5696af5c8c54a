import pytest

from apps.tenants.models import SiteToken
from tests.portal import world
from tests.support.clients import Client, enroll, ok, refused


@pytest.mark.requirement("API-5")
def test_a_token_expires(owner):
    SiteToken.objects.update(expires_at=world.ago())
    response = owner.get("/origins")
    refused(response, 401, "unauthenticated")
    assert response.headers["WWW-Authenticate"] == "Bearer"


@pytest.mark.requirement("ENR-7")
def test_revocation_takes_the_children_along(owner, dns):
    child = enroll(owner, dns, "https://shop.example")
    ok(owner.delete(f"/tokens/{owner.token_uuid}"), 204)
    for revoked in (owner, child):
        refused(revoked.get("/origins"), 401, "unauthenticated")


def test_a_child_cannot_touch_its_parent(owner, dns):
    child = enroll(owner, dns, "https://shop.example")
    refused(child.delete(f"/tokens/{owner.token_uuid}"), 404, "not_found")
    refused(child.post(f"/tokens/{owner.token_uuid}/rotate"), 404, "not_found")


@pytest.mark.requirement("ENR-7")
def test_rotation_ends_the_old_token_and_survives_a_lost_answer(owner, dns):
    child = enroll(owner, dns, "https://shop.example")
    rotate = f"/tokens/{owner.token_uuid}/rotate"
    issued = ok(owner.post(rotate, key="k"), 201)
    refused(owner.get("/origins"), 401, "unauthenticated")
    refused(owner.post(rotate), 401, "unauthenticated")
    assert ok(owner.post(rotate, key="k"), 201) == issued

    successor = Client(owner.http, issued["access_token"])
    ok(successor.get("/origins"))
    refused(owner.post(rotate, key="k"), 401, "unauthenticated")
    ok(child.get("/origins"))
    ok(successor.delete(f"/tokens/{issued['token_uuid']}"), 204)
    refused(child.get("/origins"), 401, "unauthenticated")
