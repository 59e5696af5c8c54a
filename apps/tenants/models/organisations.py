from uuid import uuid4

from django.db import models
from django.utils import timezone

from apps.accounts.models import User


class Tenant(models.Model):
    """An organisation that runs websites."""

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    contact_email = models.EmailField()
    contact_confirmed = models.BooleanField(default=False)
    # The registrable domain of its first site.
    first_domain = models.CharField(max_length=253)
    quota_factor = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.first_domain


class Role(models.TextChoices):
    OWNER = "owner"
    MEMBER = "member"
    READ_ONLY = "read_only"


class Membership(models.Model):
    uuid = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE, db_index=False)
    user = models.ForeignKey(User, models.CASCADE)
    role = models.CharField(max_length=10, choices=Role)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "user"], name="one_membership")]
