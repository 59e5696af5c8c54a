"""Periodic work on alerts and incidents."""

from apps.core.jobs.scheduling import periodic
from apps.incidents import actions, alerts


@periodic(seconds=30)
def raise_alerts() -> None:
    alerts.create_spike_alert()
    alerts.create_breach_alert()


@periodic(seconds=3600)
def delete_expired_incidents() -> None:
    actions.delete_expired()
