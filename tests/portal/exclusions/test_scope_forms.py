"""The exclusion and block forms stop what was asked for, or say why not."""

import pytest
from playwright.sync_api import expect

from apps.exclusions.models import Policy
from tests.portal import chromium as browsers
from tests.portal.visitors import member_of, staff_member
from tests.support.clients import enroll_domain

LONG_PATH = "/" + "a" * 5000


def ticked(page):
    return [box.get("value") for box in page.tree.cssselect("[name=scope][checked]")]


@pytest.fixture(params=["exclusion", "block"])
def form(request, owner, fleet):
    """Opens either form for a URL, and gives the page and a function that sends it."""
    visitor = member_of(owner) if request.param == "exclusion" else staff_member()
    button = "Add the exclusion" if request.param == "exclusion" else "Stop crawling"

    def open_for(url):
        page = visitor.get(f"{request.param}s/new?url={url}")
        return page, lambda **values: page.press(button, reason="Asked.", **values)

    return open_for


def test_a_typed_path_is_never_dropped(form):
    page, send = form("example.org")
    assert ticked(page) == ["origin"]
    for scope in ("origin", "domain"):
        assert "empty the path" in send(scope=scope, path="/private").errors[0]
    for path in ("/", "//", "/a/..", "/;a=1"):
        assert "all of the site" in send(scope="path_prefix", path=path).errors[0]
    assert not Policy.objects.exists()
    send(path=" / ")
    assert Policy.objects.get().scope_type == "origin"


def test_several_paths_are_not_taken_for_one(form):
    _, send = form("example.org")
    for paths in ("/a /b", "/a, /b", "/*.pdf$ *.zip", "https://example.org/a https://example.org/b"):
        assert "just one path" in send(scope="path_prefix", path=paths).errors[0]
    assert not Policy.objects.exists()
    send(scope="path_prefix", path="/my page")
    assert Policy.objects.get().path == "/my%20page"


def test_a_url_with_only_a_query_presets_nothing(form):
    page, send = form("example.org/%3Fp=123")
    assert not ticked(page)
    assert "enter a pattern as the path" in page.text
    assert "Choose what to stop" in send().errors[0]
    send(path="/blog")
    assert Policy.objects.get().path == "/blog"


def test_a_query_that_is_left_out_is_pointed_out(form):
    page, _ = form("example.org/index.php%3Fp=123")
    assert ticked(page) == ["path_prefix"]
    assert "with any query or none" in page.text
    assert "any query" not in form("example.org/index.php")[0].text


def test_no_link_for_a_query_presets_the_whole_site(owner, fleet):
    member, request = member_of(owner), fleet.crawl("https://example.org/?p=123")
    checked = member.get("exclusions").press("Check", url="example.org/?p=123").follow("Exclude it")
    record = member.get(f"traffic/requests/{request}").follow("Exclude")
    log = member.get("log-checks").press("Check", text=request).follow("Exclude")
    assert [ticked(page) for page in (checked, record, log)] == [[]] * 3


def test_stopping_the_crawling_of_a_domain_presets_all_of_it(stranger, dns, mailbox):
    domain = enroll_domain(stranger, dns, mailbox, "https://example.com")
    form = member_of(domain).get(f"sites/{domain.claim_uuid}").follow("Stop the crawling")
    form.press("Add the exclusion")
    assert Policy.objects.get().scope.key == "example.com"


def test_a_pause_does_not_drop_a_typed_site_or_path(fleet):
    form = staff_member().get("blocks/new?crawler_class=search")
    for name, value in {"site": "example.org", "path": "/private"}.items():
        [error] = form.press("Stop crawling", reason="Asked.", **{name: value}).errors
        assert f"empty the {name}" in error
    assert not Policy.objects.exists()


def test_the_log_check_keeps_to_the_longest_path(owner, fleet):
    result = member_of(owner).get("log-checks").press("Check", text=fleet.crawl(owner.origin + LONG_PATH))
    assert "at most 1,024 characters" in result.press("Exclude").errors[0]
    assert not Policy.objects.exists()


@pytest.mark.full
@pytest.mark.parametrize("script", [True, False])
def test_the_form_by_keyboard(owner, fleet, chromium, script):
    tab = chromium.tab(member_of(owner), java_script_enabled=script, viewport={"width": 390, "height": 600})

    def press_enter():
        with tab.expect_navigation():
            tab.keyboard.press("Enter")

    tab.goto("exclusions/new?url=example.org")
    tab.get_by_label("Path (optional)", exact=True).fill("/private")
    press_enter()
    expect(tab.locator(".error-summary")).to_be_in_viewport()
    assert tab.locator(".invalid input").get_attribute("name") == "path"
    if script:
        browsers.inspect(tab, "exclusion form with a path and the whole site")

    tab.get_by_label("The whole site").focus()
    tab.keyboard.press("ArrowUp")
    tab.keyboard.press("Tab")
    press_enter()
    assert not tab.locator(".error-summary").count()
    assert "https://example.org/private, and everything beneath it" in tab.inner_text("#preview")
    assert not Policy.objects.exists()
    if script:
        browsers.inspect(tab, "exclusion form after enter")

    tab.get_by_role("button", name="Try it").focus()
    tab.keyboard.press("Tab")
    press_enter()
    assert Policy.objects.get().path == "/private"
