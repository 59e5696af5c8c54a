"""Daily quotas. Each use is counted in its action's transaction, so a failed action does not count."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from django.conf import settings
from django.db import connection
from django.utils import timezone

from apps.core.credentials import hash_secret
from apps.core.models import Tally
from apps.core.problems import RateLimited

# One atomic statement, the same on both databases. The ORM's upsert cannot add to the stored value.
_ADD_ONE = """
INSERT INTO core_tally (key, day, used) VALUES (%s, %s, 1)
ON CONFLICT (key, day) DO UPDATE SET used = core_tally.used + 1 RETURNING used
"""


@dataclass(frozen=True)
class Quota:
    """A number of uses for each subject in a UTC day. `factor` multiplies it for one subject."""

    name: str
    per_day: int

    def allowed(self, factor: int = 1) -> int:
        """Return the number of uses allowed in a day."""
        return max(1, round(self.per_day * factor * settings.UCAP_RATE_LIMIT_FACTOR))

    def increment(self, subject: object, factor: int = 1) -> int:
        """Count one use, and return how far over the quota that is: 0 when within it."""
        with connection.cursor() as cursor:
            cursor.execute(_ADD_ONE, [hash_secret(f"{self.name} {subject}"), str(timezone.now().date())])
            return max(0, int(cursor.fetchone()[0]) - self.allowed(factor))

    def consume(self, subject: object, factor: int = 1) -> None:
        """Count one use, and raise `RateLimited` if it is over the quota."""
        if self.increment(subject, factor):
            now = timezone.now()
            midnight = datetime.combine(now.date() + timedelta(days=1), time(), UTC)
            raise RateLimited(
                f"The quota of {self.allowed(factor)} {self.name} a day is used up until midnight UTC. "
                f"If you need more, write to {settings.UCAP_CONTACT_EMAIL}.",
                code="quota_exceeded",
                retry_after=int((midnight - now).total_seconds()) + 1,
            )


def delete_expired_tallies() -> None:
    Tally.objects.filter(day__lt=timezone.now().date()).delete()
