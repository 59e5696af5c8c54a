from apps.core import idempotency, quotas
from apps.core.background import periodic
from apps.core.outbox import deliver

__all__ = ["deliver"]


@periodic(seconds=300)
def forget_keys_and_tallies() -> None:
    idempotency.forget_old_keys()
    quotas.forget_past_days()
