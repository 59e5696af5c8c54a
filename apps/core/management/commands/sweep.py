"""`ucap-portal sweep`."""

from typing import Any

from apps.core.jobs.scheduling import periodic_jobs
from apps.core.mail import outbox
from apps.core.management.base import PortalCommand


class Command(PortalCommand):
    help = "Run all periodic work once, now."

    def handle(self, **options: Any) -> None:
        for job in periodic_jobs():
            job.run_for_sweep()
        # The later jobs may have queued mail.
        outbox.deliver()
