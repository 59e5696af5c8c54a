from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from redis import RedisError

from apps.core import heartbeats

# The most frequent task runs twice a second.
LONGEST_SILENCE = 60


class Command(BaseCommand):
    help = "Fail unless a worker has finished a periodic task in the last minute."
    requires_system_checks: list[str] = []

    def handle(self, **options: Any) -> None:
        if not settings.UCAP_REDIS_URL:
            raise CommandError("UCAP_REDIS_URL is not set, so there is no separate worker.")
        try:
            silence = heartbeats.silence()
        except RedisError as error:
            raise CommandError(f"Cannot reach Redis: {error}") from None
        if silence > LONGEST_SILENCE:
            raise CommandError("No worker has finished a task in the last minute.")
