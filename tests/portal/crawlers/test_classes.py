import shlex

import msgspec
import pytest
from django.core.management import CommandError

from apps.core.audit import Event
from apps.core.models import AuditEntry
from apps.crawlers.models import CrawlerClass
from tests.portal import world
from tests.support.clients import ok
from ucap.wire import Conduct


def crawler(line):
    return world.command("crawler", *shlex.split(line))


def published():
    (only,) = ok(world.browser().get("/.well-known/ucap"))["crawler_classes"]
    return only


def changes():
    return [entry.detail for entry in AuditEntry.objects.filter(event=Event.CRAWLER_CLASS_CHANGED)]


def test_a_new_class_makes_every_promise_to_crawlers_and_sites_alike(fleet):
    sent = fleet.instance().peek()["conduct"]
    conduct = msgspec.convert(sent, Conduct)
    assert sent == published()["conduct"]
    assert conduct.user_agent == "SearchBot/1.0 (+https://verify.bots.example.net/bot)"
    assert (conduct.obeys_robots_txt, conduct.backs_off, conduct.host_delay_seconds) == (True, True, 1)
    assert ("myshopify.com",) in [platform.domains for platform in conduct.platforms]


@pytest.mark.parametrize(
    ("line", "token"),
    [
        ("news-feed2", "NewsFeedBot"),
        ("acmebot", "AcmeBot"),
        ("a --user-agent 'Acme/2 (+https://acme.example)'", "Acme"),
        ("a --user-agent 'Mozilla/5.0 (compatible; Acme-News/2)'", "Acme-News"),
        ("a --robots-token ' Mine '", "Mine"),
    ],
)
def test_the_token_comes_from_the_user_agent_or_the_name(line, token):
    assert crawler(f"add {line}").splitlines()[-1].startswith("ucap_fleet_")
    assert published()["conduct"]["robots_token"] == token


def test_a_change_is_audited_published_and_sent_with_the_next_sync(fleet):
    instance = fleet.instance()
    line = "set SEARCH --purpose ' Our\n index ' --no-robots-txt --host-delay 2.5 --backoff"
    assert "robots.txt: not read" in crawler(line)
    crawler(line)
    assert changes() == [{"purpose": "Our index", "obeys_robots_txt": False, "host_delay_seconds": 2.5}]
    conduct = instance.sync()["conduct"]
    assert (conduct["obeys_robots_txt"], conduct["host_delay_seconds"], conduct["backs_off"]) == (
        False,
        2.5,
        True,
    )
    assert (published()["purpose"], published()["conduct"]) == ("Our index", conduct)


def test_platforms_are_added_replaced_and_dropped_as_people_type_them():
    crawler("add search --no-platforms --platform Shops shops.test 1 --platform Blogs blogs.test 1")
    crawler(
        "set search --platform SHOPS '*.Shops.Test., https://bücher.test/,shops.test' 4 --drop-platform blogs"
    )
    assert published()["conduct"]["platforms"] == [
        {"name": "SHOPS", "domains": ["shops.test", "xn--bcher-kva.test"], "delay_seconds": 4}
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "what to change"),
        ("--user-agent 'SearchBot\r\nCookie: a'", "one line"),
        ("--user-agent Other/1.0", "must contain the robots.txt token SearchBot"),
        ("--robots-token 'Search Bot'", "letters"),
        ("--purpose a\0b", "printable"),
        (f"--fetches {'x' * 2001}", "2000"),
        ("--host-delay nan", "0 to 300"),
        ("--host-delay -1", "0 to 300"),
        ("--platform A a.test soon", "number of seconds"),
        ("--platform A a.test/path 1", "not a domain"),
        ("--platform A , 1", "at least one domain"),
        ("--platform A eu.myshopify.com 1", "two platforms"),
        ("--drop-platform A", "no platform A"),
    ],
    ids=lambda text: text[:20].replace("\0", ""),
)
@pytest.mark.usefixtures("fleet")
def test_a_bad_change_is_explained_and_changes_nothing(options, message):
    before = list(CrawlerClass.objects.values())
    with pytest.raises(CommandError, match=message):
        crawler(f"set search {options} {'--no-backoff' if options else ''}")
    assert (list(CrawlerClass.objects.values()), changes()) == (before, [])
