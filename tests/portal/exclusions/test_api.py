from datetime import datetime, timedelta
from uuid import uuid4

import pytest

from apps.exclusions import breaches as exclusions_breaches
from apps.exclusions import tasks
from tests.portal import world
from tests.portal.visitors import member_of
from tests.support.clients import enroll, ok, refused


@pytest.mark.requirement("EXC-5", "EXC-7", "API-7")
def test_the_worker_settles_an_exclusion_and_its_revocation(owner, fleet, mailbox):
    instance = fleet.instance()
    scope = {"type": "path_prefix", "path": "/café//x/"}
    response = owner.post("/exclusions", {"origin": "Example.org", "scope": scope})
    created = ok(response, 201)
    assert (created["scope"], created["status"]) == (scope, "pending")
    exclusion = response.headers["Location"].partition("/ucap/v1")[2]
    (change,) = instance.sync()["changes"]
    assert change["scope"] == {"type": "path_prefix", "origin": "https://example.org", "path": "/caf%C3%A9/x"}
    instance.sync()
    owner.wait_for_status(exclusion, "active")
    assert ok(owner.get(exclusion))["updated_at"] > created["updated_at"]
    mailbox.wait_for(owner.email, "is active")

    assert ok(owner.delete(exclusion), 202)["status"] == "revoking"
    instance.acknowledge()
    owner.wait_for_status(exclusion, "revoked")
    assert ok(owner.delete(exclusion), 202)["status"] == "revoked"
    mailbox.wait_for(owner.email, "is revoked")
    assert owner.list_all("/exclusions", status="active") == []


@pytest.mark.requirement("EXC-7")
def test_a_duplicate_names_the_live_policy(owner):
    bodies = [
        {"origin": owner.origin, "scope": {"type": "path_prefix", "path": p}} for p in ("/a", "/a/", "/%61")
    ]
    replies = world.run_concurrently(3, lambda index: owner.post("/exclusions", bodies[index]))
    assert sorted(reply.status_code for reply in replies) == [201, 409, 409]
    (uuid,) = {reply.json()["exclusion_uuid"] for reply in replies}
    owner.delete(f"/exclusions/{uuid}")
    ok(owner.post("/exclusions", bodies[0]), 201)


@pytest.mark.requirement("EXC-2", "EXC-4")
def test_a_class_that_is_not_covered_is_named_and_cannot_be_excluded(owner):
    world.add_fleet("agent", covered=False)
    assert ok(owner.get(owner.exclude()))["not_covered"] == ["agent"]
    rejected = ok(owner.get(owner.exclude(crawler_class="agent")))
    assert rejected["status"] == "rejected"
    assert "not covered" in rejected["rejection_reason"]


@pytest.mark.requirement("EXC-5", "ENR-6")
def test_a_whole_domain_needs_domain_wide_proof(owner):
    body = {"origin": owner.origin, "scope": {"type": "domain"}}
    refused(owner.post("/exclusions", body), 403, "origin_not_covered")


@pytest.mark.requirement("EXC-1")
def test_a_related_request_is_only_a_reference(owner, outsider, fleet):
    uuid = fleet.crawl("https://example.org/")
    body = {"origin": owner.origin, "scope": {"type": "origin"}, "related_request_uuid": uuid}
    refused(outsider.post("/exclusions", body), 403, "origin_not_covered")
    owner.exclude(related_request_uuid=str(uuid4()))


@pytest.mark.requirement("EXC-2")
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"scope": {"type": "regex"}}, "origin, path_prefix, domain"),
        ({"scope": {"type": "path_prefix"}}, "needs a path"),
        ({"scope": {"type": "origin", "path": "/a"}}, "no other"),
        ({"scope": {"type": "path_prefix", "path": "private"}}, "slash"),
        ({"scope": {"type": "path_prefix", "path": "/private/*"}}, "wildcards"),
        ({"scope": {"type": "path_prefix", "path": "/search?q="}}, '"pattern" scope'),
        ({"scope": {"type": "path_prefix", "path": "/" + "é" * 200}}, "at most"),
        ({"origin": "https://example.org/private"}, "only the scheme"),
        ({"crawler_class": "serch"}, "all, search"),
        ({"action": "allow"}, "deny"),
        *(
            ({"duration": text}, "ISO 8601")
            for text in ("30", "P", "PT0S", "-P1D", "P9999Y", "P" + "9" * 30 + "D")
        ),
    ],
)
def test_what_is_not_supported_says_why(owner, fleet, change, cause):
    body = {"origin": owner.origin, "scope": {"type": "origin"}, **change}
    assert cause in refused(owner.post("/exclusions", body), 400, "invalid")["detail"]


@pytest.mark.parametrize(("duration", "days"), [("p2w", 14), ("PT36H", 1.5), ("P4Y", 1461)])
def test_durations(owner, duration, days):
    expires_at = datetime.fromisoformat(ok(owner.get(owner.exclude(duration=duration)))["expires_at"])
    assert abs(expires_at - world.ago(days=-days)) < timedelta(minutes=1)


@pytest.mark.requirement("EXC-8")
def test_an_exclusion_passes_to_the_next_owner_without_its_words(owner, stranger, dns):
    exclusion = owner.exclude(reason="our lawyers asked", related_request_uuid=str(uuid4()))
    owner.wait_for_status(exclusion, "active")
    world.claim_of(owner).update(ended_at=world.ago())
    refused(owner.delete(exclusion), 404, "not_found")

    buyer = enroll(stranger, dns, owner.origin)
    (inherited,) = buyer.list_all("/exclusions")
    assert (inherited["status"], inherited["reason"], inherited["related_request_uuid"]) == (
        "active",
        None,
        None,
    )
    ok(buyer.delete(exclusion), 202)
    assert "Changed the status of an exclusion" in member_of(buyer).get("settings/audit-log").text


@pytest.mark.requirement("EXC-9")
@pytest.mark.parametrize("few", [0, exclusions_breaches.FEW_POLICIES])
def test_a_breach_is_shown_to_the_site_and_to_staff(owner, fleet, staff, mailbox, monkeypatch, few):
    monkeypatch.setattr(exclusions_breaches, "FEW_POLICIES", few)
    agent, archive = world.add_fleet("agent", covered=False), world.add_fleet("archive")
    exclusion, every_class = owner.exclude("/private", crawler_class="search"), owner.exclude("/all")
    for each in (exclusion, every_class):
        owner.wait_for_status(each, "active")
    world.update_policies(active_since=world.ago(hours=1))
    fleet.crawl("https://example.org/private", world.ago(hours=2))
    fleet.crawl("https://example.org/privateer")
    archive.crawl("https://example.org/private")
    agent.crawl("https://example.org/all")
    breaches = [fleet.crawl("http://example.org//private/a?b=c", world.ago(minutes=1))]
    tasks.find_breaches()
    breaches.insert(0, fleet.crawl("https://example.org/private", world.ago(seconds=30)))
    owner.delete(exclusion)
    fleet.crawl("https://example.org/private")
    world.run_command("sweep")

    assert [breach["request_uuid"] for breach in ok(owner.get(exclusion))["breaches"]] == breaches
    assert ok(owner.get(every_class))["breaches"] == []
    assert len(mailbox.to(owner.email, "We broke")) == 1
    assert breaches[1] in mailbox.wait_for("lead@bots.example.net", "Breach").get_content()
