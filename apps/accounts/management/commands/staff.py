"""The `ucap-portal staff` command."""

from typing import Any

from django.core.management import CommandError, CommandParser

from apps.accounts.actions import second_factors, staff
from apps.accounts.models import TOKEN_SIGN_ON_WINDOW, StaffRole, User
from apps.accounts.roles import StaffPermission, list_staff_with
from apps.core.audit import COMMAND_LINE
from apps.core.mail.addresses import canonical_email
from apps.core.management.base import PortalCommand


class Command(PortalCommand):
    help = "Manage the operator's staff."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="add a member of staff, or change their role")
        add.add_argument("--role", type=str.lower, choices=StaffRole.values, default="administrator")
        token = verbs.add_parser("token", help="print a new staff API token")
        remove = verbs.add_parser("remove", help="end someone's role, sessions and tokens")
        link = verbs.add_parser("link", help="print a new one-time sign-in link")
        reset = verbs.add_parser("reset-second-factor", help="remove a lost second factor")
        for verb in (add, token, remove, link, reset):
            verb.add_argument("email", type=email_address)

    def add(self, email: str, role: str, **options: Any) -> None:
        user = staff.add_staff(COMMAND_LINE, email, StaffRole(role))
        self.stdout.write(f"{user.email} has the {role} role. `ucap-portal staff token` gives an API token.")
        self.link(email)

    def link(self, email: str, **options: Any) -> None:
        link, url = staff.issue_sign_in_link(COMMAND_LINE, _get_staff_user(email))
        self.stdout.write(f"One-time sign-in link, valid until {link.expires_at:%Y-%m-%d %H:%M} UTC:\n{url}")

    def reset_second_factor(self, email: str, **options: Any) -> None:
        second_factors.delete_second_factor(COMMAND_LINE, _get_staff_user(email))
        self.stdout.write(f"{email} will set up a new second factor at their next sign-in.")

    def token(self, email: str, **options: Any) -> None:
        token, secret = staff.issue_staff_token(COMMAND_LINE, _get_staff_user(email))
        if token.pauses_at:
            self.stdout.write(
                f"It pauses if {email} goes {TOKEN_SIGN_ON_WINDOW.days} days without single sign-on."
            )
        self.stdout.write(
            f"Staff API token, shown only now, valid until {token.expires_at:%Y-%m-%d}:\n{secret}"
        )

    def remove(self, email: str, **options: Any) -> None:
        staff.remove_staff(COMMAND_LINE, _get_staff_user(email))
        self.stdout.write(f"{email} is no longer staff.")


def email_address(text: str) -> str:
    """Normalise an address. argparse shows this function's name: "invalid email_address value"."""
    return canonical_email(text)


def _get_staff_user(email: str) -> User:
    user = list_staff_with(StaffPermission.READ).filter(email=email).first()
    if user is None:
        raise CommandError(f"{email} is not staff. Add them with `ucap-portal staff add`.")
    return user
