"""Core's periodic jobs."""

from apps.core import quotas
from apps.core.api import idempotency
from apps.core.jobs.scheduling import periodic
from apps.core.mail.outbox import deliver

__all__ = ["deliver"]


@periodic(seconds=300)
def delete_expired_keys_and_tallies() -> None:
    idempotency.delete_expired_keys()
    quotas.delete_expired_tallies()
