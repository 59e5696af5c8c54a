"""An organisation's pages for redaction requests, export and deletion."""

from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.text import slugify

from apps.core.api.pagination import get_cursor_page
from apps.core.pages.downloads import start_download
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPageView
from apps.privacy import access, actions, export
from apps.privacy.forms.site import DeletionForm, RedactionRequestForm
from apps.tenants.access import MANAGE
from apps.tenants.models import Permission
from apps.tenants.views.base import SiteView


class RedactionListView(SiteView):
    template_name = "site/redactions/list.html"

    def get_context_data(self) -> dict[str, Any]:
        page = get_cursor_page(self.request, access.list_own_redaction_requests(self.caller))
        return {"page": page, "requests": access.filter_by_owned_sites(self.caller, page.rows)}


class NewRedactionView(SiteView, FormPageView):
    template_name = "site/redactions/new.html"
    form_class = RedactionRequestForm
    permission = post_permission = Permission.WRITE_REPORTS

    def get_form_kwargs(self) -> dict[str, Any]:
        return {"initial": RedactionRequestForm.named_in(self.request.GET)}

    def form_valid(self, form: RedactionRequestForm) -> HttpResponse:
        with form.subject() as subject:
            actions.request_redaction(self.caller, form.cleaned_data["reason"], **subject)
        return self.redirect_to(
            self.site_url("redactions"), "We have your request. A member of staff will decide it."
        )


class ExportView(SiteView, FormPageView):
    template_name = "site/data/index.html"
    permission = MANAGE

    def get_context_data(self) -> dict[str, Any]:
        return {"suspended": access.list_suspended_claims(self.caller)}

    def form_valid(self, form: Form) -> Any:
        name = f"{slugify(self.caller.tenant.first_domain.replace('.', '-'))}-{timezone.now():%Y-%m-%d}.zip"
        return start_download(
            self.caller.tenant_id,
            lambda: export.export_organisation(self.caller),
            filename=name,
            content_type="application/zip",
        )


class DeleteOrganisationView(SiteView, FormPageView):
    template_name = "site/data/delete.html"
    form_class = DeletionForm
    permission = MANAGE

    def get_form_kwargs(self) -> dict[str, Any]:
        return {"name": str(self.caller.tenant)}

    def get_context_data(self) -> dict[str, Any]:
        return {
            "has": access.count_organisation_data(self.caller),
            "suspended": access.list_suspended_claims(self.caller),
            "record_days": settings.UCAP_RETENTION_DAYS,
            "case_days": settings.UCAP_CASE_RETENTION_DAYS,
            "audit_days": settings.UCAP_AUDIT_RETENTION_DAYS,
        }

    def form_valid(self, form: DeletionForm) -> HttpResponse:
        actions.delete_organisation(self.caller)
        return self.redirect_to(reverse("organisations"), f"{self.caller.tenant} is deleted.")
