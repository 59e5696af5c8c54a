"""Database backends, locks, fields and triggers: what differs between SQLite and PostgreSQL."""

# Released migrations import it from here.
from apps.core.database.fields import BytewiseTextField

__all__ = ["BytewiseTextField"]
