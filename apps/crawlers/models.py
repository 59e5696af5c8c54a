"""Crawler classes, their fleet tokens and instances, and the operator's signing keys."""

from typing import Any

import msgspec
from django.conf import settings
from django.db import models
from django.utils import timezone

from apps.core.credentials import Credential
from apps.core.database.encryption import EncryptedField
from ucap.keys import PrivateKey
from ucap.urls import MAX_HOST_LENGTH
from ucap.usage import Use
from ucap.wire import AgentForm, Conduct, Platform

ALL_CLASSES = "all"
MAX_TEXT_LENGTH = 2000
MAX_USER_AGENT_LENGTH = 300
MAX_TOKEN_LENGTH = 60
MAX_SOFTWARE_LENGTH = 100

USE_LABELS = {
    Use.SEARCH: "search results",
    Use.AI_INPUT: "input to AI answers",
    Use.AI_TRAIN: "training AI models",
    Use.OTHER: "other purposes",
}


def default_platforms() -> list[dict[str, Any]]:
    """Return well-known services that give each customer a host under one domain."""
    domains = {
        "Blogger": "blogspot.com",
        "GitHub Pages": "github.io",
        "Shopify": "myshopify.com",
        "Wix": "wixsite.com",
        "WordPress.com": "wordpress.com",
    }
    return [{"name": name, "domains": [domain], "delay_seconds": 1.0} for name, domain in domains.items()]


class CrawlerClass(models.Model):
    """One kind of traffic that the operator sends, which a site can exclude on its own."""

    name = models.SlugField(unique=True)
    signature_agent = models.CharField(max_length=20, default=AgentForm.STRING.value)
    # The guarantee of an active exclusion depends on it, so it changes only while no policy binds the class.
    covered = models.BooleanField(default=True)
    # A person asks for each fetch, and waits for it. Such a class is not covered.
    user_initiated = models.BooleanField(default=False)
    # Whether a live block pauses it. It changes in one transaction with the feed.
    paused = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    retired_at = models.DateTimeField(null=True)
    # The time of the newest `RobotsRefresh`. Each sync reads this row anyway, so it costs no query.
    robots_refreshed_at = models.DateTimeField(null=True)

    # What the bot page says of it. Only the operator knows these three, so they start empty.
    purpose = models.TextField(blank=True, default="")
    fetches = models.TextField(blank=True, default="")
    use_of_results = models.TextField(blank=True, default="")
    # Empty for the default, whose link follows the portal's address.
    user_agent = models.CharField(max_length=MAX_USER_AGENT_LENGTH, blank=True, default="")
    robots_token = models.CharField(max_length=MAX_TOKEN_LENGTH)
    # The networks that it sends from, in CIDR notation.
    addresses = models.JSONField(default=list)
    # What it uses content for, as values of `ucap.usage.Use`.
    uses = models.JSONField(default=list)

    # What the bot page promises, and the SDK's adapters keep.
    obeys_robots_txt = models.BooleanField(default=True)
    host_delay_seconds = models.FloatField(default=1.0)
    platforms = models.JSONField(default=default_platforms)
    backs_off = models.BooleanField(default=True)
    renders_pages = models.BooleanField(default=False)

    @property
    def effective_user_agent(self) -> str:
        return self.user_agent or f"{self.robots_token}/1.0 (+{settings.UCAP_BASE_URL}/bot)"

    @property
    def use_labels(self) -> list[str]:
        return [USE_LABELS[Use(use)] for use in self.uses]

    @property
    def conduct(self) -> Conduct:
        """The class's promises, in the form that the SDK receives at each sync."""
        return Conduct(
            user_agent=self.effective_user_agent,
            robots_token=self.robots_token,
            obeys_robots_txt=self.obeys_robots_txt,
            host_delay_seconds=self.host_delay_seconds,
            platforms=msgspec.convert(self.platforms, tuple[Platform, ...]),
            backs_off=self.backs_off,
            renders_pages=self.renders_pages,
            uses=tuple(self.uses),
            user_initiated=self.user_initiated,
        )


class FleetToken(Credential):
    """The bearer token with which a class's instances call the fleet API."""

    PREFIX = "ucap_fleet_"

    crawler_class = models.ForeignKey(CrawlerClass, models.PROTECT)
    revoked_at = models.DateTimeField(null=True)


class SigningKey(models.Model):
    """A key that is published until `withdrawn_at`. The one with the latest past `starts_at` signs."""

    key_id = models.CharField(max_length=43, primary_key=True)
    seed = EncryptedField()
    imported = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    starts_at = models.DateTimeField()
    handed_out = models.BooleanField(default=False)
    withdrawn_at = models.DateTimeField(null=True)

    @property
    def private_key(self) -> PrivateKey:
        return PrivateKey(self.seed)


class Instance(models.Model):
    """One running crawler process. Its times are all by the database's clock."""

    uuid = models.UUIDField()
    token = models.ForeignKey(FleetToken, models.PROTECT, db_index=False)
    # The User-Agent of its first sync.
    software = models.CharField(max_length=MAX_SOFTWARE_LENGTH, blank=True)
    # The IP address of its first sync.
    address = models.GenericIPAddressField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    last_sync_at = models.DateTimeField()
    lease_expires_at = models.DateTimeField()
    acknowledged = models.BigIntegerField()
    unshipped_since = models.DateTimeField(null=True)
    released_at = models.DateTimeField(null=True)
    # False once the lease is known to be over. It is indexed instead of the expiry, which every sync updates.
    present = models.BooleanField(default=True)
    # Once not `present`: when the next instance from its token and address started, if within its lease.
    replaced_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["created_at"], condition=models.Q(present=True), name="present_instances"),
            models.Index(fields=["token", "address", "created_at"], name="instances_by_sender"),
        ]
        constraints = [models.UniqueConstraint(fields=["token", "uuid"], name="one_row_per_instance")]


class IncompletePeriod(models.Model):
    """A period, `gaps.PERIOD` long, with a request whose record the portal rejected."""

    starts_at = models.DateTimeField(unique=True)


class RobotsRefresh(models.Model):
    """An owner's request that every instance fetch a site's robots.txt again."""

    host = models.CharField(max_length=MAX_HOST_LENGTH)
    includes_subdomains = models.BooleanField()
    requested_at = models.DateTimeField(unique=True)
