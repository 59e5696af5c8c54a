"""The page on which staff open a case for someone else."""

from django.http import HttpResponse
from django.urls import reverse

from apps.accounts.roles import StaffPermission
from apps.accounts.views.base import StaffView
from apps.cases.actions.complaints import open_case_on_behalf
from apps.cases.forms.staff.on_behalf import OnBehalfForm
from apps.cases.views.attachments import AttachmentsFormView


class OpenCaseView(StaffView, AttachmentsFormView):
    template_name = "staff/cases/new.html"
    form_class = OnBehalfForm
    permission = post_permission = StaffPermission.WORK_CASES

    def form_valid(self, form: OnBehalfForm) -> HttpResponse:
        case = open_case_on_behalf(self.caller, **form.cleaned_data)
        return self.redirect_to(reverse("staff:case", args=[case.uuid]), "The case is open.")
