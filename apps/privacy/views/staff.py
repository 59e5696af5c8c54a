"""The staff pages for redaction."""

from typing import Any

from django.http import HttpResponse
from django.urls import reverse

from apps.accounts.roles import StaffPermission
from apps.accounts.views.base import StaffView
from apps.core.api.pagination import get_cursor_page
from apps.core.pages.views import FormPageView
from apps.privacy import access, actions
from apps.privacy.forms.staff import DecisionForm, DirectRedactionForm
from apps.tenants.models import Decision


class RedactionListView(StaffView):
    template_name = "staff/redactions/list.html"

    def get_context_data(self) -> dict[str, Any]:
        status = self.request.GET.get("status", "")
        status = status if status in Decision.values else Decision.PENDING
        requests = access.list_redaction_requests_for_staff(self.caller).filter(status=status)
        page = get_cursor_page(self.request, requests, oldest_first=status == Decision.PENDING)
        return {"page": page, "status": status, "statuses": Decision.choices}


class RedactionReviewView(StaffView, FormPageView):
    template_name = "staff/redactions/review.html"
    form_class = DecisionForm
    post_permission = StaffPermission.DECIDE

    def get_context_data(self) -> dict[str, Any]:
        return {"asked": access.get_redaction_request_for_staff(self.caller, self.kwargs["asked"])}

    def form_valid(self, form: DecisionForm) -> HttpResponse:
        asked = access.get_redaction_request_for_staff(self.caller, self.kwargs["asked"])
        actions.decide_redaction_request(self.caller, asked, **form.cleaned_data)
        return self.redirect_to(reverse("staff:redactions"), f"The request is {asked.status}.")


class DirectRedactionView(StaffView, FormPageView):
    template_name = "staff/redactions/new.html"
    form_class = DirectRedactionForm
    permission = post_permission = StaffPermission.DECIDE

    def get_form_kwargs(self) -> dict[str, Any]:
        return {"initial": DirectRedactionForm.named_in(self.request.GET)}

    def form_valid(self, form: DirectRedactionForm) -> HttpResponse:
        with form.subject() as subject:
            actions.redact(self.caller, **subject)
        return self.redirect_to(reverse("staff:redactions"), f"The {form.cleaned_data['what']} is redacted.")
