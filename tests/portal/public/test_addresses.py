"""What lets a site recognise a crawler without an account: its addresses and its Signature Agent Card."""

import shlex
from datetime import datetime
from urllib.parse import urlencode

import pytest
from django.core.management import CommandError
from django.test import override_settings
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.public.addresses import find_addresses
from tests.portal import world
from tests.portal.visitors import MARKUP, Visitor, member_of, staff_member
from tests.support.clients import ok


def crawler(line):
    return world.run_command("crawler", *shlex.split(line))


def get(url):
    return ok(world.http_client().get(url))


def ask(text):
    page = Visitor().get(f"/bot?{urlencode({'address': text})}")
    return page.all("#address-check .notice, #address-check .error")


def test_ranges_are_published_as_googlebots_are():
    assert get("/bot/addresses.json")["prefixes"] == []
    assert "Is this address ours?" not in Visitor().get("/bot").text
    crawler("add search --addresses ' 2001:DB8::/32, 192.0.2.0/255.255.255.0;198.51.100.7'")
    crawler("add news --addresses 192.0.2.0/24 --addresses 203.0.113.0/28")
    published = get("/bot/addresses.json")
    assert datetime.fromisoformat(published["creationTime"])
    assert published["prefixes"] == [
        {"ipv4Prefix": "192.0.2.0/24"},
        {"ipv4Prefix": "198.51.100.7/32"},
        {"ipv4Prefix": "203.0.113.0/28"},
        {"ipv6Prefix": "2001:db8::/32"},
    ]
    assert len(get("/bot/news/addresses.json")["prefixes"]) == 2
    crawler("set search --addresses ''")
    classes = get("/.well-known/ucap")["crawler_classes"]
    assert [each["addresses"] for each in classes] == [["192.0.2.0/24", "203.0.113.0/28"], []]


def test_a_range_that_may_be_a_mistake_is_refused(fleet):
    for text, cause in [
        ("192.0.2.5/24", "Write 192.0.2.0/24 for the range, or 192.0.2.5 alone"),
        ("0.0.0.0/0", "wider than"),
        ("192.0.2.0/33", "not an IP address"),
        ("bots.example.net", "not an IP address"),
        ("fe80::1%eth0", "not an IP address"),
    ]:
        with pytest.raises(CommandError, match=cause):
            crawler(f"set search --addresses {text}")


def test_staff_set_the_ranges_and_uses_in_the_form(fleet):
    administrator = staff_member("administrator")
    form = administrator.get("crawlers/classes/search")
    assert "not an IP address" in form.press("Save", addresses=MARKUP).errors[0]
    form.press("Save", addresses='"192.0.2.0/24",\r\n\r\n2001:db8::1 ', uses=["ai-train", "search"])
    administrator.get("crawlers/classes/search").press("Save", purpose="An index.")
    (published,) = get("/.well-known/ucap")["crawler_classes"]
    assert published["addresses"] == ["192.0.2.0/24", "2001:db8::1/128"]
    assert fleet.instance().peek()["conduct"]["uses"] == ["search", "ai-train"]
    assert "Content-Signal: search=no, ai-train=no" in Visitor().get("/bot").text


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("\ufeff 192.0.2.1\u00a0", "192.0.2.1"),
        ("192.0.2.1:51234", "192.0.2.1"),
        ('"192.0.2.1".', "192.0.2.1"),
        ("ip:192.0.2.1/32", "192.0.2.1"),
        ("http://192.0.2.1/", "192.0.2.1"),
        ("192.000.002.001", "192.0.2.1"),
        ("192[.]0[.]2[.]1", "192.0.2.1"),
        ("::FFFF:192.0.2.1", "192.0.2.1"),
        ("::ffff:c000:201", "192.0.2.1"),
        ("[2001:DB8:0::1]:443", "2001:db8::1"),
        ("192.0.2.1, 2001:db8::1,192.0.2.1", "192.0.2.1 2001:db8::1"),
        ('192.0.2.1 - - [02/Jan/2027:13:55:36 +0000] "GET / HTTP/1.1" 200 5 "Chrome/120.0.0.0"', "192.0.2.1"),
        ("192.0.2.256 192.0.2 1.192.0.2.1", ""),
    ],
)
def test_an_address_is_read_as_people_paste_it(text, found):
    assert " ".join(map(str, find_addresses(text))) == found


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.text("0129af:.[]/ ²", max_size=30), st.ip_addresses())
def test_an_address_is_found_after_any_text(junk, address):
    assert (getattr(address, "ipv4_mapped", None) or address) in find_addresses(f"{junk} {address}")


def test_the_box_says_no_only_when_the_list_is_whole():
    crawler("add search --addresses 192.0.2.0/24")
    assert ask("192.0.2.9:80") == ["Yes. 192.0.2.9 is an address of SearchBot."]
    assert ask("8.8.8.8")[0].startswith("No. ")
    assert "not a public address" in ask("10.0.0.1")[0]
    assert "no IP address" in ask(MARKUP)[0]
    with override_settings(UCAP_HAS_UNSIGNED_CRAWLERS=True):
        assert "We cannot tell" in ask("8.8.8.8")[0]
    crawler("add news")
    assert "the list leaves out NewsBot" in ask("8.8.8.8")[0]
    crawler("retire search")
    assert "was an address of SearchBot until" in ask("192.0.2.9")[0]


def test_an_operator_with_other_crawlers_does_not_disown_unsigned_requests(owner, fleet):
    assert "without a valid signature is not ours" in Visitor().get("/bot").text
    assert get("/.well-known/ucap")["has_unsigned_crawlers"] is False
    with override_settings(UCAP_HAS_UNSIGNED_CRAWLERS=True):
        text = Visitor().get("/bot").text
        assert get("/.well-known/ucap")["has_unsigned_crawlers"] is True
        assert "crawlers that keep no records yet" in member_of(owner).get("traffic").text
    assert "is not ours" not in text
    assert "Each request of ours" not in text
    assert "may still be ours" in text


def test_each_class_has_a_card_at_its_client_id():
    crawler("add search --addresses 192.0.2.0/24 --uses Search,train-ai --fetches Pages. --host-delay 2")
    crawler("add ask --user-initiated")
    ask_url, url = (each["agent_card"] for each in get("/.well-known/ucap")["crawler_classes"])
    card, portal = get(url), "https://verify.bots.example.net"
    assert (card["client_id"], card["client_name"], card["client_uri"]) == (url, "SearchBot", f"{portal}/bot")
    assert card["jwks_uri"] == "https://bots.example.net/.well-known/http-message-signatures-directory"
    assert card["web_bot_auth"] == {
        "expected-user-agent": f"SearchBot/1.0 (+{portal}/bot)",
        "rfc9309-product-token": "SearchBot",
        "rfc9309-compliance": True,
        "trigger": "crawler",
        "purpose": "search, ai-train",
        "targeted-content": "Pages.",
        "rate-control": f"429 with Retry-After; Crawl-delay in robots.txt; an exclusion at {portal}/bot",
        "rate-expectation": "2 s between requests to a host",
        "ips_uri": f"{portal}/bot/search/addresses.json",
    }
    fetcher = get(ask_url)["web_bot_auth"]
    assert (fetcher["trigger"], fetcher["rate-control"]) == ("fetcher", "429 with Retry-After")
    assert "ips_uri" not in fetcher
    assert world.http_client().get("/bot/other/card.json").status_code == 404
