"""The operator's signing keys: which are published, which one signs, and how they are rotated."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.core import audit
from apps.core.audit import SYSTEM, Actor, Event
from apps.core.database import locks
from apps.core.problems import Conflict
from apps.crawlers.models import SigningKey
from ucap.keys import PrivateKey

DIRECTORY_MAX_AGE = timedelta(hours=1)
# Verifiers are told to cache the directory for an hour; the second allows for a proxy that adds its own.
IMPORT_DELAY = 2 * DIRECTORY_MAX_AGE
# Long enough for a verifier that caches the directory for a day, whatever its headers say.
ROTATION_DELAY = timedelta(days=2)
# Longer than any lease, so a key stays published until every signature made with it has expired.
OVERLAP = timedelta(days=1)
# "At once" is backdated by this much, so that it also holds on a node whose clock is behind.
CLOCK_MARGIN = timedelta(minutes=10)


def list_published_keys() -> QuerySet[SigningKey]:
    """Return the keys in the public directory, the last to start signing first."""
    still_published = Q(withdrawn_at=None) | Q(withdrawn_at__gt=timezone.now())
    return SigningKey.objects.filter(still_published).order_by("-starts_at")


def get_current_key() -> SigningKey:
    """Return the key that signs now."""
    return list_published_keys().filter(starts_at__lte=timezone.now())[0]


def describe_keys() -> list[tuple[SigningKey, str]]:
    """Return each published key with a description of its state, such as "signs now"."""
    current = get_current_key()

    def state(key: SigningKey) -> str:
        if key == current:
            return "signs now"
        if key.starts_at > current.starts_at:
            return f"signs from {key.starts_at:%Y-%m-%d %H:%M} UTC"
        return f"published until {key.withdrawn_at:%Y-%m-%d %H:%M} UTC"

    return [(key, state(key)) for key in list_published_keys()]


def issue_current_key() -> SigningKey:
    """Return the key that signs now, and mark it as handed out to a crawler."""
    key = get_current_key()
    if not key.handed_out:
        with transaction.atomic():
            # An import may be about to drop this key, as one that nobody has used.
            locks.lock_until_commit("keyring")
            key = get_current_key()
            SigningKey.objects.filter(pk=key.pk).update(handed_out=True)
    return key


@transaction.atomic
def import_key(actor: Actor, key: PrivateKey, *, at_once: bool = False) -> SigningKey:
    """Publish an existing key in place of any unused ones.

    It signs after `IMPORT_DELAY`, or now if `at_once` is set or no other key is in use.
    """
    locks.lock_until_commit("keyring")
    if known := SigningKey.objects.filter(key_id=key.key_id).first():
        if known.withdrawn_at:
            raise Conflict("That key was retired or replaced here, and cannot be used again.")
        return known
    _withdraw_keys(actor, list_published_keys().filter(handed_out=False))
    in_use = list_published_keys().exists()
    return _create_key(actor, key, IMPORT_DELAY if in_use and not at_once else timedelta(0), imported=True)


@transaction.atomic
def rotate_key(actor: Actor) -> SigningKey:
    """Publish a new key now, and sign with it once every cached directory has it."""
    locks.lock_until_commit("keyring")
    newest = list_published_keys()[0]
    if newest.starts_at > timezone.now():
        raise Conflict(
            f"A new key is already published, and signs from {newest.starts_at:%Y-%m-%d %H:%M} UTC."
        )
    return _create_key(actor, PrivateKey.generate(), ROTATION_DELAY)


@transaction.atomic
def rotate_and_erase_keys() -> None:
    """Rotate on schedule, and erase the private half of each key that has been withdrawn."""
    locks.lock_until_commit("keyring")
    now, newest = timezone.now(), list_published_keys()[0]
    due_at = newest.starts_at + timedelta(days=settings.UCAP_KEY_ROTATION_DAYS) - ROTATION_DELAY
    # An imported key may be registered with verifiers that never read our directory.
    if due_at <= now and not newest.imported:
        rotate_key(SYSTEM)
    for key in SigningKey.objects.filter(withdrawn_at__lt=now - CLOCK_MARGIN):
        if key.seed:
            SigningKey.objects.filter(pk=key.pk).update(seed=b"")


@transaction.atomic
def replace_keys(actor: Actor) -> SigningKey:
    """Withdraw every key and sign with a new one now, as after a leak.

    Sites that have cached the directory cannot verify the new key until they fetch it again.
    """
    locks.lock_until_commit("keyring")
    _withdraw_keys(actor, list_published_keys())
    return _create_key(actor, PrivateKey.generate(), timedelta(0))


@transaction.atomic
def create_first_key(**kwargs: Any) -> None:
    """Create a key if there is none. This runs on `post_migrate`."""
    if not SigningKey.objects.exists():
        _create_key(SYSTEM, PrivateKey.generate(), timedelta(0))


def _create_key(actor: Actor, key: PrivateKey, delay: timedelta, *, imported: bool = False) -> SigningKey:
    starts_at = timezone.now() + delay
    # The key that signs now does so until this one starts, even if another was meant to follow it.
    last_to_start = (
        list_published_keys().filter(starts_at__lte=timezone.now()).values_list("pk", flat=True)[:1]
    )
    outgoing = list_published_keys().filter(Q(withdrawn_at=None) | Q(pk__in=list(last_to_start)))
    outgoing.update(withdrawn_at=starts_at + OVERLAP)
    first_use = starts_at if list_published_keys().exists() else starts_at - CLOCK_MARGIN
    audit.record(actor, Event.KEY_ADDED, key.key_id, imported=imported, starts_at=starts_at.isoformat())
    return SigningKey.objects.create(key_id=key.key_id, seed=key.seed, imported=imported, starts_at=first_use)


def _withdraw_keys(actor: Actor, keys: QuerySet[SigningKey]) -> None:
    for key in keys:
        key.withdrawn_at = timezone.now() - CLOCK_MARGIN
        key.save(update_fields=["withdrawn_at"])
        audit.record(actor, Event.KEY_WITHDRAWN, key.key_id)
