import pytest
from django.core.management import CommandError

from apps.crawlers.models import CrawlerClass
from tests.portal import world
from tests.portal.visitors import Visitor, staff_member


def describe(name):
    row = CrawlerClass.objects.get(name=name)
    return row.conduct.user_initiated, row.covered, row.host_delay_seconds, row.platforms


def test_one_step_makes_a_class_that_is_not_covered_and_has_no_delay(fleet):
    world.run_command("crawler", "add", "ask", "--user-initiated")
    world.run_command("crawler", "set", "search", "--user-initiated", "--host-delay", "0.5")
    staff_member("administrator").get("crawlers/new").press("Add the class", name="form", user_initiated="on")
    assert describe("ask") == describe("form") == (True, False, 0, [])
    assert describe("search") == (True, False, 0.5, [])
    assert "Only when a person asks" in Visitor().get("/bot").text


def test_a_class_that_an_exclusion_binds_stays_covered(owner, fleet):
    owner.exclude("/a")
    before = describe("search")
    with pytest.raises(CommandError, match="their exclusions stop search"):
        world.run_command("crawler", "set", "search", "--user-initiated")
    assert describe("search") == before
