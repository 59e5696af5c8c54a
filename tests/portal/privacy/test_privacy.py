from ipaddress import IPv6Address, ip_network

import pytest
from django.test import override_settings

from apps.cases.models import Case, CitedRecord, HistoryEntry, PrivateNote
from apps.core import quotas
from apps.core.models import AuditEntry, IdempotencyKey, Tally
from apps.exclusions import tasks as exclusion_tasks
from apps.exclusions.models import Policy
from apps.privacy import retention
from apps.records.models import Record
from apps.tenants.models import Authorization, SiteToken
from tests.portal import world
from tests.support.clients import Applicant, ok, record_line, refused

URL = "https://example.org/people/MARKER"


def decide(staff, request, grant):
    path = f"/redaction-requests/{request['redaction_request_uuid']}/decision"
    return staff.post(path, {"grant": grant, "message": "Considered."})


@pytest.mark.requirement("REC-7")
def test_a_record_is_redacted_everywhere_on_request(owner, fleet, staff, mailbox):
    line = record_line(URL, source_ip="192.0.2.40", job="MARKER")
    fleet.ship(line)
    uuid = line["request_uuid"]
    owner.report(uuid)
    body = {"request_uuid": uuid, "reason": "It names MARKER."}
    ok(decide(staff, ok(owner.post("/redaction-requests", body), 201), False))
    assert ok(owner.get(f"/requests/{uuid}"))["url"] == URL

    request = ok(owner.post("/redaction-requests", {**body, "reason": "Please."}), 201)
    assert staff.list_all("/redaction-requests", status="pending")[0]["reason"] == "Please."
    ok(decide(staff, request, True))
    refused(decide(staff, request, False), 409, "already_decided")
    assert ok(fleet.ship(line)) == {"accepted": 1, "rejected": []}

    record = ok(owner.get(f"/requests/{uuid}"))
    assert (record["url"], record["source_ip"], record["redacted"]) == (
        "https://example.org/REDACTED",
        None,
        True,
    )
    for model in (Record, CitedRecord):
        assert "MARKER" not in str(model.objects.values())
        assert "192.0.2.40" not in str(model.objects.values())
    # No guess at the old target can be confirmed or refuted.
    del line["job"]
    assert owner.check(line) == owner.check({**line, "url": "/other"})
    assert AuditEntry.objects.get(event="record.redacted").actor.startswith("staff:")
    assert owner.status(f"/redaction-requests/{request['redaction_request_uuid']}") == "granted"
    mailbox.wait_for(owner.email, "was granted")


@pytest.mark.requirement("REC-7")
def test_a_case_is_redacted_with_its_stored_replies(owner, fleet, staff):
    report = {"request_uuids": [fleet.crawl("https://example.org/")], "type": "other"}
    report |= {"report_message": "MARKER", "evidence": [{"who": "MARKER"}]}
    uuid = ok(owner.post("/abuse-reports", report, key="a"), 201)["report_uuid"]
    owner.post(f"/abuse-reports/{uuid}/messages", {"message": "MARKER"}, key="b")
    staff.post(f"/cases/{uuid}/status", {"status": "resolved", "message": "MARKER"}, key="c")
    staff.post(f"/cases/{uuid}/notes", {"text": "MARKER"}, key="d")
    ok(
        decide(
            staff, ok(owner.post("/redaction-requests", {"report_uuid": uuid, "reason": "MARKER"}), 201), True
        )
    )

    assert "MARKER" not in world.dump_database()
    assert not any(b"MARKER" in (key.reply or b"") for key in IdempotencyKey.objects.all())
    refused(owner.post("/abuse-reports", report, key="a"), 409, "redacted")
    assert [entry["status"] for entry in owner.list_all(f"/abuse-reports/{uuid}/history")] == [
        "received"
    ] * 2 + ["resolved"]
    assert AuditEntry.objects.filter(event="case.redacted", subject=uuid).exists()


def test_staff_redact_for_someone_who_is_no_tenant(fleet, staff):
    uuid = fleet.crawl("https://nobody.example/MARKER")
    ok(staff.post("/redactions", {"request_uuid": uuid}), 204)
    assert "MARKER" not in world.dump_database()
    refused(staff.post("/redactions", {"report_uuid": uuid}), 404, "not_found")
    refused(staff.post("/redactions", {}), 400, "invalid")


@pytest.mark.requirement("REC-8")
@pytest.mark.parametrize(
    ("policy", "shown", "neighbour_matches"),
    [("full", "192.0.2.40", False), ("coarsened", "192.0.2.0/24", True), ("withheld", None, True)],
)
def test_source_addresses_follow_the_published_policy(owner, fleet, policy, shown, neighbour_matches):
    uuid = fleet.crawl(URL, source_ip="192.0.2.40")
    with override_settings(UCAP_SOURCE_ADDRESSES=policy):
        assert owner.http.get("/.well-known/ucap").json()["records"]["source_addresses"] == policy
        assert ok(owner.get(f"/requests/{uuid}"))["source_ip"] == shown
        # Neither comparing nor searching may tell more than showing does.
        exact, neighbour, far = (
            (
                owner.check({"request_uuid": uuid, "source_ip": address}),
                owner.get("/requests", source_ip=address).json(),
            )
            for address in ("192.0.2.40", "192.0.2.41", "192.0.20.40")
        )
    assert (exact == neighbour) == neighbour_matches
    assert (exact == far) == (policy == "withheld")


def test_a_coarse_ipv6_search_finds_exactly_its_network(owner, fleet):
    texts = [
        "2001:db8::1",
        "2001:db8:0:1:2:3:4:5",
        "2001:db8:1::1",
        "2001:db8:10::",
        "2001::1",
        "2001:0:1::",
        "2001:0:0:1::",
    ]
    addresses = {fleet.crawl(URL, source_ip=text): text for text in texts}
    with override_settings(UCAP_SOURCE_ADDRESSES="coarsened"):
        for text in texts:
            found = [addresses[row["request_uuid"]] for row in owner.list_all("/requests", source_ip=text)]
            network = ip_network((text, 48), strict=False)
            assert set(found) == {other for other in texts if IPv6Address(other) in network}


@pytest.mark.requirement("SIG-7")
def test_a_reused_id_alerts_staff_and_each_site_sees_only_its_own(owner, outsider, fleet, staff, mailbox):
    first = record_line("https://example.org/a", world.ago(days=2))
    uuid, later = (
        first["request_uuid"],
        {**first, "url": "https://example.org/b", "timestamp": world.ago().isoformat()},
    )
    fleet.ship(first, record_line(URL))
    fleet.ship(first)
    exclusion_tasks.find_breaches()
    assert staff.list_all("/reused-ids") == []

    fleet.ship(later)
    fleet.crawl("https://other.example/c", request_uuid=uuid)
    exclusion_tasks.find_breaches()
    assert [reused["request_uuid"] for reused in staff.list_all("/reused-ids")] == [uuid]
    assert uuid in mailbox.wait_for("lead@bots.example.net", "reused").get_content()
    assert [result["result"] for result in owner.check(first, later)] == ["verified"] * 2
    assert ok(outsider.get(f"/requests/{uuid}"))["url"] == "https://other.example/c"

    twin = record_line(URL)
    assert len(ok(fleet.ship(twin, {**twin, "url": "https://example.org/"}))["rejected"]) == 1
    assert len(staff.list_all("/reused-ids")) == 2


def test_everything_has_its_retention_and_what_is_live_stays(clock, owner, fleet, staff, stranger):
    request = fleet.crawl(URL)
    closed, still_open = owner.report(request), owner.report(request)
    staff.post(f"/cases/{closed[-36:]}/notes", {"text": "A note."})
    staff.post(f"/cases/{closed[-36:]}/status", {"status": "resolved"})
    owner.exclude("/live")
    owner.delete(owner.exclude("/revoked"))
    world.run_job(exclusion_tasks.propagate)
    Applicant(stranger, "https://never.example")
    owner.delete(f"/tokens/{owner.create_child_token().token_uuid}")

    def counts():
        retention.delete_expired_data()
        quotas.delete_expired_tallies()
        return [model.objects.count() for model in (Authorization, SiteToken, Case, Policy)]

    assert counts() == [2, 2, 2, 2]
    clock.advance(days=8)
    assert counts() == [1, 2, 2, 2]
    assert not Tally.objects.exists()
    clock.advance(days=30)
    assert counts() == [0, 1, 2, 2]
    clock.advance(days=326)
    assert counts() == [0, 0, 2, 2]
    assert AuditEntry.objects.filter(event="case.opened").exists()
    clock.advance(days=2)
    assert counts() == [0, 0, 1, 1]
    assert str(Case.objects.get().uuid) == still_open[-36:]
    assert [model.objects.count() for model in (HistoryEntry, CitedRecord, PrivateNote)] == [1, 1, 0]
    assert not AuditEntry.objects.filter(event="case.opened").exists()
