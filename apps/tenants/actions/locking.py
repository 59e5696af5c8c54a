from uuid import UUID

from apps.core.database import locks


def lock_members(tenant_id: UUID) -> None:
    """Changes to a tenant's people and tokens take turns, so that nothing new slips past a revocation."""
    locks.lock_until_commit(f"people-{tenant_id}")


def lock_ownership() -> None:
    """Changes of ownership take turns: a claim depends on those above it, which no index can express."""
    locks.lock_until_commit("ownership")
