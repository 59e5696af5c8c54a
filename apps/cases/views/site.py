"""The pages on which a site's administrator reports requests and follows cases."""

from typing import Any

from django.http import HttpResponse
from django.utils.functional import cached_property

from apps.cases import access, actions, service_levels
from apps.cases.evidence_labels import label_evidence
from apps.cases.forms import site as site_forms
from apps.cases.forms.site import get_initial_report
from apps.cases.limits import MAX_APPEALS
from apps.cases.models import Case, HistoryEntry, ReportType
from apps.cases.views.attachments import AttachmentsFormView
from apps.core.api import pagination
from apps.core.pages.views import FormPageView
from apps.tenants.models import Permission
from apps.tenants.views.base import SiteView


class CaseListView(SiteView):
    template_name = "site/cases/list.html"

    def get_context_data(self) -> dict[str, Any]:
        cases = access.visible_cases(self.caller).defer("evidence").prefetch_related("sites")
        shown = self.request.GET.get("show")
        if shown in ("open", "closed"):
            cases = cases.filter(closed_at__isnull=shown == "open")
        return {"page": pagination.get_cursor_page(self.request, cases), "shown": shown}


class NewCaseView(SiteView, AttachmentsFormView):
    template_name = "site/cases/new.html"
    form_class = site_forms.NewCaseForm
    permission = post_permission = Permission.WRITE_REPORTS

    def get_form_kwargs(self) -> dict[str, Any]:
        initial = get_initial_report(self.request)
        if not initial["origin"] and not initial["request_uuids"]:
            initial["origin"] = access.find_only_origin(self.caller)
        return super().get_form_kwargs() | {"initial": initial}

    def form_valid(self, form: site_forms.NewCaseForm) -> HttpResponse:
        case = actions.open_case(self.caller, evidence=[], **form.cleaned_data)
        return self.redirect_to(self.site_url("case", case.uuid), "We have your report.")


class BaseCaseView(SiteView, FormPageView):
    post_permission = Permission.WRITE_REPORTS

    @cached_property
    def case(self) -> Case:
        return access.get_case(self.caller, self.kwargs["case"])

    def get_context_data(self) -> dict[str, Any]:
        case = self.case
        return {"case": case, "appeals_left": MAX_APPEALS - case.appeals}

    def redirect_to_case(self, message: str) -> HttpResponse:
        return self.redirect_to(self.site_url("case", self.case.uuid), message)


class CaseDetailView(BaseCaseView, AttachmentsFormView):
    template_name = "site/cases/case.html"
    form_class = site_forms.MessageForm

    def get_context_data(self) -> dict[str, Any]:
        history = pagination.get_cursor_page(self.request, self.case.history.prefetch_related("attachments"))
        waiting = not self.case.history.exclude(event=HistoryEntry.Kind.OPENED).exists()
        return super().get_context_data() | {
            "history": history,
            "evidence": [label_evidence(item) for item in self.case.evidence],
            "target": service_levels.get_targets()[ReportType(self.case.type)] if waiting else None,
        }

    def form_valid(self, form: site_forms.MessageForm) -> HttpResponse:
        data = form.cleaned_data
        actions.add_reporter_message(self.caller, self.case, data["message"], data["attachments"])
        return self.redirect_to_case("We have your message.")


class AddRequestsView(BaseCaseView):
    template_name = "site/cases/add_requests.html"
    form_class = site_forms.AddRequestsForm
    permission = Permission.WRITE_REPORTS

    def get_form_kwargs(self) -> dict[str, Any]:
        return {"initial": get_initial_report(self.request)}

    def form_valid(self, form: site_forms.AddRequestsForm) -> HttpResponse:
        actions.add_requests(self.caller, self.case, form.cleaned_data["request_uuids"])
        return self.redirect_to_case("The requests are now in the case.")


class AppealView(BaseCaseView):
    template_name = "site/cases/appeal.html"
    form_class = site_forms.AppealForm
    permission = Permission.WRITE_REPORTS

    def form_valid(self, form: site_forms.AppealForm) -> HttpResponse:
        actions.appeal_case(self.caller, self.case, form.cleaned_data["message"])
        return self.redirect_to_case("We have your appeal. The case is open again.")
