from apps.core.jobs.scheduling import periodic
from apps.records import retention


@periodic(seconds=300)
def expire_records() -> None:
    retention.delete_expired_records()
