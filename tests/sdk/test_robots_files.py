"""robots.txt as sites really write it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ucap.crawler.robots import RobotsCache, RobotsResponse, Rules, Site

CLEAN = "User-agent: *\nDisallow: /\n\nUser-agent: SearchBot\nCrawl-delay: 2\nDisallow: /a\nAllow: /a/b\n"


def read(body):
    body = body.encode() if isinstance(body, str) else body
    return Rules.read("SearchBot", RobotsResponse(200, lambda name: None, body))


def allowed(body, *targets):
    rules = read(body)
    return [target for target in targets if rules.allows(f"https://example.org{target}")]


def reorder(text):
    everyone, own = text.split("\n\n")
    return f"{own}\n{everyone}\n"


SAVED_AS = {
    **{name: lambda text, name=name: text.encode(name) for name in ("utf-16-le", "utf-16-be", "utf-32")},
    "utf-16 with a BOM": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "half a BOM": lambda text: b"\xef\xbb" + text.encode(),
    "a BOM encoded twice": lambda text: "ï»¿" + text,
    "no-break spaces": lambda text: text.replace(" ", "\xa0").replace("\n", "\xa0\n"),
    "Latin-1 no-break spaces": lambda text: (
        text.replace(" ", "\xa0").replace("\n", "\xa0\n").encode("latin-1")
    ),
    "zero-width spaces": lambda text: text.replace(" ", " \u200b").replace("-", "\u2011"),
    "breaks": lambda text: "<html><body>" + text.replace("\n", "<BR />") + "</body></html>",
    "paragraphs": lambda text: "<p>" + text.replace(" ", "&nbsp;<b>").replace("\n", "</b></p><p>"),
    "pre": lambda text: f'<!DOCTYPE html><pre class="x">{text.strip()}</pre>',
    "rtf": lambda text: (
        "{\\rtf1\\ansi{\\fonttbl}\n\\f0\\fs24 \\cf0 " + text.strip().replace("\n", "\\\n") + "}"
    ),
    "one line": lambda text: text.replace("\n", " "),
    "escaped line ends": lambda text: text.replace("\n", "\\n"),
    "a list": lambda text: "- " + text.replace("\n", "\n- "),
    "quotes": lambda text: text.replace(": ", ': "').replace("\n", '"\n'),
    "equals": lambda text: text.replace(":", " ="),
    "wide colons": lambda text: text.replace(": ", "\uff1a"),
    "no colons": lambda text: text.replace(":", ""),
    "misspelled": lambda text: text.replace("Disallow", "Dissalow").replace("-", "_"),
    "prose": lambda text: text.replace("\nDis", "\nUser agent names are below\n// Allow: /\nDis"),
    "several names": lambda text: text.replace("SearchBot", "Other Bot, SearchBot/1.0; Third"),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_means_the_same_however_it_was_saved(save):
    for text in (CLEAN, reorder(CLEAN)):
        assert allowed(save(text), "/", "/a", "/a/b") == ["/", "/a/b"]
        assert read(save(text)).crawl_delay == 2
    assert allowed(save("User-agent: *\nDisallow: /\n"), "/", "/a") == []


@pytest.mark.parametrize(
    "line",
    ["Crawl-delay: 1", "Content-Signal: search=no", "Content-Usage: search=n", "Sitemap: /s", "Host: a", ""],
)
def test_only_a_rule_ends_a_groups_list_of_crawlers(line):
    assert allowed(f"User-agent: SearchBot\n{line}\nUser-agent: Other\nDisallow: /", "/") == []
    assert allowed(f"User-agent: SearchBot\n{line}\nDisallow:\nUser-agent: Other\nDisallow: /", "/") == ["/"]


def test_another_crawlers_delay_is_not_taken():
    assert read("User-agent: Slurp\nCrawl-delay: 600\n\nUser-agent: *\nDisallow: /a").crawl_delay == 0
    assert read("User-agent: *\nCrawl-delay: 1\n\nUser-agent: Slurp\nCrawl-delay: 600").crawl_delay == 1
    assert read("Crawl-delay: 5\nUser-agent: *\nCrawl-delay: 1").crawl_delay == 5


@pytest.mark.parametrize(
    "name", ["Search Bot", "Search*", "*bot", "Acme SearchBot", "Mozilla/5.0 (compatible; SearchBot/1.0)", ""]
)
def test_a_group_that_may_be_ours_forbids_but_does_not_allow(name):
    text = f"User-agent: *\nDisallow: /a\n\nUser-agent: {name}\nAllow: /a/b\nDisallow: /c"
    assert allowed(text, "/", "/a/b", "/c") == ["/"]


def test_rules_outside_a_group_count_only_if_there_is_no_group():
    assert allowed("Disallow: /", "/") == []
    assert allowed("Disallow: /\nUser-agent: *\nDisallow: /a", "/", "/a") == ["/"]


@pytest.mark.parametrize(
    ("rules", "refused", "kept"),
    [
        # The examples of RFC 9309, 2.2.2 and 2.2.3.
        ("Disallow: /foo/bar?baz=https://foo.bar", "/foo/bar?baz=https%3A%2F%2Ffoo.bar", "/foo/bar"),
        ("Disallow: /foo/bar?baz=https%3A%2F%2Ffoo.bar", "/foo/bar?baz=https://foo.bar", "/foo/bar"),
        ("Disallow: /foo/bar/ツ", "/foo/bar/%e3%83%84", "/foo/bar/%E3"),
        ("Disallow: /foo/bar/%62%61%7A", "/foo/bar/baz", "/foo%2Fbar/baz"),
        ("Disallow: /file-with-a-%2A.html", "/file-with-a-*.html", "/file-with-a-b.html"),
        ("Disallow: /path/foo-%24", "/path/foo-$", "/path/foo-"),
        ("Disallow: /\nAllow: /index.html", "/", "/index.html"),
        ("Disallow: /\nAllow: /?u=https://a/", "/?u=https", "/?u=https%3A%2F%2Fa%2F"),
        ("Disallow: /\nAllow: /$", "/$", "/"),
        ("Disallow: /a\nAllow: /a\nDisallow: /a*c", "/abc", "/ab"),
        ("Disallow: *.gif$", "/a/b.gif", "/a.gif?x"),
        ("Disallow: /*%2F", "/?next=%2f", "/a/b"),
        ("Disallow: /", "/robots.txt.bak", "/robots.txt"),
        ("Disallow: private/", "/private/a", "/"),
        ("Disallow: https://example.org/private", "/private", "/"),
        ("Disallow: /a, /b /c", "/b", "/d"),
        ("Disallow: /my files", "/my%20files", "/my"),
        ("Disallow: \\admin\\", "/admin/", "/"),
        ("Disallow: /<script>", "/%3Cscript%3E", "/"),
        ("Disallow: /a\nAllow: a/b\nAllow: https://example.org/a/b", "/a/b", "/"),
    ],
)
def test_patterns(rules, refused, kept):
    assert allowed(f"User-agent: *\n{rules}", refused, kept) == [kept]


def test_letters_that_are_not_utf_8_are_in_doubt():
    text = "User-agent: *\nDisallow: /été/".encode("latin-1")
    assert allowed(text, "/%C3%A9t%C3%A9/", "/%E9t%E9/", "/not/") == ["/not/"]


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("2s", 2),
        ("2 Seconds", 2),
        ("1,5", 1.5),
        (".5", 0.5),
        ("0,500", 0.5),
        ("500ms", 0.5),
        ("2 min", 120),
        ("1,000", 1000),
        ("1 hour", 3600),
        ("9" * 400, 86400),
        ("-1", 0),
        ("nan", 0),
    ],
)
def test_a_delay_may_have_a_unit(value, seconds):
    assert read(f"User-agent: *\nCrawl-delay: {value}").crawl_delay == seconds


PIECES = [
    *CLEAN.split(" "),
    *"\n:*$%/#<>\\?&,\0",
    "<br>",
    "&#",
    "{\\rtf",
    "Content-Usage: ",
    "Content-Signal: ",
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=3), max_size=30), st.text())
def test_any_bytes_can_be_read(pieces, path):
    rules = read(b"".join(pieces))
    assert rules.allows(f"https://example.org/{path}") in (True, False)
    assert 0 <= rules.crawl_delay <= 86400
    preferences = rules.get_preferences(f"https://example.org/{path}")
    assert preferences.allowed.isdisjoint(preferences.refused)


def test_a_refresh_drops_the_named_hosts_rules_and_those_being_fetched():
    cache = RobotsCache()
    hosts = ["a.test", "www.a.test", "x.a.test", "b.test", "x.y.b.test", "notb.test", "late.b.test"]
    *sites, late = (Site(host, (), host, "SearchBot") for host in hosts)
    for site in sites:
        cache.finish_fetch(site, Rules("SearchBot"))
    assert cache.start_fetch(late)
    cache.expire(["a.test", "*.b.test"])
    cache.finish_fetch(late, Rules("SearchBot"))
    assert [site.host for site in (*sites, late) if cache.get(site)] == ["x.a.test", "notb.test"]
    cache.finish_fetch(late, Rules("SearchBot"))
    assert cache.get(late)
