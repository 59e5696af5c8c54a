"""The locks that make changes to ownership, and to members and tokens, happen one at a time."""

from uuid import UUID

from apps.core.database import locks


def lock_members(tenant_id: UUID) -> None:
    """Lock an organisation's members and tokens until the transaction ends.

    Without this, a token or an invitation could be created during the revocation that should have ended it.
    """
    locks.lock_until_commit(f"people-{tenant_id}")


def lock_ownership() -> None:
    """Lock all changes of ownership until the transaction ends.

    A claim depends on the claims above it, which no unique index can express.
    """
    locks.lock_until_commit("ownership")
