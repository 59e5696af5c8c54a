"""What is wrong with a whole log is noticed, and corrected without another upload."""

from datetime import timedelta

import pytest

from apps.cases.models import Case, CitedRecord
from apps.logchecks import limits
from apps.logchecks.models import Batch
from apps.records import misses
from apps.records.models import Misses, Unlock
from tests.portal import world
from tests.portal.chromium import inspect
from tests.portal.logchecks.logs import (
    DIFFERENT,
    OURS,
    UNCHECKED,
    UNKNOWN,
    WEAK,
    crawled,
    line,
    paste,
    results,
)
from tests.portal.visitors import member_of, staff_member
from tests.portal.world import ago
from tests.support.clients import enroll
from tests.support.waiting import eventually

CDN, PATHS = "198.51.100.20", ("/a?key=s3cret", "/b", "/c")
NINE_HOURS = timedelta(hours=9)


@pytest.fixture
def me(owner, fleet):
    return member_of(owner)


@pytest.fixture
def make_log(fleet):
    def make(at, *, ids, off=timedelta(), **fields):
        uuids = [crawled(fleet, path, at) for path in PATHS]
        return [
            line(path, at + off, uuid if ids else None, host="example.org", **fields)
            for path, uuid in zip(PATHS, uuids, strict=True)
        ]

    return make


def conclusion(page):
    return page.all("#conclusion")[0]


@pytest.mark.parametrize("ids", [True, False])
def test_a_cdns_addresses(me, make_log, ids):
    page = paste(me, *make_log(ago(hours=1), ids=ids, address=CDN), line("/fake", host="example.org"))
    assert conclusion(page).endswith("suggests a CDN.")
    assert "Report an impostor" not in page.text
    assert "s3cret" not in page.text + world.dump_database()
    cured = page.press("I use a CDN")
    assert results(cured) == [OURS if ids else WEAK] * 3 + [UNKNOWN]
    limit = "" if ids else "the page and time of "
    assert conclusion(cured) == f"Of 4 requests, 3 matched {limit}what SearchBot sent and 1 did not."
    assert bool(cured.all("#any-address")) is not ids
    assert "addresses were not compared" in cured.text
    assert results(page.press("I use a CDN")) == results(cured)
    assert results(cured.press("Undo")) == results(page)


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize(
    ("off", "said", "button"),
    [
        (NINE_HOURS, "9 hours ahead of", "9 hours earlier"),
        (-timedelta(hours=5, minutes=45), "5 hours 45 minutes behind", "5 hours 45 minutes later"),
    ],
)
def test_a_wrong_time_zone(me, make_log, ids, off, said, button):
    page = paste(me, *make_log(ago(hours=2), ids=ids, off=off))
    assert conclusion(page).endswith("suggests a wrong time zone.")
    assert f"Its times are {said}" in page.text
    assert (
        conclusion(page.press(f"Move my times {button}")) == "These 3 requests matched what SearchBot sent."
    )


def test_both_at_once_in_a_log_that_the_worker_checks(me, make_log, monkeypatch):
    page = paste(me, *make_log(ago(hours=2), ids=True, off=NINE_HOURS, address=CDN))
    monkeypatch.setattr(limits, "MAX_LINES_CHECKED_INLINE", 0)
    page.press("Move my times 9 hours earlier and ignore addresses")
    assert eventually(lambda: results(me.get(page.path))) == [OURS] * 3


def test_copied_ids_are_not_taken_for_a_cdn_or_a_zone(me, fleet):
    at = ago(hours=12)
    real = crawled(fleet, "/a", at)
    copies = [line("/a", at + timedelta(minutes=m), real, address=CDN) for m in (0, 7, 23, 540)]
    page = paste(me, line("/a", at, real), *copies)
    assert conclusion(page) == "Of 5 requests, 1 matched what SearchBot sent and 4 did not."


def test_one_line_is_not_a_pattern(me, make_log):
    page = paste(me, make_log(ago(hours=12), ids=True, off=NINE_HOURS, address=CDN)[0])
    assert conclusion(page) == "This request did not match a request by SearchBot."


def test_pages_that_are_fetched_every_hour_suggest_no_zone(me, make_log):
    at = ago(hours=12)
    make_log(at - timedelta(hours=1), ids=False)
    assert not paste(me, *make_log(at, ids=False, off=NINE_HOURS)).all("#suggestion")


def test_a_correction_still_compares_the_query(me, make_log):
    first, *rest = make_log(ago(hours=1), ids=True, address=CDN)
    page = paste(me, first.replace("s3cret", "forged"), *rest).press("I use a CDN")
    assert results(page) == [DIFFERENT, OURS, OURS]


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize(
    ("fault", "button"),
    [
        ({"address": CDN}, "I use a CDN: ignore addresses"),
        ({"off": NINE_HOURS}, "Move my times 9 hours earlier"),
        ({"off": NINE_HOURS, "address": CDN}, "Move my times 9 hours earlier and ignore addresses"),
    ],
)
def test_before_the_proof_the_cause_is_found_by_yes_or_no(me, owner, make_log, ids, fault, button):
    world.backdate_claim(owner, days=1)
    page = paste(me, *make_log(ago(days=3), ids=ids, **fault))
    assert page.all("#suggestion button") == [button]
    if "off" in fault:
        assert not Unlock.objects.exists()
    assert results(page.press(button)) == [OURS if ids else WEAK] * 3


def test_looking_for_the_cause_spends_the_budget_once_and_leaves_half(paused, me, owner, monkeypatch):
    def count_misses():
        return len(Misses.objects.get().fingerprints) // 8

    world.backdate_claim(owner, days=1)
    monkeypatch.setattr(misses, "MAX_MISSES_A_DAY", 200)
    page = paste(me, *(line(path, ago(days=3), host="example.org") for path in ("/a", "/b")))
    assert not me.get(page.path).all("#suggestion")
    assert count_misses() == 2 * 44
    paste(me, *(line(path, ago(days=3), host="example.org") for path in ("/c", "/d")))
    assert count_misses() == 2 * 44 + 2


def test_a_corrected_log_from_before_the_proof_gives_staff_its_records(me, owner, make_log):
    world.backdate_claim(owner, days=1)
    page = paste(me, *make_log(ago(days=3), ids=False, off=NINE_HOURS, address=CDN))
    page.press("Move my times").press("Send report", type="other")
    assert CitedRecord.objects.count() == 3
    assert Case.objects.get().evidence[0]["times_were_moved"] == "9 hours earlier"


def test_a_report_of_lines_without_a_host_names_the_only_possible_site(me, owner, fleet):
    world.backdate_claim(owner, days=1)
    crawled(fleet, "/a", at := ago(days=3))
    paste(me, line("/a", at)).press("Send report", type="other")
    assert [row.origin for row in Case.objects.get().sites.all()] == ["https://example.org"]


def test_only_staff_learn_which_of_two_sites_a_reported_line_was_for(me, owner, fleet, dns):
    enroll(owner, dns, "https://shop.example")
    crawled(fleet, "/a", at := ago(days=3), origin="https://shop.example")
    reported = paste(me, line("/a", at)).press("Send report", type="other")
    assert "shop.example" not in reported.text
    assert "shop.example" in staff_member().get(f"cases/{Case.objects.get().uuid}").all("aside dd a")


def test_mail_about_lines_without_a_host_names_the_site_only_if_there_is_one(me, owner, fleet, dns, mailbox):
    world.backdate_claim(owner, days=1)
    crawled(fleet, "/a", at := ago(days=3))
    paste(me, line("/a", at)).press("Send report", type="other")
    mailbox.wait_for(owner.email, "Your report about example.org was received")
    enroll(owner, dns, "https://shop.example")
    paste(me, line("/a", at)).press("Send report", type="excessive_rate")
    mailbox.wait_for(owner.email, "Your report was received")


def test_times_without_a_zone_need_no_second_upload(me, owner, make_log):
    world.backdate_claim(owner, days=1)
    log = make_log(ago(days=3), ids=False, off=NINE_HOURS)
    page = paste(me, *(each.replace(" +0000", "") for each in log))
    assert results(page) == [UNCHECKED] * 3
    assert "Enter a time zone like" in page.press("Use this zone", zone="Mars").text
    assert results(page.press("Use this zone", zone="asia/tokyo")) == [WEAK] * 3
    wrong = page.press("My log is in UTC")
    assert results(wrong.press("Move my times 9 hours earlier")) == [WEAK] * 3
    assert results(me.get(page.path).press("Undo")) == [UNCHECKED] * 3


def test_corrections_spend_the_budget_of_misses(paused, me, owner, make_log, monkeypatch):
    # Paused, because a worker in another process would not see this limit.
    monkeypatch.setattr(misses, "MAX_MISSES_A_DAY", 6)
    world.backdate_claim(owner, days=1)
    page = paste(me, *make_log(ago(days=3), ids=False, off=NINE_HOURS))
    page = page.press("Move my times", time_shift="-480")
    assert results(page) == [UNKNOWN] * 3
    assert results(page.press("Move my times", time_shift="-540")) == [UNCHECKED] * 3


def test_a_log_can_be_said_to_be_for_one_site(me):
    page = paste(me, line("/fake"))
    assert conclusion(page) == "This request could not be checked."
    assert results(page.press("My log is only for example.org")) == [UNKNOWN]


def test_query_values_are_kept_only_while_a_correction_is_offered(me, make_log):
    done = paste(me, *make_log(ago(hours=1), ids=True))
    assert not Batch.objects.exists()
    assert me.post(done.path, form="RecheckForm", time_shift=60).status == 409
    page = paste(me, line("/fake"))
    assert Batch.objects.exists()
    page.press("Delete it now")
    assert not Batch.objects.exists()


def test_who_may_correct_and_with_what(me, owner):
    path = paste(me, line("/fake")).path
    assert member_of(owner, "read_only").post(path, form="RecheckForm", time_shift=60).status == 403
    for bad in ({"time_shift": 7}, {"time_shift": 10**9}, {"zone": "Mars"}):
        assert me.post(path, form="RecheckForm", **bad).status == 400


@pytest.mark.full
def test_the_corrections_in_a_browser(chromium, me, make_log):
    tab = chromium.tab(me)
    tab.goto(paste(me, *make_log(ago(hours=12), ids=True, off=NINE_HOURS, address=CDN)).path)
    inspect(tab, "log check suggestion")
    tab.get_by_role("button", name="Move my times").click()
    tab.wait_for_selector("text=These 3 requests matched what SearchBot sent.")
    inspect(tab, "log check corrected")
    tab.goto(paste(me, line("/fake")).path)
    inspect(tab, "log check without a match")
