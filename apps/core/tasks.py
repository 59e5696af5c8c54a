from apps.core import quotas
from apps.core.api import idempotency
from apps.core.jobs.scheduling import periodic
from apps.core.mail.outbox import deliver

__all__ = ["deliver"]


@periodic(seconds=300)
def forget_keys_and_tallies() -> None:
    idempotency.forget_old_keys()
    quotas.forget_past_days()
