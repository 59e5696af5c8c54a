"""A domain's buyer reads its mailboxes, and tries each way in that a mailbox gives."""

import pytest

from apps.accounts import mailbox_trust
from apps.accounts.actions import get_or_create_user
from apps.tenants import mailbox_risk
from tests.portal import world
from tests.portal.accounts.steps import (
    EMAIL,
    NEW_PASSWORD,
    add_second_factor,
    ask_for_link,
    audited,
    is_signed_in,
    link_in,
    sign_in,
    sign_up,
)
from tests.portal.visitors import MARKUP, Visitor, member_of, staff_member
from tests.support.clients import Applicant, enroll, ok, publish, unpublish

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture
def befall(dns, clock, stranger):
    def happen(site, fate):
        if fate in ("suspended", "lapsed"):
            unpublish(dns, site.challenge)
            ok(site.post(f"/origins/{site.claim_uuid}/verify"), 202)
        elif fate == "released":
            assert site.delete(f"/origins/{site.claim_uuid}").is_success
        else:
            buyer = Applicant(stranger, site.origin, contact_email="buyer@buyer.example")
            buyer.publish(dns)
            assert buyer.verify()["status"] == "disputed"
        if fate in ("lapsed", "transferred"):
            clock.advance(days=7, hours=2)
            assert world.claim_of(site).get().ended_at
        return buyer.collect() if fate == "transferred" else None

    return happen


@pytest.fixture
def ada(clock, owner, mailbox):
    visitor = sign_up(mailbox)
    member_of(owner, email=EMAIL)
    return visitor


def gets_link(mailbox, email=EMAIL, page="/account/password/reset/"):
    mailbox.deliver()
    mailbox.messages.clear()
    assert Visitor().post(page, email=email).all("h1") == ["Check your email"]
    return "/password/choose/" in mailbox.wait_for(email, "").get_content()


@pytest.mark.parametrize("fate", ["suspended", "disputed", "lapsed", "transferred", "released"])
def test_a_mailbox_in_doubt_opens_nothing(ada, owner, mailbox, befall, fate):
    passwordless = member_of(owner, "member", email="dev@mail.example.org").user
    earlier = ask_for_link(mailbox)
    opened = Visitor().get(earlier)
    befall(owner, fate)

    assert "no longer works" in Visitor().get(earlier).text
    assert not is_signed_in(opened.press("Save", password=NEW_PASSWORD).visitor)
    assert not gets_link(mailbox)
    assert not gets_link(mailbox, page="/account/signup/")
    assert not gets_link(mailbox, passwordless.email)
    assert len(audited("account.recovery_refused")) == 3
    assert "cannot reset your password" in sign_in().text
    assert gets_link(mailbox, "new@example.org")


def test_restoring_the_proof_restores_recovery(ada, owner, mailbox, befall, dns):
    befall(owner, "suspended")
    publish(dns, owner.challenge)
    ok(owner.post(f"/origins/{owner.claim_uuid}/verify"), 202)
    assert gets_link(mailbox)


def test_a_second_factor_recovers_all_the_same(ada, owner, mailbox, befall):
    app = add_second_factor(ada)
    befall(owner, "disputed")
    form = Visitor().get(ask_for_link(mailbox))
    assert is_signed_in(form.press("Save", password=NEW_PASSWORD, code=app.code(1)).visitor)


def test_staff_allow_one_recovery_for_a_day(ada, owner, mailbox, befall, clock):
    befall(owner, "suspended")

    def allow():
        page = staff_member().get("people").press("Find", account=EMAIL.upper())
        assert "https://example.org is suspended" in page.text
        assert "/choose/" not in page.follow("Allow a recovery").press("Allow", reason=MARKUP).response.text
        return link_in(mailbox.wait_for(EMAIL, "Reset your password"))

    allow()
    clock.advance(hours=24, seconds=1)
    assert not gets_link(mailbox)
    assert is_signed_in(Visitor().get(allow()).press("Save", password=NEW_PASSWORD).visitor)
    assert not gets_link(mailbox)
    assert audited("account.recovery_allowed")[0].detail == {"reason": MARKUP}


@pytest.mark.parametrize(
    ("own_sites", "fate", "in_doubt"),
    [
        (["www.example.org"], "suspended", True),
        (["shop.example.org"], "released", True),
        (["example.org", "www.example.org"], "suspended", True),
        (["example.org", "www.example.org"], "transferred", True),
        (["example.org", "www.example.org"], "released", False),
        (["shop.example.org", "example.org"], "disputed", False),
        (["shop.example.org", "blog.example.org"], "released", False),
        (["notexample.org"], "suspended", False),
    ],
)
def test_which_of_an_organisations_sites_count(stranger, dns, befall, own_sites, fate, in_doubt):
    site = enroll(stranger, dns, f"https://{own_sites[0]}")
    for host in own_sites[1:]:
        added = Applicant(site, f"https://{host}")
        added.publish(dns)
        assert added.verify()["status"] == "valid"
    user = member_of(site, email=EMAIL).user
    befall(site, fate)
    assert bool(mailbox_trust.find_distrust_reason(user)) == in_doubt


@pytest.mark.parametrize(("host", "in_doubt"), [("example.org", True), ("pages.example.org", False)])
def test_another_organisations_loss_counts_only_for_the_domain_itself(
    outsider, stranger, dns, befall, host, in_doubt
):
    earlier = member_of(outsider, email=EMAIL).user
    befall(enroll(stranger, dns, f"https://{host}"), "released")
    assert bool(mailbox_trust.find_distrust_reason(earlier)) == in_doubt
    assert not mailbox_trust.find_distrust_reason(member_of(outsider, email="later@example.org").user)


def test_the_buyers_own_account_recovers_and_the_sellers_cannot_join_it(ada, owner, befall):
    buyers_own = get_or_create_user("buyer@example.org")
    bought = befall(owner, "transferred")
    member_of(bought, email=buyers_own.email)
    tenant = world.claim_of(bought).get().tenant_id
    assert not mailbox_trust.find_distrust_reason(buyers_own)
    assert mailbox_risk.can_join(buyers_own, tenant)
    assert not mailbox_risk.can_join(ada.user, tenant)
    member_of(bought, email=EMAIL)
    assert mailbox_trust.find_distrust_reason(ada.user)


def test_a_buyer_who_confirms_the_sellers_address_does_not_let_the_seller_in(
    ada, owner, befall, stranger, dns, mailbox
):
    befall(owner, "released")
    buyer = Applicant(stranger, owner.origin, contact_email=EMAIL)
    buyer.confirm(mailbox)
    buyer.publish(dns)
    assert buyer.verify()["status"] == "valid"
    assert ada.get(f"/o/{world.claim_of(buyer.collect()).get().tenant_id}/").status == 404
    assert mailbox.wait_for(EMAIL, "has no owner")
    desk = staff_member().get("ownership/organisations?q=example.org").follow("example.org")
    assert "changed hands" in desk.press("Make them the owner", email=EMAIL, reason="Rang").errors[0]


def test_staff_without_a_second_factor_get_in_by_mailbox_only_for_a_week(mailbox, clock):
    new = staff_member("triager").user
    assert gets_link(mailbox, new.email)
    clock.advance(days=7, seconds=1)
    assert not gets_link(mailbox, new.email)

    staff_member().get(f"people/{new.uuid}").follow("Allow a recovery").press("Allow", reason="Rang")
    link = link_in(mailbox.wait_for(new.email, "Choose your password"))
    add_second_factor(Visitor().get(link).press("Save", password=NEW_PASSWORD).visitor)

    world.run_command("staff", "reset-second-factor", new.email)
    assert gets_link(mailbox, new.email)
    clock.advance(days=7, seconds=1)
    assert not gets_link(mailbox, new.email)
