"""The dashboard, service levels and canned replies."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property

from apps.accounts.access import StaffPermission
from apps.accounts.pages import StaffPage
from apps.cases import access, service_levels
from apps.cases.actions import configuring
from apps.cases.actions.revisions import Stale
from apps.cases.figures import Figures
from apps.cases.models import CannedReply
from apps.cases.staff_forms import configuration as forms
from apps.core.pages import FormPage

PERIODS = {"7": 7, "30": 30, "90": 90}
CANNED_REPLIES = "/staff/cases/canned-replies"


class Dashboard(StaffPage):
    template = "staff/cases/dashboard.html"

    def context(self) -> dict[str, Any]:
        days = PERIODS.get(self.request.GET.get("days", ""), 30)
        return {"figures": Figures(self.caller, days), "days": days, "periods": PERIODS.values()}


class ServiceLevels(StaffPage, FormPage):
    template = "staff/cases/service_levels.html"
    form_class = forms.ServiceLevelsForm

    def form_options(self) -> dict[str, Any]:
        return {"chosen": access.chosen_service_levels(self.caller)}

    def context(self) -> dict[str, Any]:
        return {"targets": service_levels.targets(), "default": service_levels.default_target()}

    def act(self, form: forms.ServiceLevelsForm) -> HttpResponse:
        configuring.set_service_levels(self.caller, form.changes())
        return self.done(self.request.path, "The targets are saved and published.")


class CannedReplyList(StaffPage):
    template = "staff/cases/canned_replies.html"

    def context(self) -> dict[str, Any]:
        return {"replies": access.canned_replies(self.caller)}


class EditCannedReply(StaffPage, FormPage):
    """Without an id in its path, it makes a new one."""

    template = "staff/cases/canned_reply.html"
    form_class = forms.CannedReplyForm
    permission = post_permission = StaffPermission.DECIDE
    stale = False

    @cached_property
    def canned(self) -> CannedReply | None:
        return access.access_canned_reply(self.caller, self.kwargs["canned"]) if self.kwargs else None

    def form_options(self) -> dict[str, Any]:
        canned = self.canned or CannedReply()
        return {"initial": {"title": canned.title, "text": canned.text, "seen": canned.revision}}

    def context(self) -> dict[str, Any]:
        return {"canned": self.canned, "stale": self.stale, "delete": forms.DeleteCannedReplyForm()}

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if (canned := self.canned) and request.POST.get("form") == forms.DeleteCannedReplyForm.__name__:
            configuring.delete_canned_reply(self.caller, canned)
            return self.done(CANNED_REPLIES, "The canned reply is deleted.")
        return super().post(request)

    def act(self, form: forms.CannedReplyForm) -> HttpResponse:
        try:
            configuring.save_canned_reply(self.caller, self.canned, **form.cleaned_data)
        except Stale:
            self.canned, self.stale = access.access_canned_reply(self.caller, self.kwargs["canned"]), True
            form.catch_up(self.canned.revision)
            raise
        return self.done(CANNED_REPLIES, "The canned reply is saved.")
