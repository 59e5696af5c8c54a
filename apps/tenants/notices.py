"""Mail to tenants, within quotas, so that the portal cannot be turned on someone's mailbox.

Each function returns whether the mail was queued.
"""

from typing import Any

from django.conf import settings

from apps.core import outbox
from apps.core.quotas import Quota
from apps.tenants import sites, suffixes
from apps.tenants.models import Authorization, Tenant

CONFIRMED_MAILS = Quota("mails to a tenant", 200)
UNCONFIRMED_MAILS = Quota("mails to an unconfirmed tenant", 50)
OWNERSHIP_MAILS = Quota("mails to a holder about a domain", 20)
CHALLENGER_MAILS = Quota("mails to a challenger about a domain", 20)


def notify(tenant: Tenant, template: str, **context: Any) -> bool:
    quota = CONFIRMED_MAILS if tenant.contact_confirmed else UNCONFIRMED_MAILS
    excess = quota.excess(_share(tenant), tenant.quota_factor)
    return outbox.send_within_quota(excess, tenant.contact_email, template, home=home_of(tenant), **context)


def alert_holder(tenant: Tenant, site: str, template: str, **context: Any) -> bool:
    """For news of ownership, which routine mail must not crowd out."""
    excess = OWNERSHIP_MAILS.excess(f"{_share(tenant)} {domain_of(site)}", tenant.quota_factor)
    return outbox.send_within_quota(
        excess, tenant.contact_email, template, site=sites.describe(site), home=home_of(tenant), **context
    )


def alert_challenger(challenger: Authorization, template: str, **context: Any) -> bool:
    address = challenger.contact_email
    excess = CHALLENGER_MAILS.excess(f"{mailbox(address)} {domain_of(challenger.site)}")
    return outbox.send_within_quota(excess, address, template, site=challenger.description, **context)


def home_of(tenant: Tenant) -> str:
    return f"{settings.UCAP_BASE_URL}/o/{tenant.uuid}/"


def domain_of(site: str) -> str:
    """What costs money to have more of, unlike subdomains and tenants."""
    return suffixes.registrable_domain(sites.host_of(site))


def mailbox(address: str) -> str:
    """One name for the spellings that usually reach the same person."""
    local, _, domain = address.rpartition("@")
    return f"{local.partition('+')[0].replace('.', '')}@{domain}"


def _share(tenant: Tenant) -> str:
    """An unconfirmed address may be a bystander's, so tenants from one domain share its quota."""
    return (
        str(tenant.uuid)
        if tenant.contact_confirmed
        else f"{mailbox(tenant.contact_email)} {tenant.first_domain}"
    )
