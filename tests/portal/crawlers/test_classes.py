import shlex

import msgspec
import pytest
from django.core.management import CommandError

from apps.core.audit import Event
from apps.core.models import AuditEntry
from apps.crawlers.models import CrawlerClass
from tests.portal import chromium, world
from tests.portal.visitors import staff_member
from tests.support.clients import Fleet, ok
from tests.support.waiting import eventually
from ucap import Crawler
from ucap.wire import Conduct


def crawler(line):
    return world.run_command("crawler", *shlex.split(line))


def published():
    (only,) = ok(world.http_client().get("/.well-known/ucap"))["crawler_classes"]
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
    was = {"purpose": "", "obeys_robots_txt": True, "host_delay_seconds": 1}
    assert changes() == [
        {"purpose": "Our index", "obeys_robots_txt": False, "host_delay_seconds": 2.5, "was": was}
    ]
    conduct = instance.sync()["conduct"]
    assert (conduct["obeys_robots_txt"], conduct["host_delay_seconds"], conduct["backs_off"]) == (
        False,
        2.5,
        True,
    )
    assert (published()["purpose"], published()["conduct"]) == ("Our index", conduct)


def test_a_new_class_sends_the_string_form_and_any_class_can_switch():
    instance = Fleet(world.http_client(), crawler("add search").splitlines()[-1]).instance()
    admin = staff_member("administrator")

    def form():
        return instance.sync()["identity"]["signature_agent"]

    assert form() == "string"
    crawler("set search --signature-agent Dictionary")
    assert form() == "dictionary"
    crawler("set search --purpose Search")
    admin.get("crawlers/classes/search").press("Save", fetches="Pages")
    assert form() == "dictionary"
    admin.get("crawlers/classes/search").press("Save", signature_agent="string")
    assert form() == "string"
    admin.get("crawlers/new").press("Add the class", name="news")
    crawler("add drafts --signature-agent dictionary")
    forms = dict(CrawlerClass.objects.values_list("name", "signature_agent"))
    assert forms == {"search": "string", "news": "string", "drafts": "dictionary"}


def test_a_running_crawler_follows_a_switch_of_form(fleet, tmp_path):
    with chromium.serving() as url, Crawler(url, fleet.token, spool_dir=tmp_path) as running:

        def sent():
            attempt = running.prepare("GET", "https://example.org/")
            attempt.finish(status=200)
            return attempt.headers["Signature-Agent"]

        assert sent() == 'sig1="https://bots.example.net"'
        crawler("set search --signature-agent string")
        assert eventually(lambda: sent() == '"https://bots.example.net"')


def test_names_that_differ_by_a_digit_get_different_tokens():
    crawler("add user")
    assert "User-Agent: UserTwoBot/1.0" in crawler("add user2")


@pytest.mark.parametrize(
    "line",
    [
        "add userbot",
        "add other --robots-token USERBOT",
        "add other --user-agent UserBot/2",
        "add other --robots-token User --user-agent 'UserBot/1.0 (+https://verify.bots.example.net/bot)'",
        "set news --robots-token UserBot",
    ],
)
def test_a_class_cannot_take_anothers_token_or_user_agent(line):
    crawler("add user")
    crawler("add news")
    before = list(CrawlerClass.objects.order_by("name").values())
    with pytest.raises(CommandError, match="could not tell this class from user"):
        crawler(line)
    assert list(CrawlerClass.objects.order_by("name").values()) == before


def test_classes_that_were_stored_alike_are_pointed_out_until_one_is_renamed():
    for name in ("user", "user2"):
        CrawlerClass.objects.create(name=name, robots_token="UserBot")
    admin = staff_member("administrator")
    assert "ucap-portal crawler set user2 --robots-token" in crawler("list")
    assert "cannot tell it from user." in crawler("set user2 --host-delay 2")
    assert len(admin.get("crawlers").all(".card .notice")) == 2
    form = admin.get("crawlers").follow("Give user2 a name of its own")
    assert "cannot tell user2 from user" in form.text
    assert not form.press("Save", robots_token="PreviewBot").all(".card .notice")
    assert "warning" not in crawler("list")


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
