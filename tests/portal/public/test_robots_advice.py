"""The bot page's robots.txt lines, pasted where it says into a site's own file, for the real crawler."""

import pytest

from tests.portal.visitors import Visitor
from tests.sdk.fleet import TOKEN, Fleet
from tests.sdk.servers import Server
from ucap import Crawler, Disallowed
from ucap.crawler.robots import Rules
from ucap.httpx import Client
from ucap.wire import Conduct

WORDPRESS = """User-agent: *
Disallow: /wp-admin/
Allow: /wp-admin/admin-ajax.php

Sitemap: https://example.org/wp-sitemap.xml
"""
# The last group has no rule, so a `User-agent` line added after it would join it.
ENDS_WITH_A_DELAY = f"{WORDPRESS}\nUser-agent: OtherBot\nCrawl-delay: 5\n"
OWN_FILES = [WORDPRESS, ENDS_WITH_A_DELAY, f"{WORDPRESS}\nUser-agent: BadBot\nDisallow: /\n"]


@pytest.fixture
def advice(fleet):
    """The lines that stop the crawler, and those that slow it."""
    return [code.text_content() for code in Visitor().get("/bot").tree.cssselect(".copyable code")]


@pytest.fixture
def fetched_under(tmp_path):
    """Asks the crawler for a path on a site with this robots.txt, and returns what the site was asked for."""

    def crawl(robots_txt, path):
        with Fleet() as portal, Server() as site:
            portal.conduct = Conduct("SearchBot/1.0", "SearchBot", obeys_robots_txt=True)
            site.respond = lambda request: (200, {}, robots_txt.encode())
            with (
                Crawler(portal.url, TOKEN, spool_dir=tmp_path) as crawler,
                Client(crawler) as client,
                pytest.raises(Disallowed),
            ):
                client.get(site.url + path)
            return [request.target for request in site.log]

    return crawl


def test_the_crawler_obeys_the_pasted_lines_and_the_sites_own(advice, fetched_under):
    stop, slow = advice
    assert fetched_under(f"{WORDPRESS}{slow}\n", "/wp-admin/") == ["/robots.txt"]
    assert fetched_under(f"{stop}\n{WORDPRESS}", "/blog") == ["/robots.txt"]


@pytest.mark.parametrize("own", OWN_FILES)
def test_the_lines_change_only_what_they_say(advice, own):
    def allowed(name, text):
        return [Rules(name, text).allows(f"https://example.org{path}") for path in ("/blog", "/wp-admin/")]

    stop, slow = advice
    slowed, stopped = f"{own}{slow}\n", f"{stop}\n{own}"
    assert Rules("SearchBot", slowed).crawl_delay == 10
    assert allowed("SearchBot", slowed) == [True, False]
    assert allowed("SearchBot", stopped) == [False, False]
    for name in ("Googlebot", "OtherBot", "BadBot"):
        assert allowed(name, slowed) == allowed(name, stopped) == allowed(name, own)
