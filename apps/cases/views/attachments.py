"""Pages that take files, and the downloads of a case's files for each audience."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.functional import cached_property

from apps.accounts.roles import StaffPermission
from apps.accounts.views.base import StaffView
from apps.cases import access
from apps.cases.actions.attachments import delete_attachment
from apps.cases.attachments import DOWNLOADS, send_as_download
from apps.cases.models import Attachment
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPageView, PageView
from apps.tenants.views.base import SiteView


class AttachmentsFormView(FormPageView):
    """A page whose form extends `AttachmentsForm`."""

    takes_attachments = True

    def get_form_kwargs(self) -> dict[str, Any]:
        return {"files": self.request.FILES or None}


class SiteDownloadView(SiteView):
    rate_limit = DOWNLOADS

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        file = access.get_attachment(self.caller, self.kwargs["case"], self.kwargs["file"])
        return send_as_download(file.name, file.content)


class ComplainantDownloadView(PageView):
    rate_limit = DOWNLOADS

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        file = access.get_complaint_attachment(self.kwargs["token"], self.kwargs["file"])
        return send_as_download(file.name, file.content)


class StaffDownloadView(StaffView):
    rate_limit = DOWNLOADS
    audited = True

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        file = access.get_attachment_for_staff(self.caller, self.kwargs["file"])
        return send_as_download(file.name, file.content)


class DeleteAttachmentView(StaffView, FormPageView):
    template_name = "staff/cases/delete_file.html"
    permission = post_permission = StaffPermission.DECIDE

    @cached_property
    def file(self) -> Attachment:
        return access.get_attachment_for_staff(self.caller, self.kwargs["file"])

    def get_context_data(self) -> dict[str, Any]:
        return {"file": self.file}

    def form_valid(self, form: Form) -> HttpResponse:
        delete_attachment(self.caller, self.file)
        return self.redirect_to(reverse("staff:case", args=[self.file.case_id]), "The file is deleted.")
