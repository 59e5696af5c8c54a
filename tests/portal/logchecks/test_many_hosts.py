"""A check of a log that has many hosts of one domain."""

import pytest
from django.utils import timezone

from apps.logchecks.models import LogCheck
from apps.tenants.models import Claim
from tests.portal import world
from tests.portal.logchecks import logs
from tests.portal.visitors import member_of

HOSTS = ["a.example.org", "b.example.org", "c.eu.example.org"]


@pytest.fixture(params=["with ids", "without ids"])
def result(request, owner, fleet):
    world.claim_of(owner).update(site="org.example.")
    at, lines = world.ago(hours=1), []
    for host in HOSTS:
        uuid = logs.crawled(fleet, "/page", at, f"https://{host}")
        lines.append(logs.line("/page", at, uuid if request.param == "with ids" else None, host=host))
    return logs.paste(member_of(owner), *lines)


def is_shown(result):
    return len(logs.rows(result.visitor.get(result.path))) == len(HOSTS)


def test_the_lines_are_hidden_once_any_of_their_hosts_is_lost(result, owner, outsider):
    assert len(LogCheck.objects.get().claims) == 1
    assert is_shown(result)
    other = world.claim_of(outsider).get().tenant
    for site, stays in {
        "org.example.other./": True,
        "org.example.a./https:8443": True,
        "org.example.e.": True,
        "org.example.b./": False,
        "org.example.eu.": False,
    }.items():
        claim = Claim.objects.create(site=site, tenant=other)
        assert is_shown(result) == stays, site
        claim.delete()

    # Each host's own proof keeps it, without the domain's.
    tenant = world.claim_of(owner).get().tenant
    for site in ("org.example.a./", "org.example.b./", "org.example.eu."):
        claim = Claim.objects.create(site=site, tenant=tenant)
    world.claim_of(owner).update(ended_at=timezone.now())
    assert is_shown(result)
    claim.delete()
    assert not is_shown(result)
