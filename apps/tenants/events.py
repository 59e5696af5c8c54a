"""The base class of every event that an organisation is told about, and this app's own events.

An event is a frozen dataclass. Its class attributes say how it is delivered, and its fields are the context
of its mail template. Pass it to a function in `notices` to send it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple
from uuid import UUID

from apps.core.mail.outbox import make_thread_headers
from apps.tenants.models import Claim, Dispute, HistoryRequest, SiteToken, Topic
from apps.tenants.overlaps import HeldSite


class WebhookSubject(NamedTuple):
    """The object that a webhook message is about."""

    uuid: UUID
    # Site keys. A webhook gets the message only if it covers all of them.
    sites: list[str]
    # The name of the API route that shows the object, given its uuid.
    route: str
    data: dict[str, Any]


@dataclass(frozen=True)
class TenantEvent:
    """Something that has happened to an organisation."""

    # The mail is `templates/mail/<template>.txt`. An event that only goes to webhooks has none.
    template: ClassVar[str]
    # A confidential mail quotes staff or names paths. A mailbox that may have a new owner does not get it.
    confidential: ClassVar[bool] = True
    # Members and webhooks subscribe to topics. An event without one reaches no subscriber.
    topic: ClassVar[Topic | None] = None
    # The message's `type`, which is public API. None sends nothing to webhooks.
    webhook_type: ClassVar[str | None] = None
    # Set this if the event can be announced again, but a webhook must get it only once.
    once_per_subject: ClassVar[bool] = False

    def get_mail_context(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def get_mail_headers(self) -> dict[str, str]:
        """Return the mail's own headers. By default they thread it with other mail about its subject."""
        return make_thread_headers(self.get_webhook_subject().uuid) if self.webhook_type else {}

    def get_webhook_subject(self) -> WebhookSubject:
        """Describe what changed. An event that has a `webhook_type` must implement this."""
        raise NotImplementedError


@dataclass(frozen=True)
class ClaimEvent(TenantEvent):
    topic = Topic.OWNERSHIP
    confidential = False

    claim: Claim

    def get_mail_context(self) -> dict[str, Any]:
        return super().get_mail_context() | {"site": self.claim.description}

    def get_webhook_subject(self) -> WebhookSubject:
        claim = self.claim
        data = {"origin_uuid": str(claim.uuid), "origin": claim.origin, "scope": claim.scope}
        return WebhookSubject(claim.uuid, [claim.site], "site_api:origin", data)


class ClaimGranted(ClaimEvent):
    """Any new claim. Only webhooks get this; `SiteEnrolled` is the mail that some new claims cause."""

    webhook_type = "claim.granted"


class ClaimEnded(ClaimEvent):
    """A lapse, a removal or a transfer. Only webhooks get this; the first two also cause `ClaimLapsed`."""

    webhook_type = "claim.ended"
    # An ended claim may be saved again.
    once_per_subject = True


@dataclass(frozen=True)
class SiteEnrolled(ClaimEvent):
    template = "claim_granted"

    held_by_others: Sequence[HeldSite]
    # The same host with or without `www`, if the claim leaves it out.
    www_variant: str | None


@dataclass(frozen=True)
class ClaimLapsed(ClaimEvent):
    """The mail for a claim that ended because its proof kept failing, or because its site was removed."""

    template = "claim_lapsed"

    # True if the organisation removed the site itself.
    removed: bool = False


class ClaimFailing(ClaimEvent):
    """Several checks of the proof in a row got no clear answer. Access is unchanged."""

    template = "claim_failing"
    webhook_type = "claim.failing"


class ClaimSuspended(ClaimEvent):
    """The proof has gone missing, so the site's records cannot be read until it is back."""

    template = "claim_suspended"
    webhook_type = "claim.suspended"


class ClaimRestored(ClaimEvent):
    """The proof of a failing or suspended claim has been seen again."""

    template = "claim_restored"
    webhook_type = "claim.restored"


@dataclass(frozen=True)
class DisputeEvent(TenantEvent):
    """An event for the organisation that holds the disputed site."""

    topic = Topic.OWNERSHIP
    confidential = False

    dispute: Dispute
    # The holder's other claims that pass with the site.
    also: Sequence[Claim]
    # The same host with or without `www`, if the holder keeps it either way.
    kept: str | None

    def get_mail_context(self) -> dict[str, Any]:
        return super().get_mail_context() | {"site": self.dispute.description}

    def get_webhook_subject(self) -> WebhookSubject:
        dispute = self.dispute
        data = {
            "dispute_uuid": str(dispute.uuid),
            "origin": dispute.origin,
            "scope": dispute.scope,
            "status": dispute.status,
        }
        return WebhookSubject(dispute.uuid, [dispute.site], "site_api:dispute", data)


@dataclass(frozen=True)
class DisputeOpened(DisputeEvent):
    template = "dispute_opened"
    webhook_type = "dispute.opened"
    # It is announced again if the mail quota held its mail back.
    once_per_subject = True

    challenge: dict[str, str]


class DisputeChanged(DisputeEvent):
    template = "dispute_changed"
    webhook_type = "dispute.changed"


@dataclass(frozen=True)
class ChallengerDisputeChanged(TenantEvent):
    """`DisputeChanged` for the challenger, who may not have an organisation yet."""

    template = "dispute_changed"
    confidential = False

    dispute: Dispute
    held_by_others: Sequence[HeldSite]
    www_variant: str | None

    def get_mail_context(self) -> dict[str, Any]:
        return super().get_mail_context() | {"side": "challenger"}


@dataclass(frozen=True)
class HistoryRequestDecided(TenantEvent):
    template = "request_history_decided"
    confidential = True

    request: HistoryRequest
    claim: Claim
    held_by_others: Sequence[HeldSite]
    retention_days: int


@dataclass(frozen=True)
class TokenExpiring(TenantEvent):
    template = "token_expiring"
    confidential = False

    token: SiteToken


@dataclass(frozen=True)
class OwnerAppointed(TenantEvent):
    """Staff have named an owner for an organisation that needed one."""

    template = "owner_appointed"
    confidential = False

    # The new owner's email address.
    owner: str


@dataclass(frozen=True)
class OwnerRefused(TenantEvent):
    """The contact's account was not made the owner, because it predates the domain's change of owner."""

    template = "owner_refused"
    confidential = False

    tenant_id: UUID
