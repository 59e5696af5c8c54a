"""The staff pages for service levels and canned replies."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.functional import cached_property

from apps.accounts.roles import StaffPermission
from apps.accounts.views.base import StaffView
from apps.cases import access, actions, service_levels
from apps.cases.forms.staff import configuration as forms
from apps.cases.models import CannedReply
from apps.core.pages.views import FormPageView
from apps.core.problems import require_found


class ServiceLevelsView(StaffView, FormPageView):
    template_name = "staff/cases/service_levels.html"
    form_class = forms.ServiceLevelsForm

    def get_form_kwargs(self) -> dict[str, Any]:
        return {"chosen": access.list_service_levels(self.caller)}

    def get_context_data(self) -> dict[str, Any]:
        return {"targets": service_levels.get_targets(), "default": service_levels.get_default_target()}

    def form_valid(self, form: forms.ServiceLevelsForm) -> HttpResponse:
        actions.set_service_levels(self.caller, form.changes())
        return self.redirect_to(self.request.path, "The targets are saved and published.")


class CannedReplyListView(StaffView):
    template_name = "staff/cases/canned_replies.html"

    def get_context_data(self) -> dict[str, Any]:
        return {"replies": access.list_canned_replies(self.caller)}


class EditCannedReplyView(StaffView, FormPageView):
    """Edits or deletes a canned reply or, with no id in the URL, creates one."""

    template_name = "staff/cases/canned_reply.html"
    form_class = forms.CannedReplyForm
    permission = post_permission = StaffPermission.DECIDE

    @cached_property
    def canned(self) -> CannedReply | None:
        return access.get_canned_reply(self.caller, self.kwargs["canned"]) if self.kwargs else None

    def get_form_kwargs(self) -> dict[str, Any]:
        canned = self.canned or CannedReply()
        return {"initial": {"title": canned.title, "text": canned.text, "status": canned.status}}

    def get_context_data(self) -> dict[str, Any]:
        form = forms.CannedReplyForm(**self.get_form_kwargs())
        return {"canned": self.canned, "form": form, "delete": forms.DeleteCannedReplyForm()}

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if request.POST.get("form") == forms.DeleteCannedReplyForm.__name__:
            return self.submit_form(forms.DeleteCannedReplyForm(request.POST), self._delete, "delete")
        return super().post(request)

    def _delete(self, form: forms.DeleteCannedReplyForm) -> HttpResponse:
        actions.delete_canned_reply(self.caller, require_found(self.canned))
        return self.redirect_to(reverse("staff:canned_replies"), "The canned reply is deleted.")

    def form_valid(self, form: forms.CannedReplyForm) -> HttpResponse:
        actions.save_canned_reply(self.caller, self.canned, **form.cleaned_data)
        return self.redirect_to(reverse("staff:canned_replies"), "The canned reply is saved.")
