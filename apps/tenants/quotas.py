"""An organisation's daily quotas. Each is far above a large site's real use, and staff can raise it."""

from collections.abc import Iterable
from typing import NamedTuple

from apps.core.quotas import Quota
from apps.core.rate_limits import address_key
from apps.tenants.access import SiteCaller


class TenantQuota(NamedTuple):
    """A daily quota that is counted by organisation, person, origin and network address."""

    name: str
    per_tenant: int
    # These two limit someone who creates many organisations.
    per_origin: int
    per_address: int

    def consume(self, caller: SiteCaller, keys: Iterable[str] = ()) -> None:
        """Count one use by the caller on the given sites, or raise RateLimited."""
        factor = caller.tenant.quota_factor
        Quota(f"{self.name} for each organisation", self.per_tenant).consume(caller.tenant_id, factor)
        if caller.person_id:
            # This is counted too, so that joining more organisations does not raise a person's quota.
            Quota(f"{self.name} for each person", self.per_tenant).consume(caller.person_id, factor)
        for key in sorted(keys):
            Quota(f"{self.name} for each origin", self.per_origin).consume(key, factor)
        Quota(f"{self.name} from each address", self.per_address).consume(
            address_key(caller.actor.address), factor
        )


ENROLLMENTS = TenantQuota("enrollments", 1000, 0, 2000)
TOKENS = TenantQuota("new tokens", 1000, 0, 2000)
EXCLUSIONS = TenantQuota("exclusions", 2000, 500, 4000)
# These mail people who have not asked for it.
INVITATIONS = TenantQuota("invitations", 100, 0, 200)
UNPROVEN_INVITATIONS = TenantQuota("invitations before proving a site", 5, 0, 10)
# Staff have to handle each of these.
REPORTS = TenantQuota("reports", 100, 50, 200)
MESSAGES = TenantQuota("messages", 200, 100, 400)
REVIEW_REQUESTS = TenantQuota("requests for review", 50, 20, 100)
