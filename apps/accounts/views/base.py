from typing import Any

from django.http import HttpResponse

from apps.accounts.forms import AccountForm
from apps.accounts.pages import PersonPage
from apps.accounts.sign_in import is_local_path
from apps.core.pages import FormPage


class AccountPage(PersonPage, FormPage):
    def form_options(self) -> dict[str, Any]:
        checks_secrets = issubclass(self.form_class, AccountForm)
        return {"user": self.caller.user, "request": self.request} if checks_secrets else {}

    @property
    def next_path(self) -> str:
        path = self.request.GET.get("next", "")
        return path if is_local_path(path) else "/account"

    def _detour(self, url: str) -> HttpResponse:
        """These forms hold passwords and codes, which must not be kept in the session for later."""
        earlier = self.request.session.get("unsent")
        response = super()._detour(url)
        if self.request.method == "POST":
            self.request.session["unsent"] = earlier
        return response
