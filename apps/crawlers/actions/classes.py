"""Writes to crawler classes and their fleet tokens, without permission checks."""

import re
from typing import Any

from django.db import transaction
from django.utils import timezone

from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.database import locks
from apps.core.hooks import load_hook
from apps.core.problems import Conflict, Problem
from apps.crawlers import keyring, profiles
from apps.crawlers.models import ALL_CLASSES, CrawlerClass, FleetToken


@transaction.atomic
def add_crawler_class(actor: Actor, name: str, *, covered: bool, **profile: Any) -> CrawlerClass:
    """Create a class. `profile` takes the fields in `profiles.FIELD_CLEANERS`."""
    name = name.strip().lower()
    if name == ALL_CLASSES or not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,49}", name):
        raise Problem(f'A class name is up to 50 letters, digits, "-" and "_", and is not "{ALL_CLASSES}".')
    others = _lock_classes()
    if any(other.name == name and other.retired_at for other in others):
        raise Conflict(f"The class {name} is retired, and its records keep that name. Choose another.")
    if any(other.name == name for other in others):
        raise Conflict(f"The class {name} exists. Choose another name, or issue it another token.")
    crawler_class = CrawlerClass(name=name, covered=covered)
    chosen = profiles.apply_profile(crawler_class, profile, others)
    crawler_class.save()
    chosen["covered"] = crawler_class.covered
    audit.record(actor, Event.CRAWLER_CLASS_ADDED, name, **chosen)
    return crawler_class


@transaction.atomic
def change_crawler_class(actor: Actor, crawler_class: CrawlerClass, **profile: Any) -> CrawlerClass:
    """Change what a class says and promises. Its instances follow at their next sync."""
    others = [other for other in _lock_classes() if other != crawler_class]
    crawler_class = CrawlerClass.objects.select_for_update().get(pk=crawler_class.pk)
    before = {name: getattr(crawler_class, name) for name in ("covered", *profiles.FIELD_CLEANERS)}
    if changed := profiles.apply_profile(crawler_class, profile, others):
        if "covered" in changed and load_hook("CLASS_POLICIES_HOOK")(crawler_class.name):
            raise Conflict(
                f"Sites have been told that their exclusions stop {crawler_class.name}, and they would not "
                "stop a user-initiated class. Add another class for fetches that a person asks for."
            )
        crawler_class.save(update_fields=changed)
        was = {name: before[name] for name in changed}
        audit.record(actor, Event.CRAWLER_CLASS_CHANGED, crawler_class.name, **changed, was=was)
    return crawler_class


@transaction.atomic
def issue_fleet_token(actor: Actor, crawler_class: CrawlerClass) -> tuple[FleetToken, str]:
    """Create a fleet token, and return it with its secret."""
    if any(each == crawler_class and each.retired_at for each in _lock_classes()):
        raise Conflict(f"The class {crawler_class.name} is retired. Add another class.")
    token = FleetToken(crawler_class=crawler_class)
    secret = token.generate_secret()
    token.save()
    audit.record(actor, Event.FLEET_TOKEN_ISSUED, token.uuid, crawler_class=crawler_class.name)
    return token, secret


@transaction.atomic
def revoke_fleet_token(actor: Actor, token: FleetToken, *, leaked: bool) -> None:
    """Revoke a token. Leases that were granted with it run until they expire.

    If it `leaked`, replace the signing keys too, because its holder could fetch the current one.
    """
    token.revoked_at = timezone.now()
    token.save(update_fields=["revoked_at"])
    audit.record(actor, Event.FLEET_TOKEN_REVOKED, token.uuid, leaked=leaked)
    if leaked:
        keyring.replace_keys(actor)


@transaction.atomic
def retire_crawler_class(actor: Actor, crawler_class: CrawlerClass) -> None:
    """Revoke a class's tokens, and publish it as retired. Its records and its names stay."""
    _lock_classes()
    if not CrawlerClass.objects.filter(pk=crawler_class.pk, retired_at=None).update(
        retired_at=timezone.now()
    ):
        raise Conflict(f"The class {crawler_class.name} is already retired.")
    for token in FleetToken.objects.filter(crawler_class=crawler_class, revoked_at=None):
        revoke_fleet_token(actor, token, leaked=False)
    audit.record(actor, Event.CRAWLER_CLASS_RETIRED, crawler_class.name)


def _lock_classes() -> list[CrawlerClass]:
    """Return every class. Until commit, no other transaction adds one or changes a profile."""
    locks.lock_until_commit("crawler-classes")
    return list(CrawlerClass.objects.order_by("name"))
