"""The public complaint form, its confirmation, and the page at which a complainant follows their case."""

import re
from typing import Any

from django.http import HttpResponse
from django.urls import reverse
from django.utils.functional import cached_property

from apps.cases import access
from apps.cases.actions.complaints import add_complainant_message, open_complaint
from apps.cases.forms import public as public_forms
from apps.cases.forms.site import MessageForm, get_initial_report
from apps.cases.models import Case
from apps.cases.views.attachments import AttachmentsFormView
from apps.core.api import pagination
from apps.core.pages.views import PageView
from apps.core.problems import NotFound


class ComplaintView(AttachmentsFormView):
    template_name = "public/complaint.html"
    form_class = public_forms.ComplaintForm

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {"initial": get_initial_report(self.request)}

    def form_valid(self, form: public_forms.ComplaintForm) -> HttpResponse:
        case = open_complaint(self.caller, **form.cleaned_data)
        return self.redirect_to(reverse("complaint_sent", query={"reference": case.reference}))


class ComplaintSentView(PageView):
    """Shows the reference from the query string. It looks nothing up, so it discloses nothing."""

    template_name = "public/complaint_sent.html"

    def get_context_data(self) -> dict[str, Any]:
        reference = self.request.GET.get("reference", "")
        if not re.fullmatch("[0-9a-f]{8}", reference):
            raise NotFound
        return {"reference": reference}


class ComplaintCaseView(AttachmentsFormView):
    """Shows a complaint's conversation to whoever has its link, and takes their answer."""

    template_name = "public/complaint_case.html"
    form_class = MessageForm

    @cached_property
    def case(self) -> Case:
        return access.get_complaint(self.kwargs["token"])

    def get_context_data(self) -> dict[str, Any]:
        history = pagination.get_cursor_page(self.request, self.case.history.prefetch_related("attachments"))
        return {"case": self.case, "history": history, "token": self.kwargs["token"]}

    def form_valid(self, form: MessageForm) -> HttpResponse:
        add_complainant_message(self.caller, self.case, **form.cleaned_data)
        return self.redirect_to(self.request.path, "We have your message.")
