"""Checks that lower apps make through settings refuse the write if they cannot be made."""

from uuid import uuid4

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import override_settings

from apps.core.problems import Invalid
from apps.exclusions.actions import pause_class
from apps.exclusions.models import Block
from apps.tenants.models import Membership, SiteToken
from tests.portal import world
from tests.portal.cases.desk import colleague


def test_no_block_names_a_case_that_was_not_found(fleet):
    lead = colleague("lead", "lead")
    with pytest.raises(Invalid, match="no such case"):
        pause_class(lead, "search", reason="Testing.", case_uuid=uuid4())
    with override_settings(BLOCK_CASE_HOOK=""), pytest.raises(ImproperlyConfigured):
        pause_class(lead, "search", reason="Testing.", case_uuid=uuid4())
    assert not Block.objects.exists()


def test_no_access_is_given_unless_deletion_could_be_checked(owner):
    tenant, user = world.claim_of(owner).get().tenant, colleague("ann").user
    with override_settings(NEW_ACCESS_HOOK=""), pytest.raises(ImproperlyConfigured):
        Membership.objects.create(tenant=tenant, user=user, role="member")
    with override_settings(NEW_ACCESS_HOOK=""), pytest.raises(ImproperlyConfigured):
        SiteToken.objects.create(tenant=tenant, permissions=[], expires_at=world.ago())
