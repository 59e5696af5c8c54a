from typing import Any

from celery import current_app

from apps.core import outbox
from apps.core.background import periodic_jobs
from apps.core.startup import PortalCommand


class Command(PortalCommand):
    help = "Run all periodic work once, now."

    def handle(self, **options: Any) -> None:
        # What the jobs queue is done here too: an embedded server cannot see this process's queue.
        current_app.conf.task_always_eager = True
        try:
            for job in periodic_jobs():
                job()
            outbox.deliver()
        finally:
            current_app.conf.task_always_eager = False
