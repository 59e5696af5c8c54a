from typing import Any

from django.http import HttpResponse

from apps.accounts.access import StaffPermission
from apps.accounts.pages import StaffPage
from apps.core.api.pagination import listing
from apps.core.pages.views import FormPage
from apps.privacy import access, redaction
from apps.privacy.forms import DecisionForm, DirectForm
from apps.tenants.models import Decision

DESK = "/staff/redactions"


class Desk(StaffPage):
    template = "staff/redactions/desk.html"

    def context(self) -> dict[str, Any]:
        status = self.request.GET.get("status", "")
        status = status if status in Decision.values else Decision.PENDING
        requests = access.requests_for_staff(self.caller).filter(status=status)
        page = listing(self.request, requests, oldest_first=status == Decision.PENDING)
        return {"page": page, "status": status, "statuses": Decision.choices}


class Review(StaffPage, FormPage):
    template = "staff/redactions/review.html"
    form_class = DecisionForm
    post_permission = StaffPermission.DECIDE

    def context(self) -> dict[str, Any]:
        return {"asked": access.access_as_staff(self.caller, self.kwargs["asked"])}

    def act(self, form: DecisionForm) -> HttpResponse:
        asked = access.access_as_staff(self.caller, self.kwargs["asked"])
        redaction.decide(self.caller, asked, **form.cleaned_data)
        return self.done(DESK, f"The request is {asked.status}.")


class DirectRedaction(StaffPage, FormPage):
    template = "staff/redactions/new.html"
    form_class = DirectForm
    permission = post_permission = StaffPermission.DECIDE

    def form_options(self) -> dict[str, Any]:
        return {"initial": DirectForm.named_in(self.request.GET)}

    def act(self, form: DirectForm) -> HttpResponse:
        with form.subject() as subject:
            redaction.redact(self.caller, **subject)
        return self.done(DESK, f"The {form.cleaned_data['what']} is redacted.")
