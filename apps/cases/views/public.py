"""The public complaint form and its confirmation page."""

import re
from typing import Any

from django.http import HttpResponse
from django.urls import reverse

from apps.cases import actions
from apps.cases.forms import public as public_forms
from apps.cases.forms.site import get_initial_report
from apps.core.pages.views import FormPageView, PageView
from apps.core.problems import NotFound


class ComplaintView(FormPageView):
    template_name = "public/complaint.html"
    form_class = public_forms.ComplaintForm

    def get_form_kwargs(self) -> dict[str, Any]:
        return {"initial": get_initial_report(self.request)}

    def form_valid(self, form: public_forms.ComplaintForm) -> HttpResponse:
        case = actions.open_complaint(self.caller, **form.cleaned_data)
        return self.redirect_to(reverse("complaint_sent", query={"reference": case.reference}))


class ComplaintSentView(PageView):
    """Shows the reference from the query string. It looks nothing up, so it discloses nothing."""

    template_name = "public/complaint_sent.html"

    def get_context_data(self) -> dict[str, Any]:
        reference = self.request.GET.get("reference", "")
        if not re.fullmatch("[0-9a-f]{8}", reference):
            raise NotFound
        return {"reference": reference}
