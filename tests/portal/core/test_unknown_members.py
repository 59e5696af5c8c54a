"""`test_permissions.py` also sends an unknown member to every route."""

from uuid import uuid4

import pytest

from tests.portal import world
from tests.support.clients import ok

WHOLE_SITE = {"origin": "https://example.org", "scope": {"type": "origin"}}


def pointers(response):
    return [error["pointer"] for error in ok(response, 400)["errors"]]


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ({"crawl_delay": 10}, ["#/crawl_delay"]),
        ({"expires_at": "2030-01-01T00:00:00Z", "Duration": "P1D"}, ["#/expires_at", "#/Duration"]),
        ({"path": "/private"}, ["#/path"]),
        ({"scope": {"type": "origin", "prefix": "/private"}}, ["#/scope/prefix"]),
        ({"scope": {"type": "origin", "path": "/private"}}, ["#/scope/path"]),
        ({"scope": {"type": "domain", "path": "/private"}}, ["#/scope/path"]),
        ({"a/b~c é": None, "": 1}, ["#/a~1b~0c%20%C3%A9", "#/"]),
    ],
)
def test_an_exclusion_with_an_unknown_member_bans_nothing(owner, members, expected):
    assert pointers(owner.post("/exclusions", WHOLE_SITE | members)) == expected
    assert owner.list_all("/exclusions") == []


def test_the_refusal_names_what_is_known_and_stays_small(owner):
    assert "duration" in ok(owner.post("/exclusions", WHOLE_SITE | {"ttl": 1}), 400)["detail"]
    many = owner.post("/exclusions", {f"{number}{'x' * 200}": 1 for number in range(1000)})
    assert len(pointers(many)) == 50
    assert len(many.content) < 20_000


def test_objects_in_lists_are_checked(owner, staff):
    lines = [{"request_uuid": str(uuid4())}, {"request_uuid": str(uuid4()), "ip": "192.0.2.1"}]
    assert pointers(owner.post("/requests/verify", {"requests": lines})) == ["#/requests/1/ip"]
    bulk = {"step": "reply", "message": "Hello.", "cases": [{"report_uuid": str(uuid4()), "version": 1}]}
    assert pointers(staff.post("/cases/bulk", bulk)) == ["#/cases/0/version"]


def test_a_bulk_step_takes_only_its_own_members(staff):
    bulk = {"step": "reply", "message": "Mended.", "cases": [{"report_uuid": str(uuid4())}]}
    assert pointers(staff.post("/cases/bulk", bulk | {"status": "resolved"})) == ["#/status"]
    assert pointers(staff.post("/cases/bulk", bulk | {"step": "assign", "assignee": None})) == ["#/message"]


def test_a_member_that_is_only_in_answers_is_unknown(owner):
    asked = {"since": "2020-01-01T00:00:00Z", "reason": "Ours.", "status": "granted"}
    assert pointers(owner.post(f"/origins/{owner.claim_uuid}/history-requests", asked)) == ["#/status"]


def test_a_call_without_a_body_takes_no_member(owner):
    rotate = f"/tokens/{owner.token_uuid}/rotate"
    assert pointers(owner.post(rotate, {"permissions": ["requests:read"]})) == ["#/permissions"]
    ok(owner.post(rotate, {}), 201)


def test_evidence_may_hold_anything(owner, fleet):
    evidence = [{"waf_rule": 942100, "headers": {"x": "y"}}]
    report = {"type": "other", "request_uuids": [fleet.crawl("https://example.org/")], "evidence": evidence}
    assert ok(owner.post("/abuse-reports", report), 201)["evidence"] == evidence


def test_the_fleet_api_ignores_unknown_members(fleet):
    instance = str(uuid4())
    ok(fleet.post("/sync", {"instance": instance, "cursor": None, "newer": 1}))
    assert fleet.request("DELETE", f"/instances/{instance}", {"newer": 1}).status_code == 204


def test_openapi_closes_site_and_staff_bodies_and_no_answer():
    description = world.http_client().get("/openapi.json").json()
    schemas = description["components"]["schemas"]

    def closed(node):
        """Whether each object under `node` refuses other members."""
        if isinstance(node, dict):
            if "properties" in node:
                yield node.get("additionalProperties") is False
            if "$ref" in node:
                yield from closed(schemas[node["$ref"].rpartition("/")[2]])
            yield from closed(list(node.values()))
        elif isinstance(node, list):
            for inner in node:
                yield from closed(inner)

    for path, operations in description["paths"].items():
        for operation in operations.values():
            if "requestBody" in operation:
                assert set(closed(operation["requestBody"])) == {not path.startswith("/fleet/")}, path
            assert not any(closed(operation["responses"])), path
