from apps.core.background import periodic
from apps.crawlers import gaps, keyring


@periodic(seconds=300)
def forget_old_instances() -> None:
    gaps.forget_old_instances()


@periodic(seconds=300)
def tend_keys() -> None:
    keyring.tend_keys()
