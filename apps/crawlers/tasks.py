from apps.core.jobs.scheduling import periodic
from apps.crawlers import gaps, instances, keyring


@periodic(seconds=30)
def note_absences() -> None:
    instances.note_absences()


@periodic(seconds=300)
def forget_old_instances() -> None:
    gaps.forget_old_instances()


@periodic(seconds=3600)
def delete_expired_periods() -> None:
    gaps.delete_expired_periods()


@periodic(seconds=300)
def tend_keys() -> None:
    keyring.tend_keys()
