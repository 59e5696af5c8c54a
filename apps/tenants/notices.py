"""Mail to tenants, within quotas, so that the portal cannot be turned on someone's mailbox."""

from typing import Any

from apps.core import outbox
from apps.core.quotas import Quota
from apps.tenants import sites, suffixes
from apps.tenants.models import Tenant

CONFIRMED_MAILS = Quota("mails to a tenant", 200)
UNCONFIRMED_MAILS = Quota("mails to an unconfirmed mailbox", 50)
# Only those who control something under a domain can use up its share.
OWNERSHIP_MAILS = Quota("mails to a mailbox about a domain", 20)


def notify(tenant: Tenant, template: str, **context: Any) -> None:
    if tenant.contact_confirmed:
        excess = CONFIRMED_MAILS.excess(tenant.uuid, tenant.quota_factor)
    else:
        excess = UNCONFIRMED_MAILS.excess(mailbox(tenant.contact_email))
    outbox.send_within_quota(excess, tenant.contact_email, template, **context)


def alert(address: str, site: str, template: str, **context: Any) -> None:
    """For news of ownership, which routine mail must not crowd out."""
    outbox.send_within_quota(
        ownership_excess(address, site), address, template, site=sites.describe(site), **context
    )


def ownership_excess(address: str, site: str) -> int:
    return OWNERSHIP_MAILS.excess(f"{mailbox(address)} {suffixes.registrable_domain(sites.host_of(site))}")


def mailbox(address: str) -> str:
    """One name for the spellings that usually reach the same person."""
    local, _, domain = address.lower().rpartition("@")
    return f"{local.partition('+')[0].replace('.', '')}@{domain}"
