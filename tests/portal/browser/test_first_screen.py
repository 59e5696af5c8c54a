"""What a visitor sees first: the bot page on a phone, and times in their own zone."""

import pytest

from apps.crawlers.models import CrawlerClass
from tests.portal import world
from tests.portal.chromium import inspect
from tests.portal.visitors import member_of

pytestmark = pytest.mark.full

# What a small phone leaves between its browser's bars.
PHONE = {"width": 375, "height": 600}


@pytest.mark.parametrize("names", [["search"], ["agent", "archive", "news", "search"]])
def test_the_bot_pages_first_screen_says_what_it_is_and_what_to_do(chromium, names):
    for name in names:
        world.add_fleet(name)
    CrawlerClass.objects.update(purpose="Builds the index of our search engine. " * 20)
    tab = chromium.tab(viewport=PHONE)
    tab.goto("/bot/")
    menu = tab.get_by_role("navigation", name="What you can do")
    links = [menu.get_by_role("link", name=name) for name in ("Stop", "Check my log", "Complain")]
    for part in (tab.get_by_text("Builds the index").first, *links):
        box = part.bounding_box()
        assert box["y"] + box["height"] <= PHONE["height"], part
    inspect(tab, f"bot {len(names)}")


def test_the_browsers_zone_is_used_from_the_first_page(chromium, owner):
    case = owner.report(origin=owner.origin, since="2026-12-02T20:30Z")[-36:]
    tab = chromium.tab(member_of(owner), timezone_id="Asia/Tokyo")
    tab.goto(f"cases/{case}")
    assert "3 Dec 2026, 05:30 UTC+09:00" in tab.inner_text("main")
    tab.reload()
    assert "3 Dec 2026, 05:30 JST" in tab.inner_text("main")
