"""Authorizations, which are attempts to prove a site, and the disputes that they open."""

from datetime import datetime, timedelta
from uuid import UUID, uuid4

from django.db import models
from django.utils import timezone

from apps.core.credentials import Credential
from apps.tenants import sites
from apps.tenants.models.claims import Challenged, Claim
from apps.tenants.models.organisations import Membership, Tenant
from apps.tenants.models.tokens import SiteToken

# How long after a proof its token can be collected. A proof only shows who controlled the site at the time.
COLLECTION_WINDOW = timedelta(days=7)
# Long enough for a slow DNS change. Any longer, and a forgotten record could outlive a sale of the site.
RESTART_WINDOW = timedelta(days=7)
# The `last_error_code` of an attempt that its organisation gave up.
CANCELLED = "cancelled"


class AuthorizationStatus(models.TextChoices):
    PENDING = "pending"
    VALID = "valid"
    DISPUTED = "disputed"
    EXPIRED = "expired"


class Authorization(Challenged, Credential):
    """One attempt to prove control of a site. Its secret is the bearer for the calls under it."""

    PREFIX = "ucap_enroll_"

    # Null for a stranger's, until its proof makes a tenant.
    tenant = models.ForeignKey(Tenant, models.CASCADE, null=True, db_index=False)
    # The token, or else the signed-in member, that asked to add this site to its tenant.
    requested_by = models.ForeignKey(SiteToken, models.CASCADE, null=True)
    member = models.ForeignKey(Membership, models.SET_NULL, null=True)
    # The organisation, person or network address whose limits its checks count towards.
    requester = models.CharField(max_length=50)
    outcome = models.CharField(
        max_length=10, choices=AuthorizationStatus, default=AuthorizationStatus.PENDING
    )
    expires_at = models.DateTimeField()
    claim = models.ForeignKey(Claim, models.PROTECT, null=True)
    decided_at = models.DateTimeField(null=True)
    token_issued = models.BooleanField(default=False)

    contact_email = models.EmailField()
    contact_confirmed = models.BooleanField(default=False)
    code_hash = models.CharField(max_length=32, blank=True)
    code_sent_at = models.DateTimeField(null=True)
    wrong_codes = models.PositiveIntegerField(default=0)

    class Meta:
        indexes = [models.Index(fields=["tenant", "site", "created_at"], name="attempts_of_a_tenant")]

    @property
    def status(self) -> str:
        """Return `outcome`, or "expired" for a pending authorization that has run out of time."""
        ran_out = self.outcome == AuthorizationStatus.PENDING and self.expires_at <= timezone.now()
        return AuthorizationStatus.EXPIRED.value if ran_out else self.outcome

    @property
    def can_continue(self) -> bool:
        """Return whether a member may ask for another check of the same value, even after it has expired."""
        if self.requested_by_id or self.outcome != AuthorizationStatus.PENDING:
            return False
        return timezone.now() < self.usable_until

    @property
    def usable_until(self) -> datetime:
        return max(self.expires_at, self.created_at + RESTART_WINDOW)

    @property
    def mailbox_confirmed(self) -> bool:
        return bool(
            self.contact_confirmed or self.member_id or (self.tenant and self.tenant.contact_confirmed)
        )

    @property
    def is_too_old(self) -> bool:
        """Return whether it is too late to collect a token or confirm a code with this authorization."""
        if self.claim and self.decided_at:
            return bool(self.claim.ended_at) or timezone.now() > self.decided_at + COLLECTION_WINDOW
        return self.status == AuthorizationStatus.EXPIRED


class DisputeStatus(models.TextChoices):
    OPEN = "open"
    WITH_STAFF = "with_staff"
    # The holder or staff have said yes. The site transfers once the challenger's proof is seen again.
    CONCEDED = "conceded"
    TRANSFERRED = "transferred"
    DISMISSED = "dismissed"
    # The holder lost the site in another way, so the challenger's proof was considered anew.
    SUPERSEDED = "superseded"


class Dispute(Challenged):
    """Someone has proved control of a site that another organisation holds.

    The inherited challenge is the fresh one that the holder must publish.
    """

    UNRESOLVED = (DisputeStatus.OPEN, DisputeStatus.WITH_STAFF, DisputeStatus.CONCEDED)

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    claim = models.ForeignKey(Claim, models.CASCADE, related_name="disputes")
    challenger = models.ForeignKey(Authorization, models.CASCADE, related_name="disputes")
    status = models.CharField(max_length=20, choices=DisputeStatus, default=DisputeStatus.OPEN)
    # The deadline runs from the notice, which the holder's quota of mail can delay.
    holder_told = models.BooleanField(default=False)
    holder_proved_at = models.DateTimeField(null=True)
    deadline = models.DateTimeField()
    # Why staff decided as they did. Both sides read it.
    message = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["status", "created_at"], name="dispute_desk")]

    @property
    def unresolved(self) -> bool:
        return self.status in self.UNRESOLVED

    @property
    def is_for_main_address(self) -> bool:
        """Return whether the challenger was granted a domain, and disputes only its own name or `www`."""
        return self.site != self.challenger.site

    def concerns(self, tenant_id: UUID, site: str) -> bool:
        """Return whether that organisation could lose that site in this dispute."""
        if tenant_id != self.claim.tenant_id:
            return False
        if self.is_for_main_address:
            return site in sites.main_addresses(self.challenger.site)
        return sites.covers(self.site, site)
