"""Periodic jobs."""

from apps.core.jobs.scheduling import periodic
from apps.crawlers import gaps, instances, keyring, robots_refreshes


@periodic(seconds=30)
def mark_expired_instances_absent() -> None:
    instances.mark_expired_absent()


@periodic(seconds=300)
def delete_expired_instances() -> None:
    gaps.delete_expired_instances()


@periodic(seconds=3600)
def delete_expired_periods() -> None:
    gaps.delete_expired_periods()


@periodic(seconds=300)
def rotate_and_erase_keys() -> None:
    keyring.rotate_and_erase_keys()


@periodic(seconds=3600)
def delete_old_robots_refreshes() -> None:
    robots_refreshes.delete_old_refreshes()
