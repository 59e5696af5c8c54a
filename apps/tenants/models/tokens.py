"""Site tokens and their permissions."""

from typing import Any
from uuid import uuid4

from django.db import models
from django.utils import timezone

from apps.accounts.models import User
from apps.core.credentials import Credential
from apps.core.hooks import load_hook
from apps.tenants.models.organisations import Membership, Tenant


class Permission(models.TextChoices):
    READ_REQUESTS = "requests:read"
    READ_REPORTS = "reports:read"
    READ_EXCLUSIONS = "exclusions:read"
    WRITE_REPORTS = "reports:write"
    WRITE_EXCLUSIONS = "exclusions:write"
    WRITE_ORIGINS = "origins:write"
    WRITE_TOKENS = "tokens:write"


DEFAULT_PERMISSIONS = [Permission.READ_REQUESTS, Permission.WRITE_REPORTS, Permission.WRITE_EXCLUSIONS]


class SiteTokenManager(models.Manager["SiteToken"]):
    def live(self) -> models.QuerySet["SiteToken"]:
        """Return the tokens that have neither expired nor been revoked."""
        return self.filter(revoked_at=None, expires_at__gt=timezone.now())


class SiteToken(Credential):
    """A bearer token for the site API, which belongs to an organisation or to one of its members."""

    PREFIX = "ucap_site_"

    tenant = models.ForeignKey(Tenant, models.CASCADE)
    # Null for the organisation's own tokens. A member's are revoked with the membership.
    member = models.ForeignKey(Membership, models.SET_NULL, null=True)
    # Who made it, or its ancestor, in the portal. Its use counts towards that person's quotas.
    made_by = models.ForeignKey(User, models.SET_NULL, null=True)
    # Issued for the proof that made the tenant, or a successor of that one. No other manages members.
    is_first = models.BooleanField(default=False)
    parent = models.ForeignKey("self", models.CASCADE, null=True)
    successor = models.OneToOneField("self", models.SET_NULL, null=True, related_name="+")
    # The same for a token and all its successors.
    lineage = models.UUIDField(default=uuid4)
    name = models.CharField(max_length=100, blank=True)

    permissions = models.JSONField()
    # Site keys. Null covers all that the tenant owns, now and later.
    sites = models.JSONField(null=True)
    allowed_networks = models.JSONField(null=True)
    public_key = models.JSONField(null=True)

    expires_at = models.DateTimeField(db_index=True)
    # An expiry that its issuer chose, which rotation therefore cannot pass.
    final_expiry = models.DateTimeField(null=True)
    expiry_announced = models.BooleanField(default=False)
    revoked_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    objects = SiteTokenManager()

    def __str__(self) -> str:
        return self.name or ("First token" if self.is_first else f"Token {self.uuid.hex[:8]}")

    def save(self, *args: Any, **kwargs: Any) -> None:
        """Save the token. A new one raises NotFound if the organisation has been deleted."""
        if self._state.adding:
            load_hook("NEW_ACCESS_HOOK")(self.tenant_id)
        super().save(*args, **kwargs)

    @property
    def is_live(self) -> bool:
        return self.revoked_at is None and self.expires_at > timezone.now()


class UsedNonce(models.Model):
    """The nonce of a key-bound token's signature, kept until the signature is too old to be replayed."""

    digest = models.CharField(max_length=64, primary_key=True)
    used_at = models.DateTimeField(default=timezone.now, db_index=True)


MAX_TOKEN_SITES = 1000
MAX_NETWORKS = 100
