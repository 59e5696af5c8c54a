from apps.core.jobs.scheduling import periodic
from apps.logchecks import checking


@periodic(seconds=5)
def check_logs() -> None:
    checking.check_waiting_batches()


@periodic(seconds=60)
def delete_old_checks() -> None:
    checking.delete_expired_checks()
