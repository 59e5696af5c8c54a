import re

import pytest
from django.test import override_settings
from django.utils import timezone

from apps.cases.models import ServiceLevel
from apps.core.mail import outbox
from apps.core.models import Mail
from apps.crawlers.models import CrawlerClass, Instance
from tests.portal import world
from tests.portal.visitors import MARKUP, Visitor, member_of
from ucap_portal.demo.portal import free_port


def test_the_bot_page_leads_with_lines_that_stop_every_crawler_that_reads_them(fleet):
    world.add_fleet("agent", covered=False)
    world.add_fleet("archive")
    CrawlerClass.objects.filter(name="agent").update(obeys_robots_txt=False, purpose=MARKUP)
    page = Visitor().get("/")
    tokens = (
        CrawlerClass.objects.exclude(name="agent").order_by("name").values_list("robots_token", flat=True)
    )
    agents = " ".join(f"User-agent: {token}" for token in dict.fromkeys(tokens))
    assert page.path == "/bot"
    assert page.all("h2")[0] == "Slow or stop it"
    assert page.all(".copyable code") == [f"{agents} Disallow: /", "User-agent: * Crawl-delay: 10 Disallow:"]
    assert page.text.count("This does not stop our agent crawler.") == 2
    assert MARKUP in page.text


def test_the_bot_page_publishes_each_categorys_targets():
    ServiceLevel.objects.create(type="excessive_rate", first_response_hours=4, resolution_hours=30 * 24)
    rows = Visitor().get("/bot").all("table tbody tr")
    assert {"Too many requests 4 hours 30 days", "Impersonation 3 days 14 days"} <= set(rows)
    levels = world.http_client().get("/.well-known/ucap").json()["service_levels"]
    assert (levels["first_response_hours"], levels["resolution_hours"]) == (72, 720)
    assert levels["by_type"]["excessive_rate"]["first_response_hours"] == 4


def test_someone_who_is_signed_in_starts_at_their_sites(owner):
    member = member_of(owner)
    assert member.get("/").path == member.home


@pytest.mark.requirement("API-9")
@pytest.mark.parametrize("late", ["Request records", "Exclusions", "Email"])
def test_the_status_page_names_what_is_late(late, paused, owner, fleet):
    fleet.instance()
    owner.exclude("/a")
    assert "Nothing is running late" in Visitor().get("/status").text
    long_ago = world.ago(hours=1)
    if late == "Request records":
        Instance.objects.update(unshipped_since=long_ago)
    elif late == "Exclusions":
        world.update_policies(updated_at=long_ago)
    else:
        Mail.objects.create(recipient="a@example.org", subject="", body=b"", created_at=long_ago)
    page = Visitor().get("/status")
    assert [
        name for name, state in zip(page.all("dt"), page.all("dd .tag"), strict=True) if state == "Late"
    ] == [late]
    assert "example.org" not in page.text


def test_a_mail_server_that_is_down_makes_mail_late_but_a_refusal_does_not(paused, mailbox):
    def status_after_trying():
        Mail.objects.update(created_at=world.ago(hours=1), due_at=world.ago())
        world.run_job(outbox.deliver)
        return Visitor().get("/status").text

    outbox.send("gone@example.org", "database_restored")
    with override_settings(EMAIL_PORT=free_port()):
        assert "Mail is late" in status_after_trying()
    mailbox.refused.add("gone@example.org")
    assert "No mail is overdue" in status_after_trying()
    assert Mail.objects.exists()


def test_the_status_page_lists_gaps(fleet):
    fleet.instance()
    Instance.objects.update(last_sync_at=world.ago(minutes=9), lease_expires_at=timezone.now())
    assert len(Visitor().get("/status").all("main li")) == 1


def test_the_api_pages_describe_every_call_and_its_fields():
    paths = world.http_client().get("/openapi.json").json()["paths"]
    overview = Visitor().get("/docs")
    topics = [overview.visitor.get(link.get("href")) for link in overview.tree.cssselect(".menu a")[1:]]
    assert sorted(heading for topic in topics for heading in topic.all("h2")) == sorted(
        f"{method.upper()} {path}" for path, operations in paths.items() for method in operations
    )
    rows = overview.follow("Exclusions").all("tbody tr")
    assert "scope.type string, required One of origin , path_prefix , domain , pattern ." in rows
    assert any(row.startswith("results[].exclusion_uuid uuid") for row in rows)
    assert overview.visitor.get("/docs/nothing").status == 404


def test_pages_are_rate_limited_with_a_page():
    with override_settings(UCAP_RATE_LIMIT_FACTOR=0.001):
        first, second = Visitor().get("/status"), Visitor().get("/status")
    assert (first.status, second.status, second.all("h1")) == (200, 429, ["Too many tries"])
    assert "Retry-After" in second.response.headers


@pytest.mark.requirement("REC-2")
def test_the_bot_page_says_when_a_record_may_be_missing():
    causes = world.http_client().get("/.well-known/ucap").json()["records"]["may_be_missing_when"]
    assert all(any(word in cause for cause in causes) for word in ("unreachable", "is lost", "restore"))
    assert set(causes) <= set(Visitor().get("/bot").all("li"))


@pytest.mark.requirement("EXC-12")
def test_an_exclusion_is_said_to_bind_only_this_operator():
    published = " ".join(world.http_client().get("/.well-known/ucap").json()["limits"])
    for text in (published, Visitor().get("/bot").text):
        assert "stops only our crawlers" in text
        assert "replaces neither robots.txt nor your own access controls" in text


@pytest.mark.requirement("API-9")
@pytest.mark.parametrize("document", ["ucap", "http-message-signatures-directory"])
def test_public_documents_may_be_cached(document):
    caching = world.http_client().get(f"/.well-known/{document}").headers["Cache-Control"]
    assert re.search("max-age=[1-9]", caching)
    assert not re.search("no-store|no-cache|private", caching)


@pytest.mark.parametrize(
    "path", ["/bot", "/status", "/docs", "/docs/exclusions", "/help/logging", "/complaint"]
)
def test_a_page_opens_with_a_trailing_slash(path):
    page = Visitor().get(f"{path}/?from=log")
    assert (page.status, page.path) == (200, f"{path}?from=log")


def test_only_a_page_that_exists_gets_its_slash_corrected():
    assert Visitor().get("/account/login").path == "/account/login/"
    http = world.http_client(checked=False)
    for path in ("/nothing/", "/bot//", "/.well-known/ucap/", "/ucap/v1/origins/", "/%2Fexample.org/"):
        assert http.get(path).status_code == 404
