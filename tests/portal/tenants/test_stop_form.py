"""The bot page's form leads each kind of visitor to the next thing that they must do."""

import pytest

from apps.tenants.models import Authorization, Tenant
from tests.portal.accounts.steps import PASSWORD, link_in
from tests.portal.visitors import MARKUP, Visitor, member_of

BUTTON = "Prove my site and stop it"


def sign_up(mailbox, site):
    Visitor().get("/bot").press(BUTTON, site=site, email="ada@people.example")
    assert not Tenant.objects.exists()
    # The link is opened in another browser, as it is from a phone's mail.
    return (
        Visitor()
        .get(link_in(mailbox.wait_for("ada@people.example", "Confirm")))
        .press("Save", password=PASSWORD)
    )


@pytest.mark.parametrize(
    ("typed", "proved"),
    [
        ("https://WWW.example.org/a?b", "*.example.org"),
        ("blog.example.org", "*.blog.example.org"),
        ("example.org:8443", "https://example.org:8443"),
        ("github.io", "https://github.io"),
    ],
)
def test_a_new_user_lands_on_the_proof_of_all_that_they_can_prove(mailbox, typed, proved):
    page = sign_up(mailbox, typed)
    assert "Prove that you control" in page.text
    assert Authorization.objects.get().pattern == proved
    assert page.visitor.get("/bot").press(BUTTON, site=typed).path == page.path
    assert Tenant.objects.count() == 1


def test_a_mistake_is_explained_and_nothing_is_mailed(mailbox):
    page = Visitor().get("/bot").press(BUTTON, site=MARKUP, email="ada")
    assert (page.status, len(page.errors), mailbox.messages) == (400, 2, [])
    assert "We have written" in page.press(BUTTON, site="example.org", email="ada@people.example").text


def test_an_owner_goes_on_to_exclude_the_site(owner):
    for role in ("owner", "read_only"):
        page = member_of(owner, role).get("/bot").press(BUTTON, site="www.example.org")
        assert page.path.partition("?")[0].endswith("/exclusions/new")
    assert Authorization.objects.count() == 1
