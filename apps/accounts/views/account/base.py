"""The base view of the forms on a user's own account."""

from typing import Any

from django.urls import reverse

from apps.accounts.forms.account import AccountForm
from apps.accounts.sign_in import is_local_path
from apps.accounts.views.base import UserView
from apps.core.pages.views import FormPageView


class AccountFormView(UserView, FormPageView):
    """A form that never saves drafts, because it may hold a password or a code."""

    saves_drafts = False

    def get_form_kwargs(self) -> dict[str, Any]:
        checks_secrets = issubclass(self.form_class, AccountForm)
        return {"user": self.caller.user, "request": self.request} if checks_secrets else {}

    @property
    def next_path(self) -> str:
        """The `next` parameter if it is a local path, or else the account's overview."""
        path = self.request.GET.get("next", "")
        return path if is_local_path(path) else reverse("account")
