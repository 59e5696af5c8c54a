"""What each role in an organisation allows, and what each permission includes."""

from collections.abc import Iterable

from apps.tenants.models import (
    Permission,
    Role,
)

# Allows changes to members and settings, and export or deletion of the organisation. No token has it.
MANAGE = "organisation:manage"
# Rechecks and webhooks make the portal call other servers, so they are for callers that may write something.
ANY_WRITE = "any:write"
READ_PERMISSIONS = [Permission.READ_REQUESTS, Permission.READ_REPORTS, Permission.READ_EXCLUSIONS]
_INCLUDED: dict[str, list[str]] = {
    Permission.WRITE_REPORTS: [Permission.READ_REPORTS, ANY_WRITE],
    Permission.WRITE_EXCLUSIONS: [Permission.READ_EXCLUSIONS, ANY_WRITE],
    Permission.WRITE_ORIGINS: [ANY_WRITE],
    Permission.WRITE_TOKENS: [ANY_WRITE],
}


def expand_permissions(permissions: Iterable[str]) -> set[str]:
    """Return these permissions and those that they include."""
    return {each for name in permissions for each in (name, *_INCLUDED.get(name, ()))}


ROLE_PERMISSIONS: dict[str, set[str]] = {
    Role.READ_ONLY: expand_permissions(READ_PERMISSIONS),
    Role.MEMBER: expand_permissions(Permission),
    Role.OWNER: expand_permissions([*Permission, MANAGE]),
}
