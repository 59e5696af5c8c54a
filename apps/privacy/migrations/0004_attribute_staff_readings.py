"""Files each earlier reading of records by staff under the organisations that then owned its sites."""

from typing import Any

from django.db import migrations, transaction
from django.db.models import Q

from apps.tenants import sites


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
    """The tenant with the most specific claim over a site, and any with claims beneath it."""
    key = sites.domain_key(pattern[2:]) if pattern.startswith("*.") else sites.origin_key(pattern)
    claims = apps.get_model("tenants.Claim").objects.filter(
        Q(ended_at=None) | Q(ended_at__gt=at), created_at__lte=at
    )
    above = claims.filter(site__in=sites.covering(key)).order_by("-site").values_list("tenant", flat=True)
    return [*above[:1], *claims.filter(sites.within(key)).values_list("tenant", flat=True)]


class Migration(migrations.Migration):
    dependencies = [("privacy", "0003_deletion")]

    operations = [migrations.RunPython(attribute_readings, migrations.RunPython.noop)]
