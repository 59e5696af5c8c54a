"""The periodic jobs of log checks."""

from apps.core.jobs.scheduling import periodic
from apps.logchecks import checking


@periodic(seconds=5)
def check_logs() -> None:
    """Check the batches of lines that are waiting."""
    checking.check_waiting_batches()


@periodic(seconds=60)
def delete_old_checks() -> None:
    """Delete the checks that have expired."""
    checking.delete_expired_checks()
