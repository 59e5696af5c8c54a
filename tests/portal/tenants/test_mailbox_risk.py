"""Recovery and confidential mail distrust the same mailboxes, and quotas fold addresses in one way."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.accounts.actions import get_or_create_user
from apps.tenants import mailbox_risk, sites
from apps.tenants.models import Claim, Membership, Role, Tenant
from tests.portal.visitors import Visitor

pytestmark = pytest.mark.usefixtures("clock")

ADDRESS = "ada@example.org"


def create_organisation(**states):
    """Create one with a claim on each `name.example.org`, where the name "bare" is example.org itself."""
    tenant = Tenant.objects.create(contact_email=ADDRESS, first_domain="example.org")
    for name, state in states.items():
        host = "example.org" if name == "bare" else f"{name}.example.org"
        Claim.objects.create(
            tenant=tenant,
            site=sites.origin_key(f"https://{host}"),
            absent_since=timezone.now() if state == "suspended" else None,
            ended_at=timezone.now() if state == "lost" else None,
        )
    return tenant


@pytest.mark.parametrize(
    ("own", "others", "at_risk"),
    [
        ({"bare": "healthy"}, {}, False),
        ({"bare": "suspended", "shop": "healthy"}, {}, True),
        ({"bare": "lost", "www": "healthy"}, {}, False),
        ({"bare": "lost", "www": "healthy"}, {"bare": "healthy"}, True),
        ({"shop": "lost"}, {}, True),
        ({"shop": "lost", "blog": "healthy"}, {}, False),
        ({"shop": "suspended", "bare": "healthy"}, {}, False),
        ({"shop": "suspended", "blog": "healthy"}, {}, True),
        ({}, {"bare": "lost"}, True),
        ({"shop": "healthy"}, {"bare": "suspended"}, True),
        ({"bare": "healthy"}, {"bare": "lost"}, False),
        ({}, {"shop": "lost"}, False),
    ],
)
def test_mail_and_recovery_agree(own, others, at_risk):
    earlier = timezone.now() - timedelta(days=1)
    tenant = create_organisation(**own)
    tenant.created_at = earlier
    create_organisation(**others)
    assert mailbox_risk.may_have_changed_hands(ADDRESS, tenant) == at_risk

    user = get_or_create_user(ADDRESS)
    user.created_at = earlier
    user.save()
    Membership.objects.create(tenant=tenant, user=user, role=Role.OWNER)
    assert mailbox_risk.may_have_changed_hands(ADDRESS, tenant) == at_risk
    assert bool(mailbox_risk.describe_mailbox_risk(user)) == at_risk


def test_an_account_made_after_another_organisations_loss_gets_its_mail(clock):
    tenant = create_organisation()
    clock.advance(days=1)
    create_organisation(bare="lost")
    clock.advance(days=1)
    assert mailbox_risk.may_have_changed_hands(ADDRESS, tenant)
    get_or_create_user(ADDRESS)
    assert not mailbox_risk.may_have_changed_hands(ADDRESS, tenant)


def test_dots_do_not_get_a_tagged_address_more_password_links(mailbox):
    for number, name in enumerate(["ada", "a.da", "ad.a", "a.d.a"] * 2):
        Visitor(address=f"203.0.113.{number}").post("/account/signup/", email=f"{name}+{number}@example.org")
    mailbox.deliver()
    assert len(mailbox.messages) == 4
