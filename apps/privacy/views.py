from typing import Any

from django.http import HttpResponse

from apps.core.pages import FormPage
from apps.core.pagination import listing
from apps.privacy import access, redaction
from apps.privacy.forms import RequestForm
from apps.tenants.models import Permission
from apps.tenants.pages import SitePage


class RedactionList(SitePage):
    template = "site/redactions/list.html"

    def context(self) -> dict[str, Any]:
        page = listing(self.request, access.own_requests(self.caller))
        return {"page": page, "requests": access.within_reach(self.caller, page.rows)}


class NewRedaction(SitePage, FormPage):
    template = "site/redactions/new.html"
    form_class = RequestForm
    permission = post_permission = Permission.WRITE_REPORTS

    def form_options(self) -> dict[str, Any]:
        return {"initial": RequestForm.named_in(self.request.GET)}

    def act(self, form: RequestForm) -> HttpResponse:
        with form.subject() as subject:
            redaction.request_redaction(self.caller, form.cleaned_data["reason"], **subject)
        return self.done(f"{self.home}redactions", "We have your request. A member of staff will decide it.")
