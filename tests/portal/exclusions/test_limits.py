"""A site can slow the crawler down, with an exclusion's statuses and guarantee."""

import random
import re
from datetime import timedelta
from unittest import mock
from uuid import uuid4

import pytest

from apps.exclusions import rates, tasks
from apps.exclusions.models import Breach, Policy
from apps.records.models import Record
from tests.portal import world
from tests.portal.visitors import member_of
from tests.support.clients import Instance, enroll_domain, ok, record_line

ALL = {"enforces": ["limit", "pattern", "job", "something new"]}


@pytest.fixture
def domain(stranger, dns, mailbox):
    return enroll_domain(stranger, dns, mailbox, "https://example.com")


def limit(site, rate, path=None, **fields):
    return site.exclude(path, action="limit", requests_per_minute=rate, **fields)


def acknowledge(instance):
    changes = instance.sync(**ALL)["changes"]
    instance.sync(**ALL)
    world.run_job(tasks.propagate)
    return [(change["op"], change.get("requests_per_minute")) for change in changes]


def activate_all():
    world.update_policies(status="active", active_since=world.ago(minutes=30))


def crawl_at(fleet, url, seconds, start):
    lines = [record_line(url, start + timedelta(seconds=second)) for second in seconds]
    assert ok(fleet.ship(*lines))["accepted"] == len(lines)
    world.run_job(tasks.find_breaches)


def test_each_instance_is_sent_what_it_can_enforce(owner, fleet):
    exclusion = limit(owner, 6, scope={"type": "pattern", "pattern": "/docs/*.pdf$"})
    prefix = {"type": "path_prefix", "origin": owner.origin, "path": "/docs"}
    pattern = prefix | {"type": "pattern", "pattern": "/docs/*.pdf$"}
    expected = {
        (): {"scope": prefix},
        ("limit",): {"scope": prefix},
        ("pattern",): {"scope": pattern},
        ("pattern", "limit"): {"scope": pattern, "action": "limit", "requests_per_minute": 6},
    }
    instances = {enforces: Instance(fleet) for enforces in expected}
    for op in ("add", "remove"):
        for enforces, instance in instances.items():
            change = {"op": op, "policy": Policy.objects.get().pk, **expected[enforces]}
            assert instance.sync(enforces=enforces)["changes"] == [change]
        ok(owner.delete(exclusion), 202)


def test_the_action_and_the_rate_go_together(owner):
    body = {"origin": owner.origin, "scope": {"type": "origin"}}
    for fields in [{"requests_per_minute": 6}] + [
        {"action": "limit", "requests_per_minute": rate} for rate in (None, 0, 0.5, 6001, "fast")
    ]:
        [error] = ok(owner.post("/exclusions", body | fields), 400)["errors"]
        assert error["pointer"].endswith("/requests_per_minute")
    shown = ok(owner.get(limit(owner, 6)))
    assert (shown["action"], shown["requests_per_minute"]) == ("limit", 6)
    ok(owner.post("/exclusions", body | {"action": "limit", "requests_per_minute": 6}), 409)
    assert ok(owner.get(owner.exclude()))["requests_per_minute"] is None


def test_a_change_leaves_the_old_limit_in_force_until_the_new_one_is_active(owner, fleet, paused):
    instance = fleet.instance()
    old = limit(owner, 60, duration="P1D")
    assert acknowledge(instance) == [("add", 60)]
    for change in ({"action": "limit", "requests_per_minute": 6}, {"action": "deny"}):
        before = ok(owner.get(old))
        new = ok(owner.post(f"{old}/replace", change))
        world.run_job(tasks.propagate)
        assert (owner.status(old), new["status"]) == ("active", "pending")
        assert new["expires_at"] == before["expires_at"]
        assert acknowledge(instance) == [("add", new["requests_per_minute"])]
        assert acknowledge(instance) == [("remove", before["requests_per_minute"])]
        ended = {"status": "revoked", "end_reason": "replaced", "replaced_by": new["exclusion_uuid"]}
        assert ok(owner.get(old)).items() >= ended.items()
        old = f"/exclusions/{new['exclusion_uuid']}"
    assert owner.status(old) == "active"


@pytest.mark.parametrize(("then", "left"), [("revoke", 60), (60, 60), (12, 12)])
def test_second_thoughts_during_a_change_leave_one_limit(owner, fleet, paused, then, left):
    instance, old = fleet.instance(), limit(owner, 60)
    acknowledge(instance)
    new = ok(owner.post(f"{old}/replace", {"action": "limit", "requests_per_minute": 6}))
    if then == "revoke":
        ok(owner.delete(f"/exclusions/{new['exclusion_uuid']}"), 202)
    else:
        ok(owner.post(f"{old}/replace", {"action": "limit", "requests_per_minute": then}))
    acknowledge(instance)
    live = [each for each in owner.list_all("/exclusions") if not each["end_reason"]]
    assert [(each["requests_per_minute"], each["replaced_by"]) for each in live] == [(left, None)]


def test_without_its_proof_a_site_can_tighten_a_limit_but_not_loosen_it(owner, paused):
    old = limit(owner, 60)
    world.claim_of(owner).update(absent_since=world.ago())
    ok(owner.post(f"{old}/replace", {"action": "limit", "requests_per_minute": 61}), 403)
    ok(owner.post(f"{old}/replace", {"action": "deny"}))
    ok(owner.post(f"{old}/replace", {"action": "limit", "requests_per_minute": 60}), 403)


def test_jitter_is_no_breach_but_a_second_stream_is(owner, fleet, staff, mailbox):
    exclusion, jitter, start = limit(owner, 30, "/a"), random.Random(1), world.ago(minutes=10)
    activate_all()
    crawl_at(fleet, f"{owner.origin}/a", [2 * n + jitter.uniform(-2, 2) for n in range(100)], start)
    crawl_at(fleet, f"{owner.origin}/elsewhere", range(100), start)
    assert not Breach.objects.exists()

    # Each of these batches is within the limit by itself.
    crawl_at(fleet, f"{owner.origin}/a/b", range(60, 120, 3), start)
    assert 10 <= len(ok(owner.get(exclusion))["breaches"]) <= 20
    mail = mailbox.wait_for(owner.email, "We broke your limit on example.org")
    page = member_of(owner).get(exclusion[1:])
    assert "beyond 30 requests a minute" in page.text
    assert not re.search("stopped|exclusion of", f"{page.text} {mail}", re.IGNORECASE)


def test_the_page_draws_the_real_rate_beside_the_limit(owner, fleet):
    exclusion = limit(owner, 6, "/a")
    activate_all()
    minute = world.ago(minutes=5).replace(second=0, microsecond=0)
    crawl_at(fleet, f"{owner.origin}/a", [1, 15, 30, 70], minute)
    crawl_at(fleet, f"{owner.origin}/b", [2], minute)
    page = member_of(owner).get(exclusion[1:])
    counts = [cell.text for cell in page.tree.cssselect(".chart td")]
    assert (len(counts), [count for count in counts if count != "0"]) == (60, ["3", "1"])
    assert page.tree.cssselect("path.threshold")[0].get("d") == "M0 25.0h60"


@pytest.mark.parametrize(
    ("scope", "counts", "records_loaded"),
    [
        ({"type": "path_prefix", "path": "/a"}, ["2", "3"], 0),
        ({"type": "pattern", "pattern": "/a/*.pdf"}, ["3"], 6),
    ],
)
def test_the_chart_reads_only_the_newest_requests(owner, fleet, monkeypatch, scope, counts, records_loaded):
    monkeypatch.setattr(rates, "MAX_RECORDS_CHARTED", 6)
    world.backdate_claim(owner, days=1)
    exclusion, member = limit(owner, 60, scope=scope), member_of(owner)
    activate_all()
    minute = world.ago(minutes=5).replace(second=0, microsecond=0)
    crawl_at(fleet, f"{owner.origin}/a/page", [1, 2, 61, 62], minute)
    crawl_at(fleet, f"{owner.origin}/a/file.pdf", [121, 122, 123], minute)
    crawl_at(fleet, f"{owner.origin}/b/file.pdf", [124], minute)
    with mock.patch.object(Record, "from_db", wraps=Record.from_db) as load:
        cells = member.get(exclusion[1:]).all(".chart td")
    assert [cell for cell in cells if cell.isdecimal() and cell != "0"] == counts
    # The minute of the oldest request that was read, and those before it, are not known.
    assert sum(map(str.isdecimal, cells)) <= 6
    assert load.call_count == records_loaded


def test_both_names_share_the_turns_of_the_same_limit(domain, fleet):
    def ask(origin, rate):
        policy = Policy.objects.get(uuid=limit(domain, rate, origin=origin).rpartition("/")[2])
        request = {"limits": [{"policy": policy.pk, "requests_per_minute": rate}]}
        reply = ok(fleet.post("/turns", {"instance": str(uuid4()), "requests": [request]}))
        return reply["grants"][0]["wait"]

    first = ask("https://example.com", 1)
    assert ask("https://www.example.com", 1) > first + 30
    assert ask("https://shop.example.com", 1) <= first
    assert ask("https://www.example.com", 2) <= first


def test_both_names_count_in_the_chart_and_in_a_breach(domain, fleet):
    world.backdate_claim(domain, days=1)
    bare, www = (limit(domain, 4, origin=f"https://{host}") for host in ("example.com", "www.example.com"))
    activate_all()
    Policy.objects.filter(uuid=www.rpartition("/")[2]).update(active_since=world.ago(minutes=10))
    for minutes_ago, breaches in ((20, 0), (5, 2)):  # At first, www had no limit.
        minute = world.ago(minutes=minutes_ago).replace(second=0, microsecond=0)
        crawl_at(fleet, "https://www.example.com/", [1, 2, 3], minute)
        crawl_at(fleet, "https://example.com/", [4, 5, 6], minute)
        assert [len(ok(domain.get(each))["breaches"]) for each in (bare, www)] == [breaches, 0]
    page = member_of(domain).get(bare[1:])
    assert "The two names share the 4 requests a minute" in page.text
    assert [cell.text for cell in page.tree.cssselect(".chart td") if cell.text != "0"] == ["6", "6"]


def test_an_owner_slows_both_names_changes_the_rate_and_is_never_told_stopped(domain, paused):
    member, texts = member_of(domain), []
    form = member.get("exclusions/new?url=example.com/a").follow("Slow down")
    assert "whole number" in form.press("Add the limit").errors[0]
    page = form.press("Add the limit", requests_per_minute=" 1,200 ")
    for change in ("rate", "revoke", None):
        texts.append(page.text)
        world.run_job(tasks.propagate)
        world.run_job(tasks.propagate)
        page = member.get(page.path)
        texts.append(page.text)
        if change == "rate":
            assert "At most 1,200 requests a minute" in page.text
            page = page.follow("Change or stop").press("Make the change", requests_per_minute="6")
        elif change:
            assert [each.requests_per_minute for each in Policy.objects.all() if each.is_live] == [6, 6]
            assert "limited to" in member.get("exclusions?url=example.com/a/b").text
            page = page.follow("Revoke").press("Revoke the limit")
    assert not any(each.is_live for each in Policy.objects.all())
    texts.append(member.get("settings/audit-log").text)
    assert "Made a limit" in texts[-1]
    assert not re.search("stopped|stopping|this exclusion|an exclusion of", " ".join(texts), re.IGNORECASE)


def test_one_mail_serves_both_names(domain, mailbox):
    page = member_of(domain).get("exclusions/new?url=example.com/a").press("Add the exclusion")
    mail = mailbox.wait_for(domain.email, "example.com, with and without www, is active")
    assert "https://www.example.com/a" in str(mail)
    page.follow("Revoke").press("Revoke the exclusion")
    mailbox.wait_for(domain.email, "example.com, with and without www, is revoked")
    assert (
        sum("Your exclusion" in each["Subject"] for each in mailbox.messages if each["To"] == domain.email)
        == 2
    )


def test_going_back_after_a_change_leads_to_what_took_over(owner, fleet, paused):
    instance, old, member = fleet.instance(), limit(owner, 60)[1:], member_of(owner)
    acknowledge(instance)
    other_tab = member.get(f"{old}/revoke")
    member.get(f"{old}/replace").press("Make the change", requests_per_minute="6")
    acknowledge(instance)
    assert "Nothing was revoked" in other_tab.press("Revoke the limit").text
    for form in ("replace", "extend", "revoke"):
        assert "A limit of 6 requests a minute has already taken" in member.get(f"{old}/{form}").text


@pytest.mark.parametrize(("then", "left"), [("stop", [0, 0, 6, 6]), ("extend", [6, 6])])
def test_stopping_again_keeps_an_exclusion_that_a_limit_was_to_replace(domain, fleet, paused, then, left):
    instance, member = fleet.instance(), member_of(domain)

    def stop():
        return member.get("exclusions/new?url=example.com/a").press("Add the exclusion", duration="P1D")

    page = stop()
    acknowledge(instance)
    page.follow("Slow down instead").press("Make the change", requests_per_minute="6")
    if then == "stop":
        stop()
    else:
        page.follow("Extend").press("Extend the exclusion", duration="P7D")
    acknowledge(instance)
    assert sorted(each.requests_per_minute for each in Policy.objects.all() if each.is_live) == left


def test_the_api_says_how_to_keep_an_exclusion_that_is_being_replaced(owner, fleet, paused):
    instance, old = fleet.instance(), owner.exclude()
    acknowledge(instance)
    new = ok(owner.post(f"{old}/replace", {"action": "limit", "requests_per_minute": 6}))["exclusion_uuid"]
    again = owner.post("/exclusions", {"origin": owner.origin, "scope": {"type": "origin"}})
    assert f"to keep it, revoke limit {new}" in ok(again, 409)["detail"]
    ok(owner.delete(f"/exclusions/{new}"), 202)
    acknowledge(instance)
    assert owner.status(old) == "active"
