"""The events that the owner of an excluded or limited site is told about."""

from dataclasses import dataclass

from apps.exclusions.models import Policy
from apps.tenants.events import TenantEvent, WebhookSubject
from apps.tenants.models import Topic


@dataclass(frozen=True)
class ExclusionEvent(TenantEvent):
    topic = Topic.EXCLUSIONS
    confidential = True

    policy: Policy

    def get_webhook_subject(self) -> WebhookSubject:
        policy = self.policy
        data = {"exclusion_uuid": str(policy.uuid), "status": policy.status, "action": policy.action.value}
        return WebhookSubject(policy.uuid, [policy.site], "site_api:exclusion", data)


@dataclass(frozen=True)
class ExclusionActive(ExclusionEvent):
    template = "exclusion_active"
    webhook_type = "exclusion.active"

    # The names of the crawler classes that no exclusion stops.
    not_covered: list[str]
    # The same host with or without `www`, if no exclusion covers it.
    left_out: str
    # The same policy on that host, which has had no mail of its own.
    twin: Policy | None


@dataclass(frozen=True)
class ExclusionRevoked(ExclusionEvent):
    template = "exclusion_revoked"
    webhook_type = "exclusion.revoked"

    twin: Policy | None


class ExclusionRejected(ExclusionEvent):
    template = "exclusion_rejected"
    webhook_type = "exclusion.rejected"


class ExclusionBreached(ExclusionEvent):
    template = "exclusion_breached"
    webhook_type = "exclusion.breached"
