"""The writes that other apps and tests use. The app's own views import the modules by subject."""

from apps.accounts.actions.passwords import request_password_link
from apps.accounts.actions.staff import add_staff, issue_staff_token, remove_staff
from apps.accounts.actions.users import get_or_create_user

__all__ = ["add_staff", "get_or_create_user", "issue_staff_token", "remove_staff", "request_password_link"]
