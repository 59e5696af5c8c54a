"""Patterns in the API, the form and the search for breaches."""

import pytest

from apps.exclusions import tasks
from apps.exclusions.actions import policies
from apps.exclusions.models import Policy
from tests.portal import world
from tests.portal.visitors import member_of
from tests.support.clients import ok


def exclude(site, pattern):
    return site.exclude(scope={"type": "pattern", "pattern": pattern})


def test_what_is_typed_as_a_path_does_what_was_meant(owner, fleet):
    form = member_of(owner).get("exclusions/new")
    meanings = {
        " /*.pdf$ ": "/*.pdf$",
        "*.zip": "*.zip",
        "/private/*": "/private/",
        "/search?": "/search?",
        "/index.php?action=history": "/index.php?action=history",
        "https://example.org/*/*/blame": "/*/*/blame",
        "https://example.org/?p=1": "/?p=1$",
    }
    for typed, pattern in meanings.items():
        form.press("Add the exclusion", scope="path_prefix", path=typed)
        assert Policy.objects.latest("pk").pattern == pattern
    assert "all of the site" in form.press("Add the exclusion", scope="path_prefix", path="/*").errors[0]
    for trial, answer in {"/a.csv": "would block", "/a.csv?x": "would not block"}.items():
        assert answer in form.press("Try it", scope="path_prefix", path="/*.csv$", trial=trial).text


def test_spellings_of_one_pattern_are_duplicates_and_their_number_is_bounded(owner, monkeypatch):
    monkeypatch.setattr(policies, "MAX_PER_SITE", 2)
    assert ok(owner.get(exclude(owner, "/**.%70df*")))["scope"]["pattern"] == "/**.%70df*"
    for pattern, status in {"/*.pdf": 409, "pdf": 400, "/*.zip": 201, "/*.csv": 400}.items():
        scope = {"type": "pattern", "pattern": pattern}
        ok(owner.post("/exclusions", {"origin": owner.origin, "scope": scope}), status)
    owner.exclude("/a")


@pytest.mark.parametrize(
    ("pattern", "check", "breaching", "others"),
    [
        ("/a$", "full", ["/a"], ["/a/", "/a?b=1"]),
        ("/*?*sort=", "partial", ["/a?x=1&sort=up"], ["/a?x=1", "/sort="]),
        ("/*D$", "partial", ["/D"], ["/a?x=1"]),
        ("/*?*action=history", "none", [], ["/?action=history", "/?action=edit"]),
    ],
)
def test_only_what_a_record_proves_is_a_breach(owner, fleet, pattern, check, breaching, others):
    exclusion = exclude(owner, pattern)
    world.update_policies(status="active", active_since=world.ago(minutes=9))
    ids = [fleet.crawl(owner.origin + path, world.ago(minutes=1)) for path in breaching + others]
    world.run_job(tasks.find_breaches)
    shown, page = ok(owner.get(exclusion)), member_of(owner).get(exclusion[1:])
    assert [each["request_uuid"] for each in shown["breaches"]] == ids[: len(breaching)]
    assert shown["breach_check"] == check
    assert ("cannot check this pattern" in page.text) == (check == "none")
    assert "None, in the records" not in page.text


def test_a_pattern_is_widened_to_its_folder_but_not_swapped_for_another(owner):
    exclusion = exclude(owner, "/docs/*.pdf$")
    ok(owner.post(f"{exclusion}/extend", {"scope": {"type": "pattern", "pattern": "/docs/*.zip$"}}), 400)
    member_of(owner).get(f"{exclusion[1:]}/extend").press(
        "Extend the exclusion", scope=f"{owner.origin}/docs"
    )
    assert Policy.objects.latest("pk").scope_type == "path_prefix"


def test_a_pattern_that_was_made_from_a_redacted_record_is_hidden(owner, fleet, staff):
    request = fleet.crawl(f"{owner.origin}/ada-lovelace")
    exclusion = owner.exclude(scope={"type": "pattern", "pattern": "/ada-l*"}, related_request_uuid=request)
    assert staff.post("/redactions", {"request_uuid": request}).is_success
    slower = ok(owner.post(f"{exclusion}/replace", {"action": "limit", "requests_per_minute": 1}))
    page = member_of(owner).get(f"exclusions/{slower['exclusion_uuid']}")
    assert "ada-l" not in f"{owner.list_all('/exclusions')} {page.response.text}"
