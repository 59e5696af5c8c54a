"""The pages of a site's administrator, and the complaint form."""

import re
from contextlib import suppress
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property
from rest_framework.serializers import ValidationError

from apps.cases import access, actions, service_levels
from apps.cases.forms import site as site_forms
from apps.cases.limits import MAX_APPEALS
from apps.cases.models import Case, HistoryEntry, ReportType
from apps.core.api import fields, pagination
from apps.core.pages.views import FormPage, Page
from apps.core.problems import NotFound
from apps.tenants.models import Permission
from apps.tenants.pages import SitePage


class CaseList(SitePage):
    template = "site/cases/list.html"

    def context(self) -> dict[str, Any]:
        cases = access.visible_cases(self.caller).defer("evidence").prefetch_related("sites")
        shown = self.request.GET.get("show")
        if shown in ("open", "closed"):
            cases = cases.filter(closed_at__isnull=shown == "open")
        return {"page": pagination.listing(self.request, cases), "shown": shown}


class NewCase(SitePage, FormPage):
    template = "site/cases/new.html"
    form_class = site_forms.NewCaseForm
    permission = post_permission = Permission.WRITE_REPORTS

    def form_options(self) -> dict[str, Any]:
        initial = _prefilled(self.request)
        if not initial["origin"] and not initial["request_uuids"]:
            initial["origin"] = access.only_origin(self.caller)
        return {"initial": initial}

    def act(self, form: site_forms.NewCaseForm) -> HttpResponse:
        case = actions.open_case(self.caller, evidence=[], **form.cleaned_data)
        return self.done(f"{self.home}cases/{case.uuid}", "We have your report.")


class CasePage(SitePage, FormPage):
    post_permission = Permission.WRITE_REPORTS

    @cached_property
    def case(self) -> Case:
        return access.access_case(self.caller, self.kwargs["case"])

    def context(self) -> dict[str, Any]:
        case = self.case
        return {"case": case, "appeals_left": MAX_APPEALS - case.appeals}

    def back(self, message: str) -> HttpResponse:
        return self.done(f"{self.home}cases/{self.case.uuid}", message)


class CaseDetail(CasePage):
    template = "site/cases/case.html"
    form_class = site_forms.MessageForm

    def context(self) -> dict[str, Any]:
        history = pagination.listing(self.request, self.case.history.all())
        waiting = not self.case.history.exclude(event=HistoryEntry.Kind.OPENED).exists()
        return super().context() | {
            "history": history,
            "evidence": [list(item.items()) for item in self.case.evidence],
            "target": service_levels.targets()[ReportType(self.case.type)] if waiting else None,
        }

    def act(self, form: site_forms.MessageForm) -> HttpResponse:
        actions.add_reporter_message(self.caller, self.case, form.cleaned_data["message"])
        return self.back("We have your message.")


class AddRequests(CasePage):
    template = "site/cases/add_requests.html"
    form_class = site_forms.AddRequestsForm
    permission = Permission.WRITE_REPORTS

    def form_options(self) -> dict[str, Any]:
        return {"initial": _prefilled(self.request)}

    def act(self, form: site_forms.AddRequestsForm) -> HttpResponse:
        actions.add_requests(self.caller, self.case, form.cleaned_data["request_uuids"])
        return self.back("The requests are now in the case.")


class Appeal(CasePage):
    template = "site/cases/appeal.html"
    form_class = site_forms.AppealForm
    permission = Permission.WRITE_REPORTS

    def act(self, form: site_forms.AppealForm) -> HttpResponse:
        actions.appeal(self.caller, self.case, form.cleaned_data["message"])
        return self.back("We have your appeal. The case is open again.")


class Complaint(FormPage):
    template = "public/complaint.html"
    form_class = site_forms.ComplaintForm

    def form_options(self) -> dict[str, Any]:
        return {"initial": _prefilled(self.request)}

    def act(self, form: site_forms.ComplaintForm) -> HttpResponse:
        case = actions.open_complaint(self.caller, **form.cleaned_data)
        return self.done(f"/complaint/sent?reference={case.reference}")


class ComplaintSent(Page):
    """Looks nothing up, so a reference opens nothing."""

    template = "public/complaint_sent.html"

    def context(self) -> dict[str, Any]:
        reference = self.request.GET.get("reference", "")
        if not re.fullmatch("[0-9a-f]{8}", reference):
            raise NotFound
        return {"reference": reference}


def _prefilled(request: HttpRequest) -> dict[str, Any]:
    query = request.GET
    initial: dict[str, Any] = {name: query.get(name, "") for name in ("type", "origin", "since", "until")}
    for name in ("since", "until"):
        with suppress(ValidationError):
            if ":" in initial[name]:
                initial[name] = fields.Time().to_internal_value(initial[name])
    return initial | {
        # A domain does not say which of its hosts is meant.
        "origin": "" if initial["origin"].startswith("*.") else initial["origin"],
        "request_uuids": query.getlist("request"),
    }
