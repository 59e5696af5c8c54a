"""Export and deletion."""

import io
import json
import zipfile
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import IntegrityError, transaction

from apps.cases import actions as cases
from apps.cases.models import Case, CitedRecord
from apps.core.mail import outbox
from apps.core.models import AuditEntry, IdempotencyKey
from apps.core.problems import NotFound
from apps.exclusions.models import Policy
from apps.privacy import erasure, export, retention, tasks
from apps.privacy.actions import deletion
from apps.tenants.access import TokenCaller
from apps.tenants.actions import history
from apps.tenants.models import Authorization, Claim, Membership, SiteToken, Tenant
from tests.portal import world
from tests.portal.visitors import MARKUP, member_of, staff_member
from tests.support.clients import Applicant, enroll, ok, refused

GOES, STAYS = "goes", "stays, without the organisation's words"
# Every model that leads to a tenant: its file in the export, or why it has none, and what deletion does.
ACCOUNTED_FOR = {
    "tenants.Tenant": ("organisation", GOES),
    "tenants.Membership": ("members", GOES),
    "tenants.Invitation": ("invitations", GOES),
    "tenants.SiteToken": ("tokens", GOES),
    "tenants.Claim": ("sites", STAYS),
    "tenants.HistoryRequest": ("history-requests", GOES),
    "tenants.Authorization": ("authorizations", STAYS),
    "tenants.Dispute": ("disputes", STAYS),
    "tenants.MailChoice": ("members", GOES),
    "webhooks.Webhook": ("webhooks", GOES),
    "webhooks.Delivery": ("webhook-deliveries", GOES),
    "records.Unlock": ("(only a right to one record)", GOES),
    "exclusions.Policy": ("exclusions", STAYS),
    "exclusions.Breach": ("(its records are in records.csv)", STAYS),
    "exclusions.BreachNotice": ("(only the time of a mail)", GOES),
    "exclusions.Block": ("(staff only)", STAYS),
    "cases.Case": ("cases", STAYS),
    "cases.HistoryEntry": ("cases", STAYS),
    **dict.fromkeys(
        (
            f"cases.{name}"
            for name in ("CaseSite", "CitedRecord", "PrivateNote", "Activity", "CaseWords", "Milestone")
        ),
        ("(staff only)", STAYS),
    ),
    "cases.Attachment": ("(the folder `cases`; only private notes' files stay)", STAYS),
    "cases.MailThread": ("(only a subject and an id from its mail)", GOES),
    "inbox.ReceivedMail": ("(the folder `cases`)", STAYS),
    "inbox.Bounce": ("(staff only)", GOES),
    "cases.CaseViewer": ("(staff only)", STAYS),
    "incidents.IncidentCase": ("(staff only)", STAYS),
    "logchecks.LogCheck": ("log-checks", GOES),
    "logchecks.Batch": ("(not yet checked)", GOES),
    "logchecks.Line": ("log-check-lines", GOES),
    "privacy.Deletion": ("(made by the deletion)", GOES),
    "privacy.RedactionRequest": ("redaction-requests", GOES),
}


def test_every_model_that_leads_to_a_tenant_is_accounted_for():
    reached, size = {Tenant}, 0
    while size < len(reached):
        size = len(reached)
        reached |= {m for m in apps.get_models() if any(f.related_model in reached for f in m._meta.fields)}
    assert {model._meta.label for model in reached} == set(ACCOUNTED_FOR)
    unlinked = {
        m for m in set(apps.get_models()) - reached if any("tenant" in f.name for f in m._meta.fields)
    }
    assert unlinked == {AuditEntry}


@pytest.fixture
def busy(clock, owner, stranger, fleet, staff, dns):
    """An organisation with some of everything. Its own words say OURS, and what it may not see SECRET."""
    visitor = member_of(owner, email="boss@example.com")
    visitor.get("settings/organisation").press("Save", name="OURS")
    visitor.get("settings/notifications").press("Save")
    visitor.get("settings/members/invite").press("Send", email="new@example.com")
    ok(owner.post("/webhooks", {"url": "https://hooks.example/OURS"}, key="webhook"), 201)
    owner.create_child_token(name="OURS")
    request = fleet.crawl("https://example.org/page", world.ago(hours=1), job="SECRET")
    report = {
        "request_uuids": [request],
        "type": "other",
        "report_message": "OURS",
        "evidence": [{"a": "OURS"}],
    }
    case = ok(owner.post("/abuse-reports", report, key="case"), 201)["report_uuid"]
    ok(owner.post(f"/abuse-reports/{case}/messages", {"message": "OURS"}, key="message"), 201)
    ok(staff.post(f"/cases/{case}/notes", {"text": "SECRET"}), 201)
    ok(staff.post(f"/cases/{case}/status", {"status": "triaging", "message": "About OURS"}))
    exclusion = owner.exclude("/private", reason="OURS", related_request_uuid=request)
    ok(
        owner.post(
            f"/origins/{owner.claim_uuid}/history-requests", {"since": "2020-01-01", "reason": "OURS"}
        ),
        201,
    )
    asked = ok(owner.post("/redaction-requests", {"report_uuid": case, "reason": "OURS"}), 201)
    visitor.get("log-checks").press("Check", text=request)

    rival = enroll(stranger, dns, "https://secret.example")
    rival.report(fleet.crawl("https://secret.example/"), report_message="SECRET")
    challenger = Applicant(stranger, owner.origin, contact_email="secret@example.com")
    challenger.publish(dns)
    challenger.verify()
    return SimpleNamespace(**locals())


def test_the_export_holds_all_that_the_organisation_may_see_and_nothing_else(busy, owner, fleet, monkeypatch):
    monkeypatch.setattr(export, "ROWS_PER_STEP", 2)
    fleet.crawl("https://example.org/SECRET", world.ago(days=2))
    world.claim_of(owner).update(created_at=world.ago(days=1))
    response = busy.visitor.get("settings/data").press("Download").response
    archive = zipfile.ZipFile(io.BytesIO(response.content))
    files = {name.partition(".")[0]: archive.read(name).decode() for name in archive.namelist()}

    named = {file for file, _ in ACCOUNTED_FOR.values() if not file.startswith("(")}
    assert {name for name, text in files.items() if text} == named | {"records", "audit-log", "api-calls"}
    everything = "".join(files.values())
    hidden = ["secret", "whsec", owner.token, "lead@", "note", busy.challenger.uuid, busy.rival.token_uuid]
    assert not [
        text for text in hidden if text.lower() in everything.lower().replace("enrollment_secret", "")
    ]
    assert [entry["message"] for entry in json.loads(files["cases"])["history"]][1:] == ["OURS", "About OURS"]
    assert busy.request in files["records"]
    calls = AuditEntry.objects.filter(event="api.call", actor=f"token:{owner.token_uuid}")
    assert len(files["api-calls"].splitlines()) == calls.count()
    assert "Exported the organisation's data" in busy.visitor.get("settings/audit-log").text


def test_deletion_leaves_exclusions_and_periods_but_no_words(busy, owner, clock, fleet, staff, dns, mailbox):
    ours = Applicant(owner, "https://secret.example")
    ours.publish(dns)
    assert ours.verify()["status"] == "disputed"
    dispute = busy.rival.claim()["disputes"][0]["dispute_uuid"]
    page = busy.visitor.get("settings/data").follow("Delete this organisation")
    assert "1 site," in page.text
    assert page.press("Delete", name="other").errors
    assert "OURS is deleted" in page.press("Delete", name=" ours ").text
    mailbox.wait_for(owner.email, "is deleted")
    erasure.continue_deletions()
    world.run_job(outbox.deliver)
    decision = f"/redaction-requests/{busy.asked['redaction_request_uuid']}/decision"
    ok(staff.post(decision, {"grant": False, "message": "No."}))

    refused(owner.get("/origins"), 401, "unauthenticated")
    refused(ours.get(""), 401, "unauthenticated")
    assert busy.visitor.get().status == 404
    assert busy.rival.status(f"/disputes/{dispute}") == "dismissed"
    for model in set(apps.get_models()) - {AuditEntry}:
        stored = str(list(model.objects.values())).lower()
        assert not [word for word in ("'ours", " ours", "/ours", owner.email, "new@") if word in stored], (
            model
        )
    assert not any(b"OURS" in (key.reply or b"") for key in IdempotencyKey.objects.all())
    assert CitedRecord.objects.get(case=busy.case).url == "https://example.org/page"
    assert Case.objects.get(pk=busy.case).index
    assert staff_member().get(f"audit-log?organisation={busy.visitor.home[3:-1]}").all("tbody tr")

    # The challenger gets the site, with its exclusion and without its past.
    clock.advance(seconds=1)
    buyer = busy.challenger.collect()
    inherited = ok(buyer.get(busy.exclusion))
    assert (inherited["status"], inherited["reason"]) == ("pending", None)
    refused(buyer.get(f"/requests/{busy.request}"), 404, "not_found")
    assert not buyer.list_all("/abuse-reports")
    ok(staff.post(f"/cases/{busy.case}/status", {"status": "resolved"}))


def test_a_call_that_was_already_running_adds_nothing(clock, owner, fleet):
    owner.report(fleet.crawl("https://example.org/"))
    claim, case = world.claim_of(owner).get(), Case.objects.get()
    late = TokenCaller(SiteToken.objects.get(), None)
    assert late.tenant
    member_of(owner).get("settings/data/delete").press("Delete", name="example.org")

    def add_token():
        SiteToken.objects.create(tenant_id=late.tenant_id, permissions=[], expires_at=world.ago())

    with pytest.raises(NotFound):
        add_token()
    cases.add_reporter_message(late, case, "Late.")
    erasure.continue_deletions()
    with pytest.raises(NotFound):
        cases.add_reporter_message(late, case, "Late.")
    with pytest.raises(NotFound):
        history.request_history(late, claim, world.ago(days=900), "Late.")
    with pytest.raises(IntegrityError), transaction.atomic():
        add_token()
    assert "Late." not in world.dump_database()


def test_a_call_that_a_deletion_overtakes_is_refused(owner, monkeypatch):
    page = member_of(owner).get("settings/data/delete")

    def pass_and_be_overtaken(caller):
        monkeypatch.setattr(TokenCaller, "require_valid_credential", reconfirm)
        world.run_in_another_thread(lambda: page.press("Delete", name="example.org"))

    reconfirm = TokenCaller.require_valid_credential
    monkeypatch.setattr(TokenCaller, "require_valid_credential", pass_and_be_overtaken)
    refused(owner.post("/tokens", {"name": "Late"}), 401, "unauthenticated")


def test_deletion_amid_writes_leaves_none_of_them(owner, fleet):
    case = owner.report(fleet.crawl("https://example.org/"))
    page = member_of(owner).get("settings/data/delete")
    owner.http.event_hooks["response"] = []
    calls = [
        lambda n: owner.post(f"{case}/messages", {"message": "OURS"}),
        lambda n: owner.post("/tokens", {"name": "OURS"}),
        lambda n: owner.post(
            "/exclusions",
            {"origin": owner.origin, "scope": {"type": "path_prefix", "path": f"/{n}"}, "reason": "OURS"},
        ),
    ]

    def work(index):
        if index == len(calls):
            return page.press("Delete", name="example.org").text
        return [calls[index](n).status_code for n in range(8)]

    *statuses, deleted = world.run_concurrently(len(calls) + 1, work)
    assert "is deleted" in deleted
    assert not [each for each in statuses if 500 in each]
    tasks.finish_deletions()
    assert "OURS" not in world.dump_database()


def test_only_an_owner_with_a_second_factor_exports_or_deletes(owner, outsider):
    Tenant.objects.filter(claim=owner.claim_uuid).update(name=MARKUP)
    member, careless = member_of(owner, "member"), member_of(owner, second_factor=False)
    for path in ("settings/data", "settings/data/delete"):
        assert (member.get(path).status, member.post(path, name=MARKUP).status) == (403, 403)
        assert member_of(outsider).post(member.home + path, name=MARKUP).status == 404
        assert careless.get(path).status == 200
        assert "second-factor" in careless.post(path, name=MARKUP).path
    assert owner.claim()


def test_an_organisation_that_nobody_is_left_in_goes_in_time(paused, owner, outsider):
    owner.exclude("/a")
    Tenant.objects.update(created_at=world.ago(days=900))
    for model in (Authorization, SiteToken, Membership):
        model.objects.all().delete()
    world.claim_of(owner).update(ended_at=world.ago(days=364))
    retention.delete_expired_data()
    assert Tenant.objects.filter(contact_email=owner.email).exists()
    world.claim_of(owner).update(ended_at=world.ago(days=366))
    retention.delete_expired_data()
    retention.delete_expired_data()
    erasure.continue_deletions()
    assert set(Tenant.objects.values_list("contact_email", flat=True)) == {outsider.email, ""}
    assert Claim.objects.get(pk=owner.claim_uuid).tenant_id == deletion.PLACEHOLDER_TENANT_ID
    assert Policy.objects.get().is_live


def test_the_deletion_page_says_what_stays(clock, owner, stranger, dns):
    owner.exclude("/inherited")
    ok(owner.delete(f"/origins/{owner.claim_uuid}"), 204)
    buyer = enroll(stranger, dns, owner.origin)
    buyer.exclude("/own")
    buyer.exclude("/timed", duration="P1D")
    ok(buyer.delete(buyer.exclude("/ended")), 202)
    goes, stays = member_of(buyer).get("settings/data/delete").all(".halves section")
    assert "name and contact address, except in the audit log" in goes
    assert "2 exclusions with no end date" in stays
    assert "1 timed exclusion. Crawling may restart" in stays
    assert "1 exclusion that has ended" in stays
