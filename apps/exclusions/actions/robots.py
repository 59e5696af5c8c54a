"""Asking the crawlers to read a site's robots.txt again."""

from django.db import transaction

from apps.core import audit
from apps.core.audit import Event
from apps.core.rate_limits import HOUR, Limit
from apps.crawlers import robots_refreshes
from apps.crawlers.models import RobotsRefresh
from apps.tenants import sites
from apps.tenants.access import SiteCaller
from apps.tenants.models import Permission

# Room to correct a file several times. Each request costs the site one fetch by each instance.
SITE_LIMIT = Limit("site-robots-refreshes", 10, HOUR)
# Every instance is sent each request, so one organisation's many sites are bounded too.
TENANT_LIMIT = Limit("robots-refreshes", 200, HOUR)


@transaction.atomic
def refresh_robots(caller: SiteCaller, site: str) -> RobotsRefresh:
    """Make every instance fetch the site's robots.txt again, before its next request to the site."""
    caller.require_permission(Permission.WRITE_EXCLUSIONS)
    caller.require_site(site)
    host = sites.host_of(site)
    SITE_LIMIT.increment(f"{caller.tenant_id}/{host}").enforce()
    TENANT_LIMIT.increment(caller.tenant_id).enforce()
    refresh = robots_refreshes.add_refresh(host, includes_subdomains=sites.is_domain(site))
    audit.record(caller.actor, Event.ROBOTS_REFRESH_REQUESTED, host, site=sites.pattern(site))
    return refresh
