from uuid import uuid4

from django.db import models
from django.utils import timezone

from apps.core.credentials import Credential
from apps.core.database import BytewiseTextField
from apps.tenants import sites


class Permission(models.TextChoices):
    READ_REQUESTS = "requests:read"
    WRITE_REPORTS = "reports:write"
    WRITE_EXCLUSIONS = "exclusions:write"
    WRITE_ORIGINS = "origins:write"
    WRITE_TOKENS = "tokens:write"


DEFAULT_PERMISSIONS = [Permission.READ_REQUESTS, Permission.WRITE_REPORTS, Permission.WRITE_EXCLUSIONS]


class Method(models.TextChoices):
    DNS = "dns"


class Tenant(models.Model):
    """An organisation that runs websites."""

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    contact_email = models.EmailField()
    created_at = models.DateTimeField(default=timezone.now)


class Challenged(models.Model):
    """A site, and the value whose publication there proves control of it."""

    site = BytewiseTextField(db_index=True)
    method = models.CharField(max_length=10, choices=Method)
    challenge_value = models.CharField(max_length=80)

    class Meta:
        abstract = True

    @property
    def origin(self) -> str:
        return sites.origin_of(self.site)

    @property
    def scope(self) -> str:
        return "domain" if sites.is_domain(self.site) else "origin"


class Claim(Challenged):
    """A period in which a tenant owned a site. It stays after it ends, because it decides who sees what."""

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.PROTECT)
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["site"], condition=models.Q(ended_at=None), name="one_owner_at_a_time"
            )
        ]


class SiteToken(Credential):
    PREFIX = "ucap_site_"

    tenant = models.ForeignKey(Tenant, models.CASCADE)
    parent = models.ForeignKey("self", models.CASCADE, null=True)
    permissions = models.JSONField()
    # Site keys. Null covers all that the tenant owns, now and later.
    sites = models.JSONField(null=True)
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)
    successor = models.OneToOneField("self", models.SET_NULL, null=True, related_name="+")


class AuthorizationStatus(models.TextChoices):
    PENDING = "pending"
    VALID = "valid"
    DISPUTED = "disputed"
    EXPIRED = "expired"


class Authorization(Challenged, Credential):
    """One attempt to prove control of a site. Its secret is the bearer for the calls under it."""

    PREFIX = "ucap_enroll_"

    contact_email = models.EmailField()
    # The token that asked to add this site to its tenant, if any.
    requested_by = models.ForeignKey(SiteToken, models.CASCADE, null=True)
    outcome = models.CharField(
        max_length=10, choices=AuthorizationStatus, default=AuthorizationStatus.PENDING
    )
    expires_at = models.DateTimeField()
    checks = models.PositiveIntegerField(default=0)
    next_check_at = models.DateTimeField(null=True, db_index=True)
    last_error = models.TextField(blank=True)
    last_error_code = models.CharField(max_length=30, blank=True)
    claim = models.ForeignKey(Claim, models.PROTECT, null=True)
    decided_at = models.DateTimeField(null=True)
    token_issued = models.BooleanField(default=False)

    @property
    def status(self) -> str:
        ran_out = self.outcome == AuthorizationStatus.PENDING and self.expires_at <= timezone.now()
        return AuthorizationStatus.EXPIRED.value if ran_out else self.outcome
