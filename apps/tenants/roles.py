"""What each role in an organisation allows."""

from apps.tenants.models import Permission, Role

# People, settings and the organisation's data. No token has it.
MANAGE = "organisation:manage"

PERMISSIONS_OF: dict[str, set[str]] = {
    Role.READ_ONLY: {Permission.READ_REQUESTS},
    Role.MEMBER: set(Permission),
    Role.OWNER: {*Permission, MANAGE},
}
