"""Raising the retention brings no records back, so nothing may speak as if it had."""

from datetime import datetime, timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.conf import settings

from apps.exclusions.tasks import find_breaches
from apps.records.retention import delete_expired_records
from apps.records.store import midnight
from tests.portal import world
from tests.portal.logchecks.logs import crawled, line, paste, results
from tests.portal.visitors import Visitor, member_of, staff_member
from tests.portal.world import ago
from tests.support.clients import ok

NOTICE = "were removed when we kept them for less time"


@pytest.fixture
def requests(owner, fleet, paused, monkeypatch):
    """Ids and times by age in days. Retention was 5 days for a while, and is now 90."""
    monkeypatch.setattr(settings, "UCAP_RETENTION_DAYS", 90)
    made = {days: (crawled(fleet, f"/{days}", at := ago(days=days)), at) for days in (50, 10, 2)}
    world.run_job(find_breaches)
    monkeypatch.setattr(settings, "UCAP_RETENTION_DAYS", 5)
    delete_expired_records()
    monkeypatch.setattr(settings, "UCAP_RETENTION_DAYS", 90)
    delete_expired_records()
    return made


def kept_since():
    text = ok(world.http_client().get("/.well-known/ucap"))["records"]["kept_since"]
    return text and datetime.fromisoformat(text)


def test_removed_days_are_not_charted_as_zero(owner, requests):
    member, gone = member_of(owner), requests[10][1]
    for page in (
        member.get("traffic?days=30"),
        staff_member().get(f"records?origin=example.org&since={gone:%F}"),
    ):
        assert f"{gone.day} {gone:%b} No longer kept" in page.all("figure tbody tr")
        assert NOTICE in page.text
    assert NOTICE not in member.get("traffic?days=1").text

    world.backdate_claim(owner, days=3)
    assert "No longer kept, or before you added the site" in member.get("traffic?days=30").text


def test_pages_that_state_the_retention_say_what_is_gone(owner, requests):
    member = member_of(owner)
    for path in (
        "traffic/requests",
        f"sites/{owner.claim_uuid}/history",
        f"traffic/requests/{requests[10][0]}",
        f"traffic/requests/{requests[50][0]}",
    ):
        assert NOTICE in member.get(path).text, path
    assert NOTICE not in member.get(f"traffic/requests?since={ago(days=2):%F}").text
    assert NOTICE in Visitor().get("bot").text
    assert kept_since() == midnight(ago(days=5).date())


def test_a_removed_request_is_not_disowned(owner, requests):
    (forgotten, long_ago), (expired, at) = requests[50], requests[10]
    page = paste(
        member_of(owner),
        line("/50", long_ago, forgotten),
        line("/10", at),
        line("/10", at, expired),
        line("/not-ours", ago(days=2), host="example.org"),
    )
    assert results(page) == ["Not checked", "Not checked", "Expired", "No match"]
    assert "only 90 days" not in page.text
    verdicts = owner.check(
        *({"request_uuid": forgotten, "timestamp": when.isoformat()} for when in (long_ago, at))
    )
    assert [each["records_may_be_missing"] for each in verdicts] == [True, False]


def test_nothing_is_said_while_the_retention_is_the_whole_truth(owner, requests, monkeypatch):
    monkeypatch.setattr(settings, "UCAP_RETENTION_DAYS", 5)
    assert kept_since() is None
    assert NOTICE not in member_of(owner).get("traffic/requests").text


def test_an_upgrade_learns_what_was_removed_from_the_audit_log(owner, requests):
    removals = apps.get_model("records", "Removal").objects
    removals.all().delete()
    import_module("apps.records.migrations.0002_removal").note_earlier_removals(apps, None)
    after = {days: at.date() + timedelta(days=1) for days, (_, at) in requests.items()}
    assert dict(removals.values_list("kind", "before")) == {"records": after[10], "tombstones": after[50]}
