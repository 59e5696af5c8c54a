from uuid import uuid4

import pytest
from django.core.management import CommandError

from apps.crawlers.models import Instance
from tests.portal import world
from tests.portal.logchecks import logs
from tests.portal.visitors import Visitor, member_of, staff_member
from tests.support.clients import ok


def test_a_retired_class_stops_and_its_records_stay(owner, fleet):
    world.add_fleet("news")
    world.run_command("crawler", "set", "search", "--addresses", "192.0.2.0/24")
    at = world.ago(hours=1)
    request, _ = (logs.crawled(fleet, target, at) for target in ("/a", "/b"))
    fleet.instance()
    form = staff_member("administrator").get("crawlers/classes/search/retire")
    assert "1 instance is running" in form.text
    desk = form.press("Retire the class")
    assert "search Retired" in desk.text

    assert fleet.post("/sync", {"instance": str(uuid4())}).status_code == 401
    assert ok(owner.get(f"/requests/{request}"))["request_uuid"] == request
    checked = logs.paste(member_of(owner), logs.line("/a", at, request), logs.line("/b", at))
    assert sorted(logs.results(checked)) == ["Exact match", "Matches bots.example.net"]
    page = Visitor().get("/bot")
    assert page.all("h1") == ["Seen NewsBot in your logs?"]
    assert page.text.count("SearchBot") == page.text.count("SearchBot, retired on") == 1
    http = world.http_client()
    assert ok(http.get("/bot/addresses.json"))["prefixes"] == []
    assert http.get("/bot/search/card.json").status_code == 404
    assert ok(http.get("/.well-known/ucap"))["crawler_classes"][1]["retired_at"]
    for verb in ("retire", "token", "add"):
        with pytest.raises(CommandError, match="retired"):
            world.run_command("crawler", verb, "search")


def test_a_retired_class_is_named_as_not_covered_until_its_last_lease_ends():
    def not_covered():
        return ok(world.http_client().get("/.well-known/ucap"))["exclusions"]["not_covered"]

    world.add_fleet("trial", covered=False).instance()
    world.run_command("crawler", "retire", "trial")
    assert not_covered() == ["trial"]
    Instance.objects.update(present=False)
    assert not_covered() == []
