import time
from datetime import datetime
from types import SimpleNamespace

import pytest
from django.test import override_settings

from apps.accounts.actions import get_or_create_user
from apps.core import rate_limits
from apps.tenants import authentication, tasks
from apps.tenants.models import Membership, SiteToken, Tenant
from tests.portal import world
from tests.support.clients import ALL_PERMISSIONS, Client, enroll, enroll_domain, ok, refused
from ucap import possession
from ucap.keys import PrivateKey


@pytest.mark.requirement("API-5")
def test_a_token_expires(clock, owner):
    clock.advance(days=89)
    ok(owner.get("/origins"))
    clock.advance(days=1, seconds=1)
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


@pytest.mark.requirement("ENR-7", "API-2", "API-12")
def test_a_token_is_limited_to_its_origins_and_permissions(owner, dns, fleet):
    shop = enroll(owner, dns, "https://shop.example")
    inside, outside = fleet.crawl(shop.origin), fleet.crawl(owner.origin)
    case, exclusion = owner.report(inside, outside), owner.exclude()
    narrow = owner.create_child_token(origins=["Shop.example"], permissions=[*ALL_PERMISSIONS])
    assert [record["request_uuid"] for record in narrow.list_all("/requests")] == [inside]
    for path in (f"/requests/{outside}", case, exclusion, f"/origins/{owner.claim_uuid}"):
        refused(narrow.get(path), 404, "not_found")
    assert narrow.list_all("/abuse-reports") == narrow.list_all("/exclusions") == []

    for origins in ([owner.origin], ["*.shop.example"]):
        refused(narrow.post("/tokens", {"origins": origins}), 403, "origin_not_covered")
    refused(narrow.post("/authorizations", {"origin": "https://more.example"}), 403, "origin_not_covered")
    refused(narrow.get("/members"), 403, "missing_permission")
    grandchild = narrow.create_child_token(permissions=["tokens:write"])
    refused(grandchild.post("/tokens", {"permissions": ["requests:read"]}), 403, "missing_permission")
    listed = narrow.list_all("/tokens")
    assert [token["origins"] for token in listed] == [["https://shop.example"]] * 2
    assert not any("access_token" in token for token in listed)


def test_without_origins_a_token_covers_later_ones(owner, dns):
    reader = owner.create_child_token(name="Dashboard")
    ok(reader.get("/requests", origin=enroll(owner, dns, "https://later.example").origin))


def test_expiry_is_inherited_and_rotation_cannot_pass_a_chosen_one(clock, owner):
    def expiry(site):
        return datetime.fromisoformat(ok(owner.get(f"/tokens/{site.token_uuid}"))["expires_at"])

    tomorrow = world.ago(days=-1)
    brief = owner.create_child_token(expires_at=tomorrow.isoformat(), permissions=["tokens:write"])
    assert (
        expiry(brief)
        == expiry(brief.create_child_token(expires_at="2999-01-01", permissions=["tokens:write"]))
        == tomorrow
    )
    assert expiry(owner.create_child_token(expires_at="2999-01-01")) == expiry(owner)
    rotated = ok(brief.post(f"/tokens/{brief.token_uuid}/rotate"), 201)
    assert datetime.fromisoformat(rotated["expires_at"]) == tomorrow


def test_last_use_is_kept_and_expiry_is_announced_once(clock, owner, mailbox):
    reader = owner.create_child_token()
    assert ok(owner.get(f"/tokens/{reader.token_uuid}"))["last_used_at"] is None
    for days in (75, 2, 1):
        clock.advance(days=days)
        world.run_job(tasks.maintain_tokens)
    reader.get("/origins")
    assert ok(owner.get(f"/tokens/{reader.token_uuid}"))["last_used_at"].startswith(
        f"{clock.now:%Y-%m-%dT%H:%M}"
    )
    mailbox.deliver()
    assert len(mailbox.to(owner.email, "Rotate your token")) == 1


@pytest.mark.requirement("ENR-8")
def test_an_allowlist_adds_to_the_token_and_is_inherited(owner):
    office = owner.create_child_token(
        allowed_networks=["192.0.2.0/24", "2001:db8::1"], permissions=["tokens:write"]
    )
    refused(office.get("/origins"), 401, "address_not_allowed")
    office.http = world.http_client("192.0.2.9")
    refused(Client(office.http).get("/origins"), 401, "unauthenticated")
    refused(office.post("/tokens", {"allowed_networks": ["192.0.0.0/8"]}), 403, "missing_permission")
    office.create_child_token(allowed_networks=["192.0.2.128/25"])
    successor = ok(office.post(f"/tokens/{office.token_uuid}/rotate"), 201)["access_token"]
    child = Client(office.http, successor).post("/tokens", {}).json()["access_token"]
    for token in (successor, child):
        ok(Client(office.http, token).get("/origins"))
        refused(Client(world.http_client("192.0.3.9"), token).get("/origins"), 401, "address_not_allowed")


def signed(site, key, method, path, body=None):
    headers = {"Authorization": f"Bearer {site.token}"}
    request = site.http.build_request(method, f"/ucap/v1{path}", json=body, headers=headers)
    request.headers.update(
        possession.sign_call(key, method, str(request.url), request.headers, request.read())
    )
    return request


@pytest.mark.requirement("ENR-9", "API-5")
def test_a_bound_token_needs_a_fresh_signature_on_each_call(owner, monkeypatch):
    key, send = PrivateKey.generate(), owner.http.send
    bound = owner.create_child_token(public_key=key.public_jwk, permissions=ALL_PERMISSIONS)
    refused(bound.get("/origins"), 401, "invalid_signature")
    refused(send(signed(bound, PrivateKey.generate(), "GET", "/origins")), 401, "invalid_signature")

    call = signed(bound, key, "GET", "/requests?origin=https%3A%2F%2Fexample.org&path_prefix=/a%20b")
    replies = world.run_concurrently(4, lambda _: send(call))
    assert sorted(reply.json().get("code", "") for reply in replies) == [""] + ["replayed_signature"] * 3

    write = signed(bound, key, "POST", "/tokens", {"name": "a"})
    altered = owner.http.build_request(
        "POST", write.url, headers=write.headers, content=write.content.replace(b'"a"', b'"b"')
    )
    refused(send(altered), 401, "invalid_signature")
    refused(
        Client(owner.http, ok(send(write), 201)["access_token"]).get("/origins"), 401, "invalid_signature"
    )
    rebind = signed(bound, key, "POST", "/tokens", {"public_key": PrivateKey.generate().public_jwk})
    refused(send(rebind), 403, "missing_permission")

    stale, later = signed(bound, key, "GET", "/origins"), time.time() + 2 * possession.FRESH_SECONDS
    monkeypatch.setattr(authentication, "time", SimpleNamespace(time=lambda: later))
    refused(send(stale), 401, "invalid_signature")


@pytest.mark.parametrize(
    "wish",
    [
        {"public_key": {"kty": "RSA"}},
        {"public_key": {**PrivateKey.generate().public_jwk, "d": "secret"}},
        {"allowed_networks": ["office"]},
        {"allowed_networks": []},
        {"origins": []},
        {"permissions": []},
        {"expires_at": "2020-01-01"},
    ],
    ids=lambda wish: str(wish)[:24],
)
def test_a_limit_that_cannot_be_understood_is_never_dropped(owner, wish):
    refused(owner.post("/tokens", wish), 400, "invalid")


def test_removing_a_member_ends_their_tokens_and_not_the_organisations(stranger, dns, mailbox):
    organisation = enroll_domain(stranger, dns, mailbox, "https://example.org")
    (last_owner,) = organisation.list_all("/members")
    refused(organisation.delete(f"/members/{last_owner['member_uuid']}"), 409, "last_owner")
    Membership.objects.create(
        tenant=Tenant.objects.get(), user=get_or_create_user("dev@example.org"), role="member"
    )
    member = organisation.list_all("/members")[0]
    personal = organisation.create_child_token(
        member_uuid=member["member_uuid"], permissions=["tokens:write"]
    )
    derived, shared = personal.create_child_token(), organisation.create_child_token()
    ok(organisation.delete(f"/members/{member['member_uuid']}"), 204)
    assert [site.get("/origins").status_code for site in (personal, derived, shared, organisation)] == [
        401,
        401,
        200,
        200,
    ]


def test_no_child_outlives_a_revocation_that_races_it(owner):
    parent = owner.create_child_token(permissions=["tokens:write"])
    world.run_concurrently(
        8, lambda index: parent.post("/tokens", {}) if index else owner.delete(f"/tokens/{parent.token_uuid}")
    )
    assert SiteToken.objects.filter(revoked_at=None).count() == 1


@pytest.mark.requirement("ENR-7")
def test_a_stolen_token_cannot_dodge_its_revocation(owner):
    stolen = owner.create_child_token()
    successor = Client(
        owner.http, ok(stolen.post(f"/tokens/{stolen.token_uuid}/rotate"), 201)["access_token"]
    )
    rate_limits.get_storage().reset()
    with override_settings(UCAP_RATE_LIMIT_FACTOR=0.01):
        for path in ("/origins", f"/tokens/{stolen.token_uuid}"):
            assert [successor.get(path).status_code for _ in range(7)] == [200] * 6 + [429]
        ok(owner.delete(f"/tokens/{stolen.token_uuid}"), 204)
    refused(successor.get("/origins"), 401, "unauthenticated")


def test_any_refusal_during_authentication_is_counted(owner):
    bound = owner.create_child_token(public_key=PrivateKey.generate().public_jwk)
    assert [bound.post("/exclusions", data={"a": "b"}).status_code for _ in range(31)] == [415] * 30 + [429]
