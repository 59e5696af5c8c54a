from apps.cases import reminders
from apps.cases.actions.assigning import release_orphans
from apps.core.jobs.scheduling import periodic


@periodic(seconds=300)
def tend_queue() -> None:
    release_orphans()
    reminders.send_due()
