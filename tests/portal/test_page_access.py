"""Every page against every kind of visitor. A new page is held to the strictest rule until it is listed."""

import re
from uuid import uuid4

import pytest

from apps.core.api.base import Endpoint
from apps.crawlers.models import FleetToken
from tests.portal.routing import all_routes, without_view_permissions
from tests.portal.visitors import Visitor, member_of, staff_member

OPEN = {
    "/",
    "/bot",
    "/branding/logo",
    "/branding/accent.css",
    "/stop",
    "/status",
    "/transparency",
    "/transparency/{report}",
    "/transparency/{report}/report.csv",
    "/docs",
    "/docs/{topic}",
    "/help/logging",
    "/complaint",
    "/complaint/sent",
    "/complaint/case/{token}",
    "/complaint/case/{token}/files/{file}",
    "/unsubscribe/{topic}/{token}",
    "/account/signup/",
    "/account/login/",
    "/account/login/code/",
    "/account/logout/",
    "/account/password/reset/",
    "/account/password/choose/{uidb36}/{key}/",
    "/account/check-email/",
    "/account/staff-link",
    "/account/sso",
    "/account/sso/callback",
    "/account/sso/confirm",
}
# Their own notifications, their own leaving, and checks of a log.
READ_ONLY_MAY_POST = {
    "/o/{organisation}/settings/notifications",
    "/o/{organisation}/settings/members/{member}/remove",
    "/o/{organisation}/log-checks",
    "/o/{organisation}/log-checks/{check_uuid}",
}
# Their own token.
AUDITOR_MAY_POST = {"/staff/people/{person}/tokens/{token}/revoke"}
NOBODYS = f"/o/{uuid4()}/"
PAGES = {route: view for route, view in all_routes() if not (view and issubclass(view, Endpoint))}


def urls(beneath, home=NOBODYS):
    routes = [route for route in PAGES if route.startswith(beneath) and route not in OPEN]
    assert routes
    filled = (route.replace("/o/{organisation}/", home) for route in routes)
    return {route: re.sub(r"{\w+}", str(uuid4()), url) for route, url in zip(routes, filled, strict=True)}


def both_ways(visitor, url):
    visitor.http.follow_redirects = False
    return [visitor.get(url).response, visitor.post(url).response]


def test_every_other_page_asks_a_stranger_to_sign_in():
    assert set(PAGES) >= OPEN
    for url in urls("/").values():
        for response in both_ways(Visitor(), url):
            assert response.headers.get("Location", "").startswith("/account/login/?next="), url


def test_another_organisations_pages_are_not_found_even_for_staff(owner, outsider):
    home = member_of(owner).home
    for visitor in (member_of(outsider), staff_member("administrator")):
        nowhere = visitor.get(f"/o/{uuid4()}/").response
        for url in urls("/o/", home).values():
            for response in both_ways(visitor, url):
                assert (response.status_code, response.text) == (404, nowhere.text), url


def test_a_read_only_member_changes_nothing(owner):
    member = member_of(owner, "read_only")
    for route, url in urls("/o/", member.home).items():
        assert route in READ_ONLY_MAY_POST or member.post(url).status == 403, url


def test_the_console_needs_a_staff_role_and_a_second_factor(owner):
    member, without_code = member_of(owner), staff_member("administrator", second_factor=False)
    for url in urls("/staff/").values():
        assert [response.status_code for response in both_ways(member, url)] == [403, 403], url
        for response in both_ways(without_code, url):
            assert response.headers.get("Location", "").startswith("/account/second-factor?next="), url


def test_an_auditor_changes_nothing():
    auditor = staff_member("auditor")
    for route, url in urls("/staff/").items():
        assert route in AUDITOR_MAY_POST or auditor.post(url).status == 403, url


def test_actions_refuse_without_the_pages_help(owner, fleet):
    """For the actions that have no API route, and those whose page once disagreed with it."""
    site, token = f"sites/{owner.claim_uuid}", FleetToken.objects.get().uuid
    reader, lead = member_of(owner, "read_only"), staff_member("lead")
    with without_view_permissions():
        for visitor, path, data in [
            (reader, site, {}),
            (reader, f"{site}/history", {"since": "2020-01-01", "reason": "Ours."}),
            (reader, f"{site}/remove", {}),
            (reader, "sites/new", {"origin": "more.example", "scope": "origin"}),
            (reader, "settings/tokens/new", {"name": "Mine", "permissions": "requests:read", "days": 7}),
            (reader, "settings/members/invite", {"email": "new@example.org", "role": "read_only"}),
            (reader, "settings/webhooks/new", {"url": "https://hooks.example/", "topics": "cases"}),
            (lead, "crawlers/classes/search/token", {}),
            (lead, f"crawlers/tokens/{token}/revoke", {"leaked": "yes"}),
            (lead, "crawlers/keys/rotate", {}),
            (lead, "crawlers/keys/replace", {}),
        ]:
            assert visitor.post(path, **data).status == 403, path


def test_a_form_from_another_site_is_refused(owner):
    member = member_of(owner)
    page = member.get("exclusions/new?url=https://example.org/a")
    member.http.headers["Origin"] = "https://bots.example.net"
    assert page.press("Add the exclusion").status == 403
    assert not owner.list_all("/exclusions")


@pytest.mark.parametrize("path", ["/ucap/v1/requests", "/staff/api/cases"])
def test_a_session_does_not_open_an_api(path, owner):
    both = staff_member("administrator", email=member_of(owner).user.email)
    response = both.http.get(path)
    assert response.status_code == 401
    assert "Cookie" not in response.headers.get("Vary", "")


def test_a_double_click_acts_once(owner, fleet):
    page = member_of(owner).get(f"cases/new?request={fleet.crawl('https://example.org/')}")
    first, second = (page.press("Send report", type="other", report_message="Twice.") for _ in range(2))
    assert first.path == second.path != page.path
    assert len(owner.list_all("/abuse-reports")) == 1
