"""Received mail, bounces, and how far the IMAP mailbox has been read. Only staff see these rows."""

from uuid import uuid4

from django.db import models
from django.utils import timezone

from apps.cases.models import Case, HistoryEntry, PrivateNote
from apps.core.database.encryption import EncryptedField


class State(models.TextChoices):
    WAITING = "waiting"
    IN_CASE = "in_case", "In a case"
    SET_ASIDE = "set_aside", "Set aside"


class Reason(models.TextChoices):
    """Why a mail is waiting, or was set aside."""

    UNREADABLE = "unreadable", "It could not be read"
    TOO_LARGE = "too_large", "It is too large, so only its start is here. All of it is in the mailbox"
    NO_SENDER = "no_sender", "It has no address that we could answer"
    FROM_STAFF = "from_staff", "It is from a member of staff"
    NO_CASE = "no_case", "Its reply address is wrong, or that case no longer takes mail"
    SPAM = "spam", "The mail server marked it as spam"
    BULK = "bulk", "A program or a mailing list sent it"
    FLOOD = "flood", "It is over a daily limit"
    AUTOMATIC_REPLY = "automatic_reply", "It is an automatic reply"
    OWN_MAIL = "own_mail", "The portal itself sent it"
    BOUNCE = "bounce", "It is a bounce"
    DISCARDED = "discarded", "Staff discarded it"


class ReceivedMailManager(models.Manager["ReceivedMail"]):
    def get_queryset(self) -> models.QuerySet["ReceivedMail"]:
        """Leave out the original and its preview, which few pages need."""
        return super().get_queryset().defer("original", "preview")


class ReceivedMail(models.Model):
    uuid = models.UUIDField(primary_key=True, default=uuid4)
    # The same for each delivery of one mail. It outlives a redaction, so the mail is not taken again.
    fingerprint = models.CharField(max_length=32, unique=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    size = models.PositiveIntegerField()
    state = models.CharField(max_length=10, choices=State)
    reason = models.CharField(max_length=20, choices=Reason, blank=True)
    set_aside_at = models.DateTimeField(null=True)
    # Mail in a case expires with its entry or note. Mail that is only about the case outlives it.
    case = models.ForeignKey(Case, models.SET_NULL, null=True, related_name="mail")
    entry = models.ForeignKey(HistoryEntry, models.CASCADE, null=True, related_name="mail")
    note = models.ForeignKey(PrivateNote, models.CASCADE, null=True, related_name="mail")
    # As the mail says. Anyone can write any sender.
    sender = models.TextField(blank=True)
    subject = models.TextField(blank=True)
    # The earlier mail that a reply quotes.
    quoted = models.TextField(blank=True)
    # The origins, IP addresses and request ids that it names.
    origins = models.JSONField(default=list)
    addresses = models.JSONField(default=list)
    request_uuids = models.JSONField(default=list)
    # Files that were over a limit, and so are only in the original.
    files_left_out = models.PositiveSmallIntegerField(default=0)
    has_original = models.BooleanField(default=True)
    original = EncryptedField(null=True)
    # Only for a large original, and erased with it. See `previews.py`.
    preview = EncryptedField(null=True)

    objects = ReceivedMailManager()

    class Meta:
        indexes = [models.Index(fields=["state", "created_at"], name="mail_by_state")]


class Bounce(models.Model):
    """A mail about a case that did not reach its reporter."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="bounces")
    # None if our own mail server refused the mail.
    mail = models.ForeignKey(ReceivedMail, models.SET_NULL, null=True, related_name="+")
    recipient = models.TextField(blank=True)
    reason = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)


class Mailbox(models.Model):
    """How far one IMAP folder has been read. A restored database goes back, and reads the rest again."""

    name = models.CharField(primary_key=True, max_length=32)
    uid_validity = models.BigIntegerField(default=0)
    last_uid = models.BigIntegerField(default=0)
    # False until the mail that the folder held at first, or when it was renumbered, has been gone through.
    caught_up = models.BooleanField(default=False)
    fetched_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)
