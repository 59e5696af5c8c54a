from typing import Any

from apps.accounts.forms.account import AccountForm
from apps.accounts.sign_in import is_local_path
from apps.accounts.views.base import UserView
from apps.core.pages.views import FormPageView


class AccountFormView(UserView, FormPageView):
    saves_drafts = False

    def get_form_kwargs(self) -> dict[str, Any]:
        checks_secrets = issubclass(self.form_class, AccountForm)
        return {"user": self.caller.user, "request": self.request} if checks_secrets else {}

    @property
    def next_path(self) -> str:
        path = self.request.GET.get("next", "")
        return path if is_local_path(path) else "/account"
