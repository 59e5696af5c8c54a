from apps.core.background import periodic
from apps.privacy import deletion, retention


@periodic(seconds=300)
def apply_retention() -> None:
    retention.expire()
    deletion.index_orphaned_cases()
