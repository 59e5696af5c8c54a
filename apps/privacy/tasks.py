from apps.core.background import periodic
from apps.privacy import retention


@periodic(seconds=300)
def apply_retention() -> None:
    retention.expire()
