from apps.core.jobs.scheduling import periodic
from apps.incidents import actions, alerts


@periodic(seconds=30)
def raise_alerts() -> None:
    alerts.look_for_spike()
    alerts.look_for_breaches()


@periodic(seconds=3600)
def forget_old_incidents() -> None:
    actions.forget_old()
