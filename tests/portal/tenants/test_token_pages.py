import pytest

from apps.tenants.actions import token_expiries
from apps.tenants.models import SiteToken
from tests.portal import world
from tests.portal.tenants.steps import asks_for_second_factor, make_token, membership_page, person
from tests.portal.visitors import MARKUP, member_of
from tests.support.clients import ALL_PERMISSIONS, Applicant, Client, ok, refused

pytestmark = pytest.mark.usefixtures("clock")

READS = ["requests:read", "reports:read", "exclusions:read"]


def test_a_token_has_the_limits_that_were_typed_and_is_shown_once(owner, stranger, clock):
    member = member_of(owner, "member")
    limits = {"sites": " Example.org,\r\n", "networks": "127.0.0.1; 192.0.2.7/24", "days": "7"}
    script = make_token(member, stranger, MARKUP, permissions="tokens:write", **limits)
    (shown,) = script.list_all("/tokens")
    assert (shown["permissions"], shown["origins"]) == (["tokens:write"], ["https://example.org"])
    assert shown["allowed_networks"] == ["127.0.0.1/32", "192.0.2.0/24"]
    page = member.get("settings/tokens").follow(MARKUP)
    assert script.token not in page.response.text + world.dump_database()

    other_tab = member.get(page.path)
    rotated = Client(stranger.http, page.press("Rotate").all("#secret code")[0])
    clock.advance(seconds=11)
    assert "was replaced" in other_tab.press("Rotate").text
    assert [each.get("/origins").status_code for each in (script, rotated)] == [401, 200]
    clock.advance(days=7, seconds=1)
    refused(rotated.get("/origins"), 401, "unauthenticated")


def test_a_limit_that_is_not_understood_makes_no_token(owner, outsider):
    form = member_of(owner).get("settings/tokens/new")
    for wrong in ({"sites": "other.example"}, {"sites": ","}, {"networks": MARKUP}, {"permissions": []}):
        page = form.press("Make the token", name="Script", **wrong)
        assert page.errors
        assert page.tree.forms[-1].fields["name"] == "Script"
    assert SiteToken.objects.count() == 2


def test_a_double_click_shows_the_one_secret_twice_and_a_later_reload_does_not(owner, clock):
    boss = member_of(owner)
    for form, button, values in (
        (boss.get("settings/tokens/new"), "Make the token", {"name": "Script"}),
        (boss.get("settings/tokens").follow("First token"), "Rotate", {}),
    ):
        first, second = (form.press(button, **values).all("#secret code") for _ in range(2))
        assert first == second
        assert first[0] not in world.dump_database()
        clock.advance(seconds=11)
        assert form.press(button, **values).status in (400, 409)
    assert SiteToken.objects.count() == 3


@pytest.mark.requirement("ENR-10")
def test_new_secrets_need_a_second_factor_and_revoking_does_not(owner):
    boss = member_of(owner, second_factor=False)
    assert asks_for_second_factor(boss.get("settings/tokens/new").press("Make the token", name="Script"))
    page = boss.get("settings/tokens").follow("First token")
    assert asks_for_second_factor(page.press("Rotate"))
    assert SiteToken.objects.count() == 1
    page.follow("Revoke").press("Revoke the token")
    refused(owner.get("/origins"), 401, "unauthenticated")


def test_an_organisation_without_a_site_gets_no_token():
    ada = person("ada@mail.example")
    home = ada.get("/portal").press("Continue", origin="example.org").path.partition("sites/")[0]
    wish = {"name": "Script", "permissions": "origins:write", "days": "7", "holder": "member"}
    assert ada.post(f"{home}settings/tokens/new", **wish).status == 409


@pytest.mark.parametrize("holder", ["member", "organisation"])
def test_no_token_made_in_the_portal_manages_members(owner, stranger, holder):
    boss, member = member_of(owner), membership_page(member_of(owner, "member"))[-36:]
    script = make_token(boss, stranger, permissions=ALL_PERMISSIONS, holder=holder)
    for reply in (
        script.get("/members"),
        script.delete(f"/members/{member}"),
        script.post("/tokens", {"member_uuid": member}),
    ):
        refused(reply, 403, "missing_permission")
    first = ok(owner.post(f"/tokens/{owner.token_uuid}/rotate"), 201)
    assert len(Client(stranger.http, first["access_token"]).list_all("/members")) == 2


def test_only_owners_make_shared_tokens_and_nobody_rotates_anothers(owner, stranger):
    boss, member = member_of(owner), member_of(owner, "member")
    member.post(
        "settings/tokens/new", name="Mine", permissions="requests:read", days="7", holder="organisation"
    )
    token = SiteToken.objects.get(name="Mine")
    assert token.member.user == member.user
    assert member.get("settings/tokens").all("tbody th a") == ["Mine"]
    assert boss.post(f"settings/tokens/{token.uuid}").status == 403
    boss.post(f"settings/tokens/{token.uuid}/revoke")
    assert not SiteToken.objects.get(name="Mine").is_live


def test_a_members_tokens_narrow_with_their_role_and_end_with_it(owner, stranger, dns):
    boss, leaver = member_of(owner), member_of(owner, email="leaver@example.org")
    own = make_token(leaver, stranger, permissions=ALL_PERMISSIONS)
    writer = Client(
        stranger.http, ok(own.post("/tokens", {"permissions": ["origins:write"]}), 201)["access_token"]
    )
    shared = make_token(leaver, stranger, holder="organisation")
    started = Applicant(own, "https://new.example")

    boss.post(membership_page(leaver), role="read_only")
    assert [own.get(path).status_code for path in ("/requests", "/exclusions", "/tokens")] == [200, 200, 403]
    refused(writer.get("/origins"), 401, "unauthenticated")
    started.publish(dns)
    assert started.verify()["last_error_code"] == "token_revoked"
    for_them = {"member_uuid": membership_page(leaver)[-36:]}
    assert ok(owner.post("/tokens", for_them), 201)["permissions"] == READS
    refused(owner.post("/tokens", for_them | {"permissions": ["reports:write"]}), 403, "missing_permission")

    boss.post(f"{membership_page(leaver)}/remove")
    assert [each.get("/origins").status_code for each in (own, shared)] == [401, 200]


def test_no_token_slips_past_a_demotion_that_races_it(owner):
    boss, page = member_of(owner), membership_page(member_of(owner, "member"))
    tabs = [member_of(owner, "member") for _ in range(4)]

    def act(index):
        if index == 4:
            return boss.post(page, role="read_only")
        return tabs[index].post("settings/tokens/new", name=index, permissions="origins:write", days="7")

    world.run_concurrently(5, act)
    assert not SiteToken.objects.filter(member__isnull=False, revoked_at=None).exists()


def test_the_notice_of_expiry_goes_to_whoever_can_rotate_the_token(owner, stranger, clock, mailbox):
    member = member_of(owner, "member")
    make_token(member, stranger)
    page = member.get("settings/tokens").follow("Script")
    clock.advance(days=80)
    for _ in range(2):
        token_expiries.send_token_expiry_warnings()
    mailbox.deliver()
    [own], [shared] = (
        [mail.get_content() for mail in mailbox.to(address) if "Rotate" in mail["Subject"]]
        for address in (member.user.email, owner.email)
    )
    assert page.path in own
    assert owner.token_uuid in shared
