from apps.core.background import periodic
from apps.records import retention


@periodic(seconds=300)
def expire_records() -> None:
    retention.expire_records()
