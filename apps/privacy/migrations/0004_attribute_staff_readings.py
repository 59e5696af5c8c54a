"""Files each earlier reading of records by staff under the organisations that then owned its sites.

Site keys are built here as version 1 stored them, so that later changes to the apps cannot affect this.
"""

from typing import Any

from django.db import migrations, transaction
from django.db.models import Q


@transaction.atomic
def attribute_readings(apps: Any, schema_editor: Any) -> None:
    permit = apps.get_model("core.ChangePermit").objects.create()
    entries = apps.get_model("core.AuditEntry").objects
    # The exclusion lets the database use its partial index of events.
    readings = entries.exclude(event="api.call").filter(event="records.read_by_staff", tenant=None)
    for entry in list(readings):
        owners = {owner for pattern in entry.detail["sites"] for owner in _owners(apps, pattern, entry.at)}
        for tenant in owners:
            entry.tenant = tenant
            entry.save()
            # Each further organisation gets a copy.
            entry.pk = None
    permit.delete()


def _owners(apps: Any, pattern: str, at: Any) -> list[Any]:
    """Return the tenant with the most specific claim over a site, and any with claims beneath it."""
    key = _site_key(pattern)
    claims = apps.get_model("tenants.Claim").objects.filter(
        Q(ended_at=None) | Q(ended_at__gt=at), created_at__lte=at
    )
    domains = [key[: end + 1] for end, character in enumerate(key) if character == "."]
    # "/" follows "." in ASCII, so this range holds every key that starts with the domain's.
    within = Q(site__gte=key, site__lt=f"{key[:-1]}/") if key.endswith(".") else Q(site=key)
    above = claims.filter(site__in=[key, *domains]).order_by("-site").values_list("tenant", flat=True)
    return [*above[:1], *claims.filter(within).values_list("tenant", flat=True)]


def _site_key(pattern: str) -> str:
    """Return `org.example.` for `*.example.org`, and `org.example./` for `https://example.org`."""
    if pattern.startswith("*."):
        return _domain_key(pattern[2:])
    scheme, _, authority = pattern.partition("://")
    host, colon, port = authority.rpartition(":")
    if not colon or port.endswith("]"):
        return f"{_domain_key(authority)}/"
    return f"{_domain_key(host)}/{scheme}:{port}"


def _domain_key(host: str) -> str:
    return ".".join(reversed(host.split("."))) + "."


class Migration(migrations.Migration):
    dependencies = [("privacy", "0003_deletion")]

    operations = [migrations.RunPython(attribute_readings, migrations.RunPython.noop)]
