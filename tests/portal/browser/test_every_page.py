"""Opens each page, full and empty, wide and narrow, and runs axe on it. Missing a page fails."""

import pytest
from django.conf import settings

from apps.accounts import actions as people
from apps.accounts.models import User
from apps.cases.models import Case
from apps.core.api.base import Endpoint
from apps.core.audit import SYSTEM
from apps.crawlers import actions as crawlers
from apps.crawlers.models import CrawlerClass
from apps.tenants.models import Invitation
from tests.portal.accounts import steps as accounts
from tests.portal.chromium import inspect
from tests.portal.routing import all_routes
from tests.portal.tenants import steps as sites
from tests.portal.tour import route_of, sample_people, tour
from tests.portal.visitors import Visitor, member_of, staff_member
from tests.support.clients import Fleet
from ucap_portal.sample.month import create_sample

pytestmark = pytest.mark.full

# Downloads, and addresses that only lead on to another.
NOT_PAGES = {
    "/",
    "/portal",
    "/transparency/{report}/report.csv",
    "/branding/logo",
    "/branding/accent.css",
    "/complaint/case/{token}/files/{file}",
    "/o/{organisation}/cases/{case}/files/{file}",
    "/staff/cases/files/{file}",
    "/staff/inbox/{mail}/original",
    "/account/sso",
    "/account/sso/callback",
    "/o/{organisation}/settings",
    "/o/{organisation}/traffic/paths.csv",
    "/o/{organisation}/traffic/requests.csv",
    "/o/{organisation}/traffic/totals.csv",
}
OPENED_ELSEWHERE = {
    # It needs a provider, so test_account_pages.py opens it.
    "/account/sso/confirm",
    # They need mail, so test_mail_pages.py opens them.
    "/complaint/case/{token}",
    "/staff/cases/files/{file}/delete",
    "/staff/inbox/{mail}",
    "/unsubscribe/{topic}/{token}",
}


class Inspector:
    def __init__(self, chromium, state):
        self.chromium, self.state, self.seen = chromium, state, set()

    def look(self, tab):
        tab.wait_for_load_state()
        self.seen.add(route_of(tab.url))
        inspect(tab, f"{self.state} {route_of(tab.url)}")

    def visit(self, visitor, pages):
        tab = self.chromium.tab(visitor)
        for page in pages:
            if page.is_html and route_of(page.path) not in self.seen:
                tab.goto(page.path)
                self.look(tab)
        return tab

    def open(self, visitor, *urls):
        return self.visit(visitor, (visitor.get(url) for url in urls))


def local(link):
    return link.removeprefix(settings.UCAP_BASE_URL)


def test_every_page_with_something_on_it(chromium, clock, mailbox, stranger, dns, website):
    welcome, inspector = create_sample(), Inspector(chromium, "full")
    owner, staff = sample_people(welcome)
    owner.get("log-checks").press("Check", files={"file": ("access.log", welcome.access_log)})
    owner.get("settings/tokens/new").press("Make the token", name="Reports")
    owner.get("settings/webhooks/new").press("Add", url=f"{website.origin}/ucap")
    owner.get("settings/notifications").follow("web.example").press("Send a test")
    staff.get("webhooks/new").press("Add", url=f"{website.origin}/team", format="json")
    staff.get("webhooks").follow("web.example").press("Send a test")
    staff.get("dashboard/transparency").press("Publish this period")
    sites.add_site(owner, "nursery.example")
    sites.challenge_by_api(stranger, dns, "https://blog.garden.example")
    _, fleet_token = crawlers.issue_fleet_token(SYSTEM, CrawlerClass.objects.get(name="search"))
    Fleet(stranger.http, fleet_token).instance()
    people.issue_staff_token(SYSTEM, staff.user)
    asked_for_code = owner.get("/account/email")
    inspector.visit(owner, [asked_for_code, owner.get("/account/mailbox/domain"), owner.get("/stop")])
    change = accounts.prove_mailbox(asked_for_code, mailbox, owner.user.email)
    owner.session_key = owner.http.cookies[settings.SESSION_COOKIE_NAME]
    change.press("Send", email="new@garden.example", current_password=welcome.password)
    address_link = local(accounts.link_in(mailbox.wait_for("new@garden.example", "")))

    tab = inspector.visit(Visitor(), tour(Visitor(), "/bot"))
    tab.goto("/account/signup/")
    tab.fill("[name=email]", "a@b.example")
    tab.get_by_role("button", name="Create account").click()
    inspector.look(tab)
    tab.goto("/complaint")
    for name, text in {
        "complainant": "a@b.example",
        "origin": "b.example",
        "report_message": "Stop.",
    }.items():
        tab.fill(f"[name={name}]", text)
    tab.check("[value=other]")
    tab.get_by_role("button", name="Send").click()
    inspector.look(tab)
    inspector.visit(owner, tour(owner, "", "sites/attempts", "/account/logout/", address_link, each=2))
    closed = Case.objects.filter(tenant__membership__user=owner.user, closed_at__isnull=False).first()
    inspector.open(owner, f"cases/{closed.uuid}/appeal")
    tab = inspector.visit(staff, tour(staff, "", within="/staff/", each=2))
    tab.goto("")
    tab.locator("[name=case]").first.check()
    tab.get_by_role("button", name="Reply").click()
    inspector.look(tab)

    accounts.add_second_factor(helped := accounts.sign_up(mailbox, "helped@example.net"))
    steps = ("allow-recovery", "waive-mailbox", "reset-second-factor")
    inspector.open(staff, *(f"people/{helped.user.uuid}/{step}" for step in steps))
    invitation = Invitation.objects.get()
    inspector.open(sites.person(invitation.email), f"/invitations/{invitation.uuid}")
    helped = Visitor(User.objects.get(pk=helped.user.pk))
    inspector.open(
        helped, *(f"/account/second-factor/{step}" for step in ("remove", "replace", "recovery-codes"))
    )

    tab = chromium.tab()
    for link in (
        accounts.staff_link("new@operator.example"),
        accounts.ask_for_link(mailbox, "new@example.org", ""),
    ):
        tab.goto(local(link))
        inspector.look(tab)
    tab.goto("/account/login/")
    tab.fill("[name=email]", welcome.staff)
    tab.fill("[name=password]", welcome.password)
    tab.get_by_role("button", name="Sign in").click()
    inspector.look(tab)

    pages = {route for route, view in all_routes() if not (view and issubclass(view, Endpoint))}
    assert sorted(pages - NOT_PAGES - OPENED_ELSEWHERE - inspector.seen) == []


def test_every_list_with_nothing_in_it(chromium, owner):
    inspector, member, staff = Inspector(chromium, "empty"), member_of(owner), staff_member("administrator")
    for visitor, start in ((member, ""), (member, "settings"), (staff, "")):
        menus = visitor.get(start).tree.cssselect(".sections li a, .menu a")
        inspector.open(visitor, *(link.get("href") for link in menus))
    inspector.open(Visitor(), "/bot", "/status")
    inspector.open(sites.person("new@example.net"), "/portal", "/organisations", "/no-such-page")
    assert len(inspector.seen) > 25
