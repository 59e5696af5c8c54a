import re

import pytest

from apps.accounts.actions import get_or_create_user
from apps.accounts.models import User
from apps.core.audit import SYSTEM
from apps.tenants import quotas
from apps.tenants.actions import organisations
from apps.tenants.models import Invitation, Membership, Tenant
from tests.portal import world
from tests.portal.tenants.steps import add_site, asks_for_second_factor, make_token, membership_page, person
from tests.portal.visitors import MARKUP, member_of
from tests.support.clients import Applicant, enroll_domain, ok, refused

pytestmark = pytest.mark.usefixtures("clock")


def invite(inviter, email="new@mail.example", role="member"):
    return inviter.get("settings/members/invite").press("Send the invitation", email=email, role=role)


def founder(email="ada@mail.example", site="example.net"):
    visitor = person(email)
    visitor.home = (
        visitor.get("/organisations/new").press("Continue", origin=site).path.partition("sites/")[0]
    )
    return visitor


def test_an_invitation_works_once_and_only_for_its_address(owner, mailbox):
    invite(member_of(owner), " New@Mail.example ", "read_only")
    link = re.search(r"https://\S+", mailbox.wait_for("new@mail.example", "invited").get_content())[0]
    other, invitee = person("other@mail.example"), person("new@mail.example")
    assert "example.org" not in other.get(link).text
    assert other.post(link, answer="accept").status == 404

    assert "You have joined example.org" in invitee.get("/portal").follow("Answer").press("Accept").text
    assert list(Membership.objects.filter(role="read_only").values_list("user", flat=True)) == [
        invitee.user.pk
    ]
    invitee.get("/portal").follow("Settings").follow("Leave this").press("Leave the organisation")
    assert invitee.post(link, answer="accept").status == 404


@pytest.mark.parametrize("end", ["expired", "revoked", "declined", "inviter demoted", "inviter removed"])
def test_an_invitation_ends(owner, clock, end):
    boss, inviter = member_of(owner), member_of(owner, email="second@example.org")
    members, link = invite(inviter), Invitation.objects.get().link
    if end == "expired":
        clock.advance(days=7, seconds=1)
    elif end == "revoked":
        members.follow("Get the link").press("Revoke")
    elif end == "declined":
        person("new@mail.example").get(link).press("Decline")
    elif end == "inviter demoted":
        for role in ("member", "owner"):
            boss.post(membership_page(inviter), role=role)
    else:
        boss.post(f"{membership_page(inviter)}/remove")
    assert "cannot be used" in person("new@mail.example").post(link, answer="accept").text
    assert not Membership.objects.filter(user__email="new@mail.example").exists()


def test_an_invitation_mails_nothing_that_its_sender_chose(mailbox):
    spammer = founder("buy-pills@pills.example", "pills.example")
    spammer.get("settings").press("Save the name", name=f"pills {MARKUP}")
    invite(spammer)
    assert "pills" not in mailbox.wait_for("new@mail.example", "invited").as_string()
    assert MARKUP in person("new@mail.example").get("/portal").follow("Answer").text


def test_a_mailbox_gets_few_invitations_but_can_still_be_invited(owner, outsider, mailbox):
    pest = member_of(outsider)
    for number in range(5):
        invite(pest, f"n.ew+{number}@mail.example")
    assert "Send them the link yourself" in invite(member_of(owner)).text
    mailbox.deliver()
    assert sum("invited" in message["Subject"] for message in mailbox.messages) == 5
    assert "has invited you to example.org" in person("new@mail.example").get("/portal").text


def test_more_organisations_buy_no_more_invitations_and_are_few_until_proven():
    organisations = [founder(site=f"site{number}.example") for number in range(3)]
    pages = [invite(organisations[number % 3], f"{number}@mail.example") for number in range(6)]
    assert [page.status for page in pages] == [200] * 5 + [429]
    assert (
        "no proven site"
        in organisations[0].get("/organisations/new").press("Continue", origin="a.example").errors[0]
    )
    assert len(organisations[0].get("/portal").all("tbody tr")) == 3


def test_a_person_and_their_tokens_share_a_quota_across_organisations(owner, outsider, stranger, monkeypatch):
    monkeypatch.setattr(quotas, "ENROLLMENTS", quotas.ENROLLMENTS._replace(per_tenant=1))
    here, there = (member_of(site, email="ada@mail.example") for site in (owner, outsider))
    assert add_site(here, "one.example").status == 200
    assert add_site(there, "two.example").status == 429
    script = make_token(there, stranger, permissions="origins:write", holder="organisation")
    refused(script.post("/authorizations", {"origin": "two.example"}), 429, "quota_exceeded")
    Applicant(outsider, "https://two.example")


@pytest.mark.requirement("ENR-10")
def test_giving_power_and_changing_owners_or_the_contact_need_a_second_factor(owner):
    boss = member_of(owner, second_factor=False)
    second, member = member_of(owner, email="second@example.org"), member_of(owner, "member")
    for page in (
        invite(boss, role="owner"),
        # A member could set up a factor of their own, and do with it what this session may not.
        invite(boss, role="member"),
        boss.post(membership_page(member_of(owner, "read_only")), role="member"),
        boss.post(membership_page(member), role="owner"),
        boss.post(membership_page(second), role="member"),
        boss.post(f"{membership_page(second)}/remove"),
        boss.post(f"{membership_page(boss)}/remove"),
        boss.get("settings").press("Change the contact", contact=member.user.email),
    ):
        assert asks_for_second_factor(page)
    assert Membership.objects.filter(role="owner").count() == 2
    assert not Invitation.objects.exists()
    assert "is saved" in boss.get(membership_page(member)).press("Save the role", role="read_only").text


@pytest.mark.parametrize("how", ["leave", "step down", "remove each other", "demote each other"])
def test_the_last_owner_stays_whatever_owners_do_at_once(owner, how):
    owners = [member_of(owner, email=f"{number}@example.org") for number in range(4)]
    pages = [membership_page(each) for each in owners]

    def act(index):
        page = pages[index - ("other" in how)]
        if how in ("leave", "remove each other"):
            return owners[index].post(f"{page}/remove").status
        return owners[index].post(page, role="member").status

    assert max(world.run_concurrently(4, act)) < 500
    assert Membership.objects.filter(role="owner").count() in ((1, 2) if "other" in how else (1,))


def test_the_contact_is_a_members_address_and_does_not_leave_with_them(owner):
    boss, member = member_of(owner), member_of(owner, "member")
    page = boss.get("settings")
    assert page.press("Change the contact", contact="bystander@mail.example").errors
    page.press("Change the contact", contact=member.user.email)
    assert Tenant.objects.get().contact_email == member.user.email
    User.objects.filter(pk=member.user.pk).update(email="moved@mail.example")
    member.post(f"{membership_page(member)}/remove")
    assert Tenant.objects.get().contact_email == boss.user.email


def test_a_domains_seller_is_not_let_into_the_buyers_organisation(owner, stranger, dns, mailbox):
    user = get_or_create_user(owner.email)
    user.set_password("the seller knows this")
    user.save()
    seller = member_of(owner, email=owner.email)
    ok(owner.delete(f"/origins/{owner.claim_uuid}"), 204)
    mailbox.deliver()
    mailbox.messages.clear()

    bought = enroll_domain(stranger, dns, mailbox, owner.origin)
    assert bought.list_all("/members") == []
    invite(member_of(bought, email="buyer@buyer.example"), owner.email)
    assert "changed hands" in seller.get(Invitation.objects.get().link).press("Accept").errors[0]
    assert len(bought.list_all("/members")) == 1


def test_the_contact_follows_its_members_change_of_address():
    user = founder().user
    User.objects.filter(pk=user.pk).update(email="ada@new.example")
    organisations.update_contact_address(SYSTEM, user, former=user.email)
    assert Tenant.objects.get().contact_email == "ada@new.example"
