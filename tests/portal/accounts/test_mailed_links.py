"""A mailed link says what it is for before it asks anyone to sign in, and shows a stranger no more."""

from uuid import uuid4

from apps.tenants.models import Invitation
from tests.portal.accounts.steps import PASSWORD, link_in
from tests.portal.visitors import Visitor, member_of


def test_an_invitation_is_explained_until_it_can_be_answered(owner, mailbox):
    email = "new@elsewhere.example"
    member_of(owner).get("settings/members/invite").press("Send", email=email, role="member")
    link, invited = f"/invitations/{Invitation.objects.get().uuid}", Visitor()
    page = invited.get(link)
    assert page.text.startswith("This link is an invitation to join an organisation.")
    assert page.text == Visitor().get(f"/invitations/{uuid4()}").text

    sign_up = page.follow("Create an account")
    assert "the email address that was invited" in sign_up.text
    sign_up.press("Create account", email=email)
    choose = invited.get(link_in(mailbox.wait_for(email, "Confirm your email address")))
    assert choose.press("", password=PASSWORD).path == link


def test_an_email_change_says_which_address_to_sign_in_with():
    page = Visitor().get("/account/email/confirm?token=any")
    assert "Sign in with your old address" in page.text
    assert "Sign in with your old address" in page.press("Sign in", email="a@b.example", password="x").text


def test_other_ways_to_the_sign_in_page_have_no_explanation():
    for path in ("/account/login/", "/portal", "/account/login/?next=https://other.example/invitations/1"):
        assert Visitor().get(path).text.startswith("Sign in")
