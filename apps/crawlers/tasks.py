from apps.core.background import periodic
from apps.crawlers import gaps


@periodic(seconds=300)
def forget_old_instances() -> None:
    gaps.forget_old_instances()
