"""The events that an organisation is told about when its data is redacted or deleted."""

from dataclasses import dataclass

from apps.privacy.models import RedactionRequest
from apps.tenants.events import TenantEvent


@dataclass(frozen=True)
class RedactionRequestDecided(TenantEvent):
    template = "request_decided"
    confidential = True

    request: RedactionRequest
    # Completes the mail's sentence "Your request for ...".
    what: str


@dataclass(frozen=True)
class OrganisationDeleted(TenantEvent):
    template = "organisation_deleted"
    confidential = False

    name: str
    # The email address of the owner who deleted it.
    by: str
