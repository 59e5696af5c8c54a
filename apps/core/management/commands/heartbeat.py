"""`ucap-portal heartbeat`."""

import time
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from redis import RedisError

from apps.core.jobs.scheduling import last_heartbeat

# Exclusions are propagated twice a second.
MAX_HEARTBEAT_AGE_SECONDS = 60


class Command(BaseCommand):
    help = "Fail unless a worker has propagated exclusions in the last minute."
    requires_system_checks: list[str] = []

    def handle(self, **options: Any) -> None:
        if not settings.UCAP_REDIS_URL:
            raise CommandError("UCAP_REDIS_URL is not set, so there is no separate worker.")
        try:
            age = time.time() - last_heartbeat()
        except RedisError as error:
            raise CommandError(f"Cannot reach Redis: {error}") from None
        if age > MAX_HEARTBEAT_AGE_SECONDS:
            raise CommandError("No worker has propagated exclusions in the last minute.")
