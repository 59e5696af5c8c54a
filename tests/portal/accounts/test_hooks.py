"""The functions that settings name for the accounts app are never skipped."""

import pytest
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.test import override_settings

from apps.accounts import hooks, mailbox_trust
from apps.accounts.actions import get_or_create_user


@pytest.mark.parametrize("name", hooks.SETTINGS)
@pytest.mark.parametrize("path", [None, "", "apps.tenants.no_such_function"])
def test_the_portal_does_not_start_without_a_hook(name, path):
    with override_settings(**{name: path}), pytest.raises(ImproperlyConfigured, match=name):
        apps.get_app_config("accounts").ready()


def test_recovery_is_not_allowed_without_the_mailbox_check():
    user = get_or_create_user("ann@example.org")
    assert mailbox_trust.can_recover_by_email(user)
    with override_settings(MAILBOX_RISK_HOOK=""), pytest.raises(ImproperlyConfigured):
        mailbox_trust.can_recover_by_email(user)
