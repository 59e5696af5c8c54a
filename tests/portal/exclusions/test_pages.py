from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.cases.models import Case
from apps.core.mail import outbox
from apps.crawlers.models import Instance
from apps.exclusions import access, tasks
from apps.exclusions.models import Policy
from tests.portal import world
from tests.portal.visitors import MARKUP, member_of, staff_member
from tests.support.clients import enroll, enroll_domain, ok


@pytest.fixture
def paused(owner):
    with world.jobs_paused():
        yield


def settle():
    world.run_job(tasks.propagate)
    world.run_job(outbox.deliver)


@pytest.mark.requirement("EXC-3", "EXC-4")
def test_from_a_logged_url_to_an_active_exclusion_and_back(owner, fleet, paused, mailbox):
    world.add_fleet("agent", covered=False).instance()
    quick, slow, request, visitor = fleet.instance(), fleet.instance(), uuid4(), member_of(owner, "member")
    form = visitor.get(f"exclusions/new?url=http://Example.org//private/a%2A%3Fkey=1&request={request}")
    page = form.press("Add the exclusion", reason=MARKUP, duration="P7D")
    (made,) = owner.list_all("/exclusions")
    assert made["scope"] == {"type": "path_prefix", "path": "/private/a%2A"}
    assert (made["duration"], made["related_request_uuid"]) == ("P7D", str(request))
    assert MARKUP in page.text
    assert "AgentBot, which no exclusion covers" in page.text

    quick.acknowledge()
    settle()
    ends = Instance.objects.get(uuid=slow.uuid).lease_expires_at + timedelta(minutes=1)
    page = visitor.get(page.path)
    assert (
        f"1 of 2 running copies have stopped; certain by {ends.day} {ends:%b %Y, %H:%M} UTC"
        in page.all("[data-live]")[0]
    )
    slow.acknowledge()
    settle()
    page = visitor.get(page.path)
    assert "SearchBot may not request https://example.org/private/a" in page.text
    assert not page.all("[data-live]")
    assert page.path in mailbox.wait_for(owner.email, "is active").get_content()

    page = page.follow("Revoke").press("Revoke the exclusion")
    assert "0 of 2 running copies have been told" in page.text
    assert "Nothing is excluded" not in visitor.get("exclusions").text
    quick.acknowledge(), slow.acknowledge()
    settle()
    assert "Nothing is excluded" in visitor.get("exclusions").text
    assert "/private/a" in visitor.get("exclusions").follow("Ended").text


def test_the_preview_uses_the_crawlers_matcher_and_saves_nothing(owner):
    form = member_of(owner).get("exclusions/new")
    for trial, answer in {
        "/private": "Yes.",
        "HTTP://EXAMPLE.org./x/../%70rivate;v=1//a?b": "Yes.",
        "example.org/private/?next=https://a.example": "Yes.",
        "/privateer": "No.",
        "www.example.org/private": "No.",
        f"/{MARKUP}": "No.",
    }.items():
        page = form.press("Try it", scope="path_prefix", path=" /private/ ", trial=trial)
        assert page.all("#preview strong") == [answer], trial
    assert "Enter an address or a path" in page.press("Try it", trial="ftp://x").errors[0]
    assert not Policy.objects.exists()
    page.press("Add the exclusion")
    assert Policy.objects.get().path == "/private"


def test_bad_input_is_explained_and_kept(owner, outsider):
    form = member_of(owner).get("exclusions/new?url=ftp://x&request=nonsense")
    for values, cause in [
        ({"scope": ""}, "Choose what to stop"),
        ({"scope": "origin", "site": ""}, "Enter the site's address"),
        ({"scope": "origin", "site": "ada@example.org"}, "only the scheme"),
        ({"scope": "origin", "site": "other.example"}, "not one of your sites"),
        ({"scope": "domain"}, "First add the whole domain"),
        ({"scope": "domain", "site": "www.example.org"}, "First add the whole domain example.org"),
        ({"scope": "pause"}, "valid choice"),
        ({"scope": "path_prefix"}, "Enter a path"),
        ({"scope": "path_prefix", "path": "a/*"}, "starts with / or *"),
        ({"scope": "path_prefix", "path": "/\0"}, "Null"),
        ({"scope": "origin", "crawler_class": MARKUP}, "valid choice"),
    ]:
        page = form.press("Add the exclusion", reason="my words", **values)
        assert (page.status, len(page.errors), page.all("textarea")) == (400, 1, ["my words"])
        assert cause in page.errors[0]
    assert not Policy.objects.exists()


def test_a_duplicate_leads_to_the_exclusion_that_exists(owner):
    exclusion = owner.exclude()
    page = member_of(owner).get("exclusions/new").press("Add the exclusion", scope="origin")
    assert page.path.endswith(exclusion)
    assert "already excluded" in page.text


def test_who_may_look_and_who_may_act(owner, outsider):
    exclusion = owner.exclude("/private")[1:]
    reader, foreigner = member_of(owner, "read_only"), member_of(outsider)
    assert "Revoke" not in reader.get(exclusion).text
    assert reader.post(f"{exclusion}/revoke").status == 403
    assert reader.post("exclusions/new", site="example.org", scope="origin").status == 403
    assert foreigner.get(exclusion).status == foreigner.post(f"{exclusion}/revoke").status == 404
    assert "/private" not in foreigner.get("exclusions").text

    def check(visitor, url):
        return visitor.get("exclusions").press("Check", url=url)

    assert "Yes." in check(reader, "example.org/private/x").text
    assert "No." in check(reader, "example.org/privateer").text
    assert "not one of your sites" in check(foreigner, "example.org/private").errors[0]
    assert Policy.objects.get().is_live


@pytest.mark.requirement("EXC-8", "ENR-10", "API-12")
def test_a_domain_needs_a_second_factor_and_is_shown_to_those_beneath(stranger, dns, mailbox, fleet):
    shop = world.backdate_claim(enroll(stranger, dns, "https://shop.example.com"), days=1)
    domain = world.backdate_claim(enroll_domain(stranger, dns, mailbox, "https://example.com"), days=1)
    wish = {"scope": "domain", "reason": "our lawyers asked"}
    hasty = member_of(domain, second_factor=False)
    assert "account/mailbox" in hasty.get("exclusions/new").press("Add the exclusion", **wish).path
    assert not Policy.objects.exists()
    exclusion = "exclusions/" + member_of(domain).get("exclusions/new").press("Add the", **wish).path[-36:]
    domain.wait_for_status(f"/{exclusion}", "active")
    assert "account/mailbox" in hasty.get(f"{exclusion}/revoke").press("Revoke the").path

    world.update_policies(active_since=world.ago(hours=1))
    fleet.crawl("https://shop.example.com/theirs", world.ago(minutes=2))
    fleet.crawl("https://example.com/not-theirs", world.ago(minutes=1))
    tasks.find_breaches()
    beneath = member_of(shop)
    assert "applies to your sites" in beneath.get("exclusions").text
    page = beneath.get(exclusion)
    assert page.text.count("/theirs") == 2
    assert not any(secret in page.text for secret in ("lawyers", "not-theirs", "Revoke"))
    assert "Only the owner" in beneath.post(f"{exclusion}/revoke").errors[0]
    assert "/theirs" not in member_of(domain).get(exclusion).text
    assert domain.status(f"/{exclusion}") == "active"


@pytest.mark.requirement("API-12")
def test_a_buyer_sees_neither_the_sellers_words_nor_its_traffic(owner, fleet, stranger, dns):
    exclusion = owner.exclude(reason="our lawyers asked", related_request_uuid=(related := str(uuid4())))
    owner.wait_for_status(exclusion, "active")
    world.update_policies(active_since=world.ago(hours=1))
    fleet.crawl("https://example.org/sold", world.ago(minutes=1))
    tasks.find_breaches()
    world.claim_of(owner).update(ended_at=world.ago())
    buyer = member_of(enroll(stranger, dns, owner.origin))
    page = buyer.get(exclusion[1:])
    assert "an earlier owner" in page.text
    assert not any(secret in page.response.text for secret in ("lawyers", related, "/sold", "We broke"))
    assert "Breached" not in buyer.get("exclusions").text


@pytest.mark.requirement("EXC-9")
def test_the_last_request_and_a_breach_with_its_report(owner, fleet):
    exclusion, visitor = owner.exclude("/private"), member_of(owner)
    owner.wait_for_status(exclusion, "active")
    world.update_policies(active_since=world.ago(hours=1))
    fleet.crawl("https://example.org/private/before", world.ago(hours=2))
    fleet.crawl("https://example.org/privateer")
    assert "None, in the records" in visitor.get(exclusion[1:]).text
    world.add_fleet("agent", covered=False).crawl("https://example.org/private/asked", world.ago(minutes=2))
    assert "AgentBot, which this exclusion does not cover" in visitor.get(exclusion[1:]).text

    breach = fleet.crawl(f"https://example.org/private/{MARKUP}", world.ago(minutes=1))
    tasks.find_breaches()
    assert "Breached" in visitor.get("exclusions").text
    visitor.get(exclusion[1:]).follow("Report the breach").press("Send", report_message="Again.")
    (case,) = Case.objects.all()
    assert (case.type, case.request_uuids) == ("exclusion_violation", [breach])
    auditor = staff_member("auditor")
    assert breach in auditor.get("fleet").follow("example.org/private").text


@pytest.mark.requirement("EXC-2")
def test_staff_find_an_exclusion_see_whom_it_awaits_and_reject_it(owner, fleet, paused, mailbox):
    instance, exclusion, lead = fleet.instance(), owner.exclude("/private", reason=MARKUP), staff_member()
    desk = lead.get("exclusions")
    for query, found in {
        "Example.org": 1,
        "https://example.org/x": 1,
        exclusion[-36:]: 1,
        "a.org": 0,
    }.items():
        assert len(desk.press("Search", q=query).all("tbody tr")) == found
    assert desk.press("Search", q=MARKUP).errors
    assert not desk.press("Search", status="active").all("tbody tr")
    page = desk.follow("/private")
    assert instance.uuid in page.text
    instance.acknowledge()
    settle()

    assert staff_member("triager").post(page.path, reason="No.").status == 403
    assert page.press("Reject", reason=" ").errors == ["Reason: Say why"]
    assert instance.uuid in page.press("Reject", reason=MARKUP).text
    assert "already ended" in lead.post(page.path, reason="Again.").errors[0]
    assert [change["op"] for change in instance.sync()["changes"]] == ["remove"]
    settle()
    shown = ok(owner.get(exclusion))
    assert (shown["status"], shown["rejection_reason"]) == ("rejected", MARKUP)
    assert MARKUP in mailbox.wait_for(owner.email, "is rejected").get_content()
    assert MARKUP in member_of(owner).get(exclusion[1:]).text


def test_the_fleet_desk(owner, fleet, paused):
    fleet.http.headers["User-Agent"] = MARKUP
    lagging, silent, gone = fleet.instance(), fleet.instance(), fleet.instance()
    owner.exclude()
    lagging.sync()
    lagging.sync(unshipped_since=world.ago(seconds=90).isoformat())
    Instance.objects.filter(uuid=silent.uuid).update(last_sync_at=world.ago(minutes=1))
    Instance.objects.filter(uuid=gone.uuid).update(
        last_sync_at=world.ago(hours=2), lease_expires_at=world.ago(hours=1)
    )
    page = staff_member("auditor").get("fleet")
    leased, behind, quiet, lag, unsettled = (int(figure.split()[0]) for figure in page.all(".figures dd"))
    assert (leased, behind, quiet, unsettled) == (2, 1, 1, 1)
    assert 90 <= lag < 100
    assert f"search {MARKUP} 2" in page.text
    assert "records may be missing" in page.text
    assert gone.uuid not in page.text


def test_lists_take_the_same_queries_however_long(owner, fleet, paused):
    member, lead = member_of(owner), staff_member()

    def grow_and_count(start, end):
        for number in range(start, end):
            owner.exclude(f"/{number}")
            world.add_fleet(f"class{number}").instance()
            lead.get(f"blocks/new?url=example.org/{number}").press("Stop crawling", reason="Asked.")
        with CaptureQueriesContext(connection) as queries:
            assert len(member.get("exclusions").all("tbody tr")) == end
            assert {lead.get(desk).status for desk in ("exclusions", "blocks", "fleet", "crawlers")} == {200}
        return len(queries)

    assert grow_and_count(0, 1) == grow_and_count(1, 4) > 0


def test_many_breaches_of_one_exclusion_hide_none_of_another(owner, fleet, paused, monkeypatch):
    monkeypatch.setattr(access.site, "MAX_BREACHES_SHOWN", 1)
    owner.exclude("/quiet"), owner.exclude("/loud")
    world.update_policies(status="active", active_since=world.ago(hours=1))
    fleet.crawl("https://example.org/quiet", world.ago(minutes=2))
    fleet.crawl("https://example.org/loud", world.ago(minutes=1))
    world.run_job(tasks.find_breaches)
    assert ["reach" in row for row in member_of(owner).get("exclusions").all("tbody tr")] == [True, True]
