"""Database backends, locks, fields and triggers: what differs between SQLite and PostgreSQL."""

# Only for released migrations, which import it from here and cannot be edited. Keep it.
# Other code imports from `apps.core.database.fields`.
from apps.core.database.fields import BytewiseTextField

__all__ = ["BytewiseTextField"]
