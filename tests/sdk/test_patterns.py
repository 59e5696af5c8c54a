"""Patterns mean what they do in robots.txt, however a URL is spelled."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ucap.patterns import MAX_PATTERN_LENGTH
from ucap.scopes import Limit, PolicySet, Scope, ScopeType
from ucap.urls import InvalidURL, parse_target

SITE = "https://example.org"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

segments = st.lists(st.text("ab", min_size=1, max_size=2), max_size=3)
queries = st.none() | st.text("ab=&", max_size=4)
bodies = st.lists(st.sampled_from(["a", "b", "/", "*", "*", "?", "="]), max_size=6).map("".join)
patterns = st.builds("{}{}{}".format, st.sampled_from("/*"), bodies, st.sampled_from(["", "$"]))


def covers(pattern, path):
    return Scope.parse("pattern", SITE, pattern=pattern).covers(parse_target(SITE + path))


def spell(names, slash, query):
    return "/" + "/".join(names) + "/" * (slash and bool(names)) + ("" if query is None else f"?{query}")


@pytest.mark.parametrize(
    ("pattern", "covered", "left"),
    [
        ("/*/*/blame", ["/ann/tool/blame/main/a.c"], ["/ann/tool", "/ann/blame"]),
        ("/*.pdf$", ["/a/b.pdf", "/b.%70df", "/b.pdf;v=1", "/b.pdf#p2"], ["/b.pdf?x", "/b.pdfs", "/b.PDF"]),
        ("/*?*sort=", ["/?sort=a", "/a?x=1&%73ort=b"], ["/sort=", "/a%3Fsort=", "/a?sort"]),
        ("/$", ["/", "//", "/a/.."], ["/a", "/?a"]),
        ("/blog/$", ["/blog/", "/blog//."], ["/blog", "/blog/a"]),
        ("/search?", ["/search?", "/search?q=1"], ["/search", "/search/?q=1"]),
        ("/*;jsessionid=", ["/a;jsessionid=1"], ["/a"]),
        ("/a%2Ab*", ["/a*b", "/a%2ab"], ["/axb"]),
        ("/a$b*", ["/a$b", "/a%24b"], ["/a"]),
        ("/bücher/*", ["/b%C3%BCcher/a"], ["/bucher/a"]),
        ("/*/b", ["/a/b"], ["/a%2Fb"]),
        ("/*?to=https://a", ["/?to=https%3A%2F%2Fa", "/?to=https://a"], ["/?to=b"]),
        ("/*to=https%3A%2F%2Fa", ["/?to=https%3A%2F%2Fa", "/?to=https://a"], ["/?to=b"]),
    ],
)
def test_examples(pattern, covered, left):
    assert [path for path in covered + left if covers(pattern, path)] == covered


@seeded
@given(patterns, st.lists(st.tuples(segments, st.booleans(), queries), min_size=8, max_size=8))
def test_a_pattern_agrees_with_a_regular_expression_and_its_prefix_covers_it(pattern, urls):
    body = ".*".join(map(re.escape, pattern.removesuffix("$").split("*")))
    reference = re.compile(body + "$" * pattern.endswith("$"))
    scope, policies = Scope.parse("pattern", SITE, pattern=pattern), PolicySet()
    policies.add(1, scope)
    own = pattern.strip("$").replace("*", "/a", 1).replace("*", "b")
    for path in [spell(*url) for url in urls] + [own] * ("//" not in own):
        target, expected = parse_target(SITE + path), bool(reference.match(path))
        assert scope.covers(target) == policies.covers(target) == expected
        assert not expected or Scope(ScopeType.PATH_PREFIX, SITE, scope.path).covers(target)


@seeded
@given(segments, st.booleans(), queries, st.randoms(use_true_random=False))
def test_respelling_a_url_does_not_evade_a_pattern(names, slash, query, random):
    def escape(text):
        return "".join(random.choice([each, f"%{ord(each):02x}"]) for each in text)

    pattern = "".join(random.choice([each, each, each, "*"]) for each in spell(names, slash, query)) + "$"
    noisy = [
        random.choice(["", "/", "./", "x/../", "x/..;y/"]) + escape(name) + random.choice(["", ";v=1"])
        for name in names
    ]
    assert covers(pattern, spell(noisy, slash, query and escape(query)))


def test_many_stars_do_not_backtrack():
    assert not covers("/" + "*a" * 240 + "*b", "/" + "a" * 16_000)


@pytest.mark.parametrize(
    "pattern", ["", "a*", "/a#b", "/a\nb", r"/*\.pdf", "/a/../*", "/" + "a" * MAX_PATTERN_LENGTH]
)
def test_a_pattern_that_could_not_do_what_it_says_is_refused(pattern):
    with pytest.raises(InvalidURL):
        Scope.parse("pattern", SITE, pattern=pattern)


def test_a_policy_set_gives_each_limit_that_covers_a_url():
    policies, pdf = PolicySet(), parse_target(f"{SITE}/a.pdf")
    scope = Scope.parse("pattern", SITE, pattern="/*.pdf$")
    policies.add(1, Scope.parse("domain", SITE), 60)
    policies.add(2, scope, 6)
    assert sorted(policies.list_limits(pdf)) == [Limit(1, 60), Limit(2, 6)]
    assert policies.list_limits(parse_target(SITE)) == [Limit(1, 60)]
    assert not policies.covers(pdf)
    policies.remove(2, scope)
    assert policies.list_limits(pdf) == [Limit(1, 60)]
