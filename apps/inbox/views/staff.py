"""The staff pages for mail that is in no case."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.functional import cached_property

from apps.accounts.roles import StaffPermission
from apps.accounts.views.base import StaffView
from apps.cases.attachments import DOWNLOADS, send_as_download
from apps.core.api import pagination
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPageView
from apps.core.problems import Problem
from apps.inbox import access, actions
from apps.inbox.forms import staff as forms
from apps.inbox.limits import SET_ASIDE_FOR
from apps.inbox.models import Reason, ReceivedMail, State
from apps.inbox.previews import get_preview

FORMS: dict[str, type[Form]] = {
    "open": forms.OpenFromMailForm,
    "add": forms.AddToCaseForm,
    "discard": forms.DiscardForm,
}


class MailListView(StaffView, FormPageView):
    template_name = "staff/inbox/list.html"
    form_class = forms.DiscardManyForm
    post_permission = StaffPermission.WORK_CASES

    def get_context_data(self) -> dict[str, Any]:
        waiting = self.request.GET.get("show") != "set-aside"
        mail = access.list_mail(self.caller, State.WAITING if waiting else State.SET_ASIDE)
        return {
            "waiting": waiting,
            "page": pagination.get_cursor_page(self.request, mail, oldest_first=waiting),
            "address": settings.UCAP_INBOX_ADDRESS,
            "mailbox": access.find_mailbox(),
            "days": min(SET_ASIDE_FOR.days, settings.UCAP_CASE_RETENTION_DAYS),
        }

    def form_valid(self, form: forms.DiscardManyForm) -> HttpResponse:
        count = actions.discard_mail(self.caller, form.cleaned_data["mail"])
        return self.redirect_to(self.request.path, f"Discarded {count}.")


class MailDetailView(StaffView):
    template_name = "staff/inbox/mail.html"
    post_permission = StaffPermission.WORK_CASES
    audited = True

    @cached_property
    def received(self) -> ReceivedMail:
        return access.get_mail(self.caller, self.kwargs["mail"])

    def get_context_data(self) -> dict[str, Any]:
        # Read again, since a refused form may mean that a colleague has just dealt with the mail.
        received = access.get_mail(self.caller, self.kwargs["mail"])
        preview = get_preview(received)
        is_forwarded = received.reason in (Reason.FROM_STAFF, Reason.NO_SENDER)
        initial = {
            "complainant": "" if is_forwarded else preview.answer_to,
            "text": preview.text,
            "case": received.case and received.case.reference,
        }
        return {
            "received": received,
            "preview": preview,
            **{name: self.get_form_or_draft(kind, initial=initial) for name, kind in FORMS.items()},
        }

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        name = next((name for name, kind in FORMS.items() if kind.__name__ == request.POST.get("form")), None)
        if name is None:
            raise Problem("Go back, reload the page and send the form again.")
        return self.submit_form(FORMS[name](request.POST), getattr(self, f"_{name}"), name)

    def _open(self, form: Form) -> HttpResponse:
        data = form.cleaned_data
        case = actions.open_case_from_mail(
            self.caller, self.received, data["complainant"] or "", data["text"]
        )
        return self.redirect_to(reverse("staff:case", args=[case.uuid]), "The case is open.")

    def _add(self, form: Form) -> HttpResponse:
        case = access.get_case_by_name(self.caller, form.cleaned_data["case"])
        from_reporter = actions.add_mail_to_case(self.caller, self.received, case)
        kind = "the reporter's message" if from_reporter else "a private note, as it is not the reporter's"
        return self.redirect_to(reverse("staff:case", args=[case.uuid]), f"The mail was added as {kind}.")

    def _discard(self, form: Form) -> HttpResponse:
        if not actions.discard_mail(self.caller, [self.received.uuid]):
            return self.redirect_to(self.request.path, "A colleague had already dealt with this mail.")
        return self.redirect_to(reverse("staff:inbox"), "The mail is discarded.")


class OriginalView(StaffView):
    rate_limit = DOWNLOADS
    audited = True

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        received = access.get_mail(self.caller, self.kwargs["mail"])
        return send_as_download(f"{received.uuid}.eml", received.original)
