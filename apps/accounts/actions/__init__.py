from apps.accounts.actions.people import user_for
from apps.accounts.actions.staff import add_staff, issue_staff_token, remove_staff

__all__ = ["add_staff", "issue_staff_token", "remove_staff", "user_for"]
