"""Checks that text for both sides of a dispute names neither."""

from ada_url import idna_to_unicode

from apps.core.anonymity import find_name
from apps.core.problems import Invalid
from apps.tenants import sites
from apps.tenants.models import Dispute, Membership, Tenant


def require_anonymous_reason(message: str, dispute: Dispute) -> None:
    """Raise Invalid if the message has either side's name, id, email addresses or other domains."""
    names = {dispute.challenger.contact_email}
    for tenant in filter(None, (dispute.claim.tenant, dispute.challenger.tenant)):
        names |= _list_identifiers(tenant)
    # Both sides know the disputed site, and an organisation is often named after it.
    host = sites.host_of(dispute.site)
    known = f"{host} {idna_to_unicode(host)}"
    if name := find_name(message, (name for name in names if not find_name(known, [name]))):
        raise Invalid({"/message": f"This names {name}, which tells one side who the other is. Remove it."})


def _list_identifiers(tenant: Tenant) -> set[str]:
    members = Membership.objects.filter(tenant=tenant).values_list("user__email", flat=True)
    keys = tenant.claim_set.values_list("site", flat=True)
    domains = {sites.registrable_domain(sites.host_of(key)) for key in keys}
    return {
        tenant.name,
        str(tenant.uuid),
        tenant.contact_email,
        *members,
        *domains,
        *map(idna_to_unicode, domains),
    }
