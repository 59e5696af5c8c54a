"""After a record is redacted, its path and address are nowhere that they need not be."""

import pytest
from django.apps import apps

from apps.cases import search
from apps.core.models import IdempotencyKey
from apps.exclusions.models import FeedEntry, Policy
from apps.exclusions.tasks import propagate
from apps.privacy import retention
from apps.privacy.mentions import RequestDetails
from apps.records.models import QueuedBatch, Record
from apps.tenants import sites
from tests.portal import world
from tests.portal.logchecks.logs import ADDRESS, crawled, line, paste
from tests.portal.visitors import member_of, staff_member
from tests.support.clients import ok
from tests.support.waiting import eventually

PATH = "/people/MARKER"
SITE = "https://example.org"


def models_holding(text):
    return {model for model in apps.get_models() if text in str(list(model.objects.values())).lower()}


@pytest.mark.requirement("REC-7")
@pytest.mark.parametrize("others", [0, 1])
def test_evidence_without_an_id_loses_the_path_and_address(clock, owner, fleet, staff, others):
    uuid, other = crawled(fleet, f"{PATH}?who=MARKER"), fleet.crawl(f"{SITE}/other")
    evidence = [
        {"kind": "waf_event", "status": 403, "path": PATH, "query": "who=MARKER", "ip": ADDRESS},
        {"raw": line(PATH), "request": {"uri": ["/people/%4DARKER/"], "client": f"{ADDRESS}:443"}},
        {"hits": {PATH: 3}},
        {"client_ip": ADDRESS},
        {"request_uuid": f" {uuid.upper()}", "target": "/MARKER"},
        {"url": "/other", "ip": f"{ADDRESS[:-1]}1"},
    ]
    report = {"type": "other", "report_message": "See these.", "evidence": evidence}
    made = owner.post("/abuse-reports", report | {"request_uuids": [uuid, *[other] * others]}, key="a")
    assert search.find_matches("marker").exists()
    ok(staff.post("/redactions", {"request_uuid": uuid}), 204)

    assert not models_holding("arker") | models_holding(ADDRESS)
    assert not search.find_matches("marker").exists()
    assert not search.find_matches(ADDRESS).exists()
    assert not any(b"MARKER" in (key.reply or b"") for key in IdempotencyKey.objects.all())
    left = ok(owner.get(f"/abuse-reports/{ok(made, 201)['report_uuid']}"))["evidence"]
    assert (left[0]["kind"], left[0]["status"], left[-1]) == ("waf_event", 403, evidence[-1])


def test_so_do_reports_and_log_lines_that_name_only_the_site_and_time(clock, owner, outsider, fleet, staff):
    uuid = crawled(fleet, PATH)
    # From another address, so that it is not matched with the record.
    paste(member_of(owner), line(PATH, address="192.0.2.99"))

    def report(site, days_ago):
        period = {"since": world.ago(days=days_ago + 1), "until": world.ago(days=days_ago)}
        body = {"type": "other", "report_message": "See it.", "evidence": [{"url": PATH}]}
        body |= {"origin": site.origin} | {name: at.isoformat() for name, at in period.items()}
        return site, ok(site.post("/abuse-reports", body), 201)["report_uuid"]

    reports = [report(owner, 0), report(owner, 5), report(outsider, 0)]
    ok(staff.post("/redactions", {"request_uuid": uuid}), 204)
    left = [ok(site.get(f"/abuse-reports/{case}"))["evidence"][0]["url"] for site, case in reports]
    assert left == ["REDACTED", PATH, PATH]
    assert apps.get_model("logchecks.Line") not in models_holding("marker")


@pytest.mark.requirement("REC-7")
def test_an_exclusion_hides_the_path_and_is_still_enforced(clock, owner, fleet, staff):
    uuid, member, lead = crawled(fleet, f"{PATH}/photo"), member_of(owner), staff_member()
    scope = {"type": "path_prefix", "path": PATH}
    body = {"origin": SITE, "scope": scope, "reason": "For MARKER.", "related_request_uuid": uuid}
    made_from_it = ok(owner.post("/exclusions", body, key="a"), 201)["exclusion_uuid"]
    same_path, broader = owner.exclude(f"{PATH}/photo"), owner.exclude("/people")
    block = {"origin": SITE, "scope": scope | {"path": f"{PATH}/photo"}, "reason": f"It hit {PATH}/photo."}
    ok(staff.post("/blocks", block), 201)
    world.run_job(propagate)
    clock.advance(seconds=1)
    ok(staff.post("/redactions", {"request_uuid": uuid}), 204)

    assert models_holding("marker") == {Policy, FeedEntry}
    assert "MARKER" not in str(list(Policy.objects.values("reason", "requested_path")))
    assert not any(b"MARKER" in (key.reply or b"") for key in IdempotencyKey.objects.all())
    pages = [
        *map(member.get, ("exclusions", f"exclusions/{made_from_it}", "settings/audit-log")),
        *map(lead.get, ("exclusions", f"exclusions/{made_from_it}", "blocks", "audit-log")),
    ]
    for response in (owner.get("/exclusions"), staff.get("/blocks"), *(page.response for page in pages)):
        assert "/REDACTED" in response.text
        assert "MARKER" not in response.text
    assert "still enforced" in pages[1].text
    assert ok(owner.get(broader))["scope"]["path"] == "/people"
    assert ok(owner.get(same_path))["status"] == "active"
    assert Policy.objects.get(uuid=made_from_it).scope.path == PATH
    assert f'"path":"{PATH}"' in "".join(FeedEntry.objects.values_list("change", flat=True))


def test_an_exclusion_s_hidden_path_is_erased_once_it_has_ended(paused, owner, fleet, staff):
    uuid = crawled(fleet, PATH)
    exclusion = owner.exclude(PATH, related_request_uuid=uuid)
    ok(staff.post("/redactions", {"request_uuid": uuid}), 204)
    retention.delete_expired_data()
    assert Policy.objects.get().path == PATH
    ok(owner.delete(exclusion), 202)
    eventually(lambda: world.run_job(propagate) or owner.status(exclusion) == "revoked")
    retention.delete_expired_data()
    assert Policy not in models_holding("marker")


def test_a_case_s_copy_says_what_to_remove_after_the_record_has_expired(clock, owner, fleet, staff):
    uuid = crawled(fleet, PATH)
    owner.report(uuid, evidence=[{"url": SITE + PATH}])
    QueuedBatch.objects.all().delete()
    with world.permit_changes():
        Record.objects.all().delete()
    ok(staff.post("/redactions", {"request_uuid": uuid}), 204)
    assert not models_holding("marker")


@pytest.mark.parametrize(
    ("path", "text", "mentioned"),
    [
        ("/a", "GET /a HTTP/1.1", True),
        ("/a", "http://EXAMPLE.org:80/a/?x=1", True),
        ("/a", "/a/b", True),
        ("/a", "It asked for /a.", True),
        ("/Jos%C3%A9", "/José", True),
        ("/a", "/about", False),
        ("/a", "/a.html", False),
        ("/a", "/x/a", False),
        ("", "/?q=1", True),
        ("", "https://example.org/other", False),
        ("", "text/html", False),
    ],
)
def test_a_path_is_found_in_whole_segments(path, text, mentioned):
    details = RequestDetails(sites.origin_key(SITE), world.ago(), path, "")
    assert details.path_is_in(text) == mentioned
