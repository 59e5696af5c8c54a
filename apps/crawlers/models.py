from django.db import models
from django.utils import timezone

from apps.core.credentials import Credential
from apps.core.sealing import SealedField
from ucap.keys import PrivateKey
from ucap.wire import AgentForm

ALL_CLASSES = "all"


class CrawlerClass(models.Model):
    """One kind of traffic that the operator sends, which a site can exclude on its own."""

    name = models.SlugField(unique=True)
    signature_agent = models.CharField(max_length=20, default=AgentForm.DICTIONARY.value)
    # Fixed at creation: the guarantee of an active exclusion depends on it.
    covered = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now)


class FleetToken(Credential):
    PREFIX = "ucap_fleet_"

    crawler_class = models.ForeignKey(CrawlerClass, models.PROTECT)
    revoked_at = models.DateTimeField(null=True)


class SigningKey(models.Model):
    """In the directory from its creation until `withdrawn_at`. The latest one to have started signs."""

    key_id = models.CharField(max_length=43, primary_key=True)
    seed = SealedField()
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
    last_sync_at = models.DateTimeField()
    lease_expires_at = models.DateTimeField()
    acknowledged = models.BigIntegerField()
    unshipped_since = models.DateTimeField(null=True)
    released_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["token", "uuid"], name="one_row_per_instance")]
