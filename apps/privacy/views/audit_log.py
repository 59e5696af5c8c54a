"""The audit log pages, for an organisation's owners and for staff."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, TypeVar

from django.conf import settings
from django.http import HttpRequest

from apps.accounts.views.base import StaffView
from apps.core.api import fields
from apps.core.api.pagination import HTML_PAGE_SIZE, CursorPage
from apps.privacy.audit_log import site, staff
from apps.privacy.forms.staff import AuditLogSearchForm
from apps.tenants.access import MANAGE
from apps.tenants.views.base import SiteView

Row = TypeVar("Row")


class OrganisationAuditLogView(SiteView):
    template_name = "site/data/audit_log.html"
    permission = MANAGE

    def get_context_data(self) -> dict[str, Any]:
        kind = self.request.GET.get("show", "")
        kind = kind if kind in site.KINDS else "changes"
        return {
            "kinds": site.KINDS,
            "kind": kind,
            "days": settings.UCAP_AUDIT_RETENTION_DAYS,
        } | _page_context(*site.get_page(self.caller, kind, _parse_cursor(self.request)))


class StaffAuditLogView(StaffView):
    template_name = "staff/audit/log.html"
    audited = True

    def get_context_data(self) -> dict[str, Any]:
        form = AuditLogSearchForm(self.request.GET)
        if not form.is_valid():
            return {"form": form}
        before = min(
            filter(None, (form.cleaned_data.pop("until"), _parse_cursor(self.request))), default=None
        )
        return {"form": form} | _page_context(
            *staff.get_page(self.caller, before=before, **form.cleaned_data)
        )


def _parse_cursor(request: HttpRequest) -> datetime | None:
    text = request.GET.get("cursor")
    return fields.DateTimeField().run_validation(text) if text else None


def _page_context(rows: Sequence[Row], searched_to: datetime | None) -> dict[str, Any]:
    return {
        "page": CursorPage(rows, searched_to.isoformat() if searched_to else None),
        "stopped_at": searched_to if len(rows) < HTML_PAGE_SIZE else None,
    }
