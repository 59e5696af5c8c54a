"""Organisations, their members, and invitations to join them."""

from typing import Any
from uuid import uuid4

from ada_url import idna_to_unicode
from django.db import models
from django.utils import timezone

from apps.accounts.models import User
from apps.core.hooks import load_hook
from apps.core.http.urls import absolute_url


class Tenant(models.Model):
    """An organisation that runs websites."""

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    # Its owners choose this freely, so it never proves who they are.
    name = models.CharField(max_length=80, blank=True)
    contact_email = models.EmailField(db_index=True)
    contact_confirmed = models.BooleanField(default=False)
    # The registrable domain of its first site or, until one is proved, of the first that it tried.
    first_domain = models.CharField(max_length=253)
    quota_factor = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return self.name or idna_to_unicode(self.first_domain)

    @property
    def is_proven(self) -> bool:
        """Return whether it has ever proved a site. Until then, it has the limits of an anonymous caller."""
        return self.claim_set.exists()


class Role(models.TextChoices):
    OWNER = "owner"
    MEMBER = "member"
    READ_ONLY = "read_only", "Read-only"


class Topic(models.TextChoices):
    """A group of events that a member or a webhook can subscribe to."""

    CASES = "cases"
    EXCLUSIONS = "exclusions"
    OWNERSHIP = "ownership"


DEFAULT_MAIL_TOPICS: dict[str, list[str]] = {
    Role.OWNER: list(Topic),
    Role.MEMBER: [Topic.CASES, Topic.EXCLUSIONS],
    Role.READ_ONLY: [],
}


class Membership(models.Model):
    """A user's role in an organisation."""

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE, db_index=False)
    user = models.ForeignKey(User, models.CASCADE)
    role = models.CharField(max_length=10, choices=Role)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "user"], name="one_membership")]

    def save(self, *args: Any, **kwargs: Any) -> None:
        """Save the membership. A new one raises NotFound if the organisation has been deleted."""
        if self._state.adding:
            load_hook("NEW_ACCESS_HOOK")(self.tenant_id)
        super().save(*args, **kwargs)

    @property
    def mail_topics(self) -> list[str]:
        """The topics that this member gets mail about: their own choice, or else their role's default."""
        try:
            return list(self.mailchoice.topics)
        except MailChoice.DoesNotExist:
            return DEFAULT_MAIL_TOPICS[self.role]


class MailChoice(models.Model):
    """The topics that a member has chosen to get mail about."""

    membership = models.OneToOneField(Membership, models.CASCADE, primary_key=True)
    topics = models.JSONField()

    class Meta:
        # The first migration of the `webhooks` app creates this table.
        db_table = "webhooks_mailchoice"


class Invitation(models.Model):
    """An invitation to join an organisation. It is deleted once it is answered.

    Its link is not a secret, because only the account with that address can use it.
    """

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE, db_index=False)
    email = models.EmailField(db_index=True)
    role = models.CharField(max_length=10, choices=Role)
    invited_by = models.ForeignKey(Membership, models.CASCADE)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "email"], name="one_invitation")]

    @property
    def link(self) -> str:
        return absolute_url("invitation", self.uuid)


MAX_QUOTA_FACTOR = 1000
