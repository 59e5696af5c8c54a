from typing import Any

from django.core.management import CommandError, CommandParser

from apps.accounts import actions
from apps.accounts.access import StaffPermission, staff_with
from apps.accounts.models import StaffRole, User
from apps.core.audit import COMMAND_LINE
from apps.core.emails import canonical_email
from apps.core.startup import PortalCommand


class Command(PortalCommand):
    help = "Manage the operator's staff."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="add a member of staff, or change their role")
        add.add_argument("--role", type=str.lower, choices=StaffRole.values, default="administrator")
        token = verbs.add_parser("token", help="print a new staff API token")
        remove = verbs.add_parser("remove", help="end someone's role and all their tokens")
        for verb in (add, token, remove):
            verb.add_argument("email", type=email_address)

    def add(self, email: str, role: str, **options: Any) -> None:
        user = actions.add_staff(COMMAND_LINE, email, StaffRole(role))
        self.stdout.write(f"{user.email} has the {role} role. `ucap-portal staff token` gives an API token.")

    def token(self, email: str, **options: Any) -> None:
        token, secret = actions.issue_staff_token(COMMAND_LINE, _staff(email))
        self.stdout.write(
            f"Staff API token, shown only now, valid until {token.expires_at:%Y-%m-%d}:\n{secret}"
        )

    def remove(self, email: str, **options: Any) -> None:
        actions.remove_staff(COMMAND_LINE, _staff(email))
        self.stdout.write(f"{email} is no longer staff.")


def email_address(text: str) -> str:
    """Named for argparse, which says "invalid email_address value"."""
    return canonical_email(text)


def _staff(email: str) -> User:
    user = staff_with(StaffPermission.READ).filter(email=email).first()
    if user is None:
        raise CommandError(f"{email} is not staff. Add them with `ucap-portal staff add`.")
    return user
