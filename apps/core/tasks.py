from apps.core import idempotency
from apps.core.background import periodic
from apps.core.outbox import deliver

__all__ = ["deliver"]


@periodic(seconds=300)
def forget_idempotency_keys() -> None:
    idempotency.forget_old_keys()
