"""Periodic work on the queue."""

from apps.cases import reminders, viewers
from apps.cases.actions.assignment import unassign_from_former_workers
from apps.core.jobs.scheduling import periodic


@periodic(seconds=300)
def maintain_queue() -> None:
    """Unassign the cases of former staff, send the reminders that are due, and forget past viewers."""
    unassign_from_former_workers()
    reminders.send_due_reminders()
    viewers.delete_departed_viewers()
