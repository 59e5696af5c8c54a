"""What staff find in an organisation's audit log, and how its details read."""

from importlib import import_module

import pytest
from django.apps import apps

from apps.accounts.models import StaffRole
from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.models import AuditEntry
from apps.privacy.audit_log.formatting import format_details
from apps.records import arrivals
from tests.portal import world
from tests.portal.visitors import member_of, staff_member
from tests.support.clients import enroll, ok


def readings(auditor, site):
    tenant = world.claim_of(site).get().tenant_id
    page = auditor.get(f"audit-log?organisation={tenant}&event=records.read_by_staff")
    return page.all("[data-label=Subject]")


def test_each_way_that_staff_read_records_is_found_under_the_organisation(paused, owner, outsider, fleet):
    uuid, auditor = fleet.crawl("https://example.org/a", job="shared"), staff_member("auditor")
    fleet.crawl("https://other.example/a", job="shared")
    arrivals.roll_up_and_check(lambda records: None)
    for query in (f"id={uuid}", "origin=example.org", "origin=*.example.org", "job=shared"):
        before = len(readings(auditor, owner))
        assert auditor.get(f"records?{query}").status == 200
        assert len(readings(auditor, owner)) > before, query
    assert readings(auditor, outsider) == ["the origins of a job Sites: https://other.example"]

    case = owner.report(uuid)[-36:]
    auditor.get(f"cases/{case}")
    assert f"{case} Sites: https://example.org" in readings(auditor, owner)


def test_a_reading_belongs_to_whoever_owned_the_site_then_and_owns_it_now(clock, owner, stranger, fleet, dns):
    old, auditor = fleet.crawl("https://example.org/", world.ago(hours=1)), staff_member("auditor")
    ok(owner.delete(f"/origins/{owner.claim_uuid}"), 204)
    buyer = enroll(stranger, dns, owner.origin)
    new = fleet.crawl("https://example.org/", world.ago())
    for uuid in (old, new):
        auditor.get(f"records?id={uuid}")
    assert [line[:36] for line in readings(auditor, owner)] == [old]
    assert [line[:36] for line in readings(auditor, buyer)] == [new, old]


def test_readings_that_version_1_logged_are_found_too(paused, owner, outsider):
    for named in (
        ["https://example.org", "https://other.example"],
        ["*.example.org"],
        ["https://no.example"],
    ):
        audit.record(Actor("staff:old"), Event.RECORDS_READ_BY_STAFF, "records", sites=named)
    import_module("apps.privacy.migrations.0004_attribute_staff_readings").attribute_readings(apps, None)
    auditor = staff_member("auditor")
    assert (len(readings(auditor, owner)), len(readings(auditor, outsider))) == (2, 1)
    assert AuditEntry.objects.filter(actor="staff:old", tenant=None).count() == 1


def test_work_on_a_case_is_found_under_the_organisation_with_old_values(paused, owner, fleet, staff):
    case = owner.report(fleet.crawl("https://example.org/"))[-36:]
    ok(staff.post(f"/cases/{case}/notes", {"text": "A note."}), 201)
    ok(staff.post(f"/cases/{case}/status", {"status": "triaging"}))
    rows = "\n".join(staff_member("auditor").get("audit-log?organisation=example.org").all("tbody tr"))
    assert "case.note_added" in rows
    assert "Status: from received to triaging" in rows
    assert "Status: from received to triaging" in member_of(owner).get("settings/audit-log").text


def test_a_change_of_role_shows_the_old_one(paused):
    staff_member(StaffRole.TRIAGER, email="kim@bots.example.net")
    page = staff_member(StaffRole.LEAD, email="kim@bots.example.net").get("audit-log?event=staff.added")
    assert "Role: from triager to lead" in page.text


@pytest.mark.parametrize(
    ("detail", "words"),
    [
        ({"leaked": True, "case": None, "name": ""}, "leaked: yes; case: none; name: none"),
        ({"hours": {"first_response": 4}, "topics": ["a", "b"]}, "hours: (first response: 4); topics: a, b"),
        ({"at": "2026-10-09T05:24:56.123456+00:00"}, "at: 9 Oct 2026, 05:24:56 UTC"),
        ({"delay": 2.0, "covered": False, "was": {"delay": 0.5}}, "delay: from 0.5 to 2; covered: no"),
        ({"hours": {"a": 4, "b": 9}, "was": {"hours": {"a": None}}}, "hours: (a: from none to 4; b: 9)"),
        ({"role": "owner", "was": "member"}, "role: from member to owner"),
        ({"role": "owner", "was": {"role": "owner", "unlisted": "secret"}}, "role: owner"),
    ],
)
def test_details_read_as_words(detail, words):
    assert format_details(detail) == words
