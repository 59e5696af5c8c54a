import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.accounts.models import User
from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.models import AuditEntry
from apps.exclusions.tasks import find_breaches
from apps.privacy.audit_log import search
from apps.tenants.models import Claim, SiteToken
from tests.portal import world
from tests.portal.accounts.steps import prove_mailbox
from tests.portal.visitors import MARKUP, member_of, staff_member
from tests.support.clients import Applicant, enroll, enroll_domain, ok

LOG = "settings/audit-log"


def everything(visitor):
    return " ".join(visitor.get(f"{LOG}?show={kind}").response.text for kind in ("changes", "reads", "calls"))


def test_owners_see_people_and_tokens_by_name(owner, outsider):
    visitor, leaver = member_of(owner), member_of(owner, "member")
    leaver.get("settings/notifications").press("Save", topics=["cases"])
    child = owner.create_child_token(name=MARKUP)
    child.exclude("/private")
    gone = owner.create_child_token()
    gone.get("/origins")
    SiteToken.objects.filter(pk=gone.token_uuid).delete()
    [member] = (row for row in owner.list_all("/members") if row["email"] == leaver.user.email)
    ok(owner.delete(f"/members/{member['member_uuid']}"), 204)

    rows = "\n".join(visitor.get(LOG).all("tbody tr"))
    assert f"Made an exclusion Scope: https://example.org/private Token “{MARKUP}” 127.0.0.1" in rows
    assert f"Topics: cases {leaver.user.email}" in rows
    assert f"Removed a member: {leaver.user.email}" in rows
    calls = visitor.get(LOG).follow("API calls").text
    assert f"GET /ucap/v1/origins Status: 200 Token {gone.token_uuid[:8]}" in calls
    assert "other.example" not in everything(visitor)
    assert member_of(owner, "member").get(LOG).status == 403
    assert member_of(outsider).get(visitor.home + LOG).status == 404
    assert visitor.get(f"{LOG}?cursor=nonsense").status == 400


def test_owners_see_nothing_of_staff_or_of_others(clock, owner, outsider, stranger, fleet, dns):
    visitor, tenant = member_of(owner), world.claim_of(owner).get().tenant_id
    case = owner.report(fleet.crawl("https://example.org/"))[-36:]
    lead = staff_member().user
    staff = Actor(f"staff:{lead.uuid}", "192.0.2.99")
    for event in Event:
        audit.record(staff, event, case, tenant=tenant, assignee="MARKER", job="MARKER", reason="MARKER")
        audit.record(Actor(f"token:{outsider.token_uuid}", "192.0.2.99"), event, case, tenant=tenant)
    challenger = Applicant(stranger, owner.origin, contact_email="challenger@example.com")
    challenger.publish(dns)
    challenger.verify()

    seen = everything(visitor) + visitor.get(LOG).follow("Next page").response.text
    assert "Replied in a case" in seen
    assert "Opened a dispute" in seen
    hidden = ["MARKER", "192.0.2.99", lead.email, str(lead.uuid), outsider.token_uuid[:8], "challenger@"]
    assert not [text for text in (*hidden, challenger.uuid, "note", "ssign", "ncident") if text in seen]


def test_news_of_a_lost_site_is_left_out(owner, stranger, dns):
    exclusion = owner.exclude("/a")
    owner.wait_for_status(exclusion, "active")
    assert "Status: from pending to active" in everything(member_of(owner))
    ok(owner.delete(f"/origins/{owner.claim_uuid}"), 204)
    buyer = enroll(stranger, dns, owner.origin)
    ok(buyer.delete(exclusion), 202)
    buyer.wait_for_status(exclusion, "revoked")
    seen = everything(member_of(owner))
    assert "Made an exclusion" in seen
    assert "to revok" not in seen


def test_staff_search_by_actor_event_organisation_subject_and_time(clock, owner, outsider, staff):
    auditor, member = staff_member("auditor"), member_of(owner)
    member.get("settings/notifications").press("Save")
    exclusion = owner.exclude("/a")[-36:]
    outsider.exclude("/b")
    owner.get(f"/exclusions/{exclusion}")
    staff.get("/cases")

    def events(**query):
        return auditor.get("audit-log").press("Search", **query).all("tbody th")

    assert events(actor=f" {member.user.email.upper()}") == ["notifications.changed"]
    assert events(subject=member.user.email) == ["notifications.changed"]
    assert events(subject=exclusion.upper()) == ["exclusion.created"]
    assert len(events(event="exclusion.created")) == 2
    assert len(events(event="exclusion.created", organisation="Example.org")) == 1
    assert len(events(event="exclusion.created", actor=outsider.token_uuid)) == 1
    assert len(events(event="api.call", actor=owner.token_uuid, subject=exclusion)) == 1
    assert len(events(event="api.call", actor="lead@bots.example.net")) == 1
    assert "api.call" not in events()
    assert not events(until="1 Jan 2020") + events(since="2999-01-01") + events(actor="nobody@example.org")
    assert not events(organisation="unknown.example") + events(
        organisation="unknown.example", event="api.call"
    )
    wrong = auditor.get("audit-log").press("Search", organisation=MARKUP, actor=MARKUP, subject=MARKUP)
    assert len(wrong.errors) == 1
    assert member.get("/staff/audit-log").status == 403


@pytest.mark.parametrize("query", ["event=api.call", "event=api.call&subject=wanted"])
def test_pages_miss_nothing_and_cost_the_same(query, paused, monkeypatch):
    monkeypatch.setattr(search, "MAX_EXAMINED", 70)
    now, auditor = timezone.now(), staff_member("auditor")
    subjects = [f"{number} {'wanted' if number % 50 == 0 else ''}".strip() for number in range(200)]
    AuditEntry.objects.bulk_create(
        AuditEntry(
            at=now - timedelta(seconds=number // 3), event="api.call", actor="anonymous", subject=subject
        )
        for number, subject in enumerate(subjects)
    )
    page, seen = auditor.get(f"audit-log?{query}"), []
    while True:
        seen += page.all("[data-label=Subject]")
        if not page.all("[rel=next]"):
            break
        with CaptureQueriesContext(connection) as queries:
            page = page.follow("Next page")
        assert len(queries) < 12
    assert sorted(seen) == sorted(each for each in subjects if "wanted" in each or "wanted" not in query)


def test_a_former_member_s_later_address_is_not_shown(clock, owner, mailbox):
    visitor, leaver = member_of(owner), member_of(owner, "member")
    leaver.get("settings/notifications").press("Save")
    [member] = (row for row in owner.list_all("/members") if row["email"] == leaver.user.email)
    ok(owner.delete(f"/members/{member['member_uuid']}"), 204)
    prove_mailbox(leaver.get("/account/email"), mailbox, leaver.user.email).press(
        "Send", email="new.job@example.com"
    )
    link = re.search(r"https://\S+confirm\S+", mailbox.wait_for("new.job@example.com", "").get_content())[0]
    leaver.get(link).press("Change")
    assert User.objects.get(pk=leaver.user.pk).email == "new.job@example.com"

    log = visitor.get(LOG).text
    assert "new.job" not in log
    assert f"Removed a member: Former member {leaver.user.uuid.hex[:8]}" in log


def test_a_breach_on_another_organisation_s_site_is_left_out(clock, stranger, fleet, dns, mailbox):
    enroll(stranger, dns, "https://shop.example.org")
    domain = enroll_domain(stranger, dns, mailbox, "https://example.org")
    domain.exclude(scope={"type": "domain"})
    Claim.objects.update(created_at=world.ago(days=1))
    world.update_policies(status="active", active_since=world.ago(hours=1))
    visitor = member_of(domain)
    for host, shown in (("shop.example.org", False), ("example.org", True)):
        fleet.crawl(f"https://{host}/", world.ago(minutes=1))
        world.run_job(find_breaches)
        assert AuditEntry.objects.filter(event=Event.BREACH_FOUND).exists()
        assert ("was broken" in visitor.get(LOG).text) == shown
