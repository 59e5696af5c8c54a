from collections.abc import Sequence
from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID

from django import forms
from django.conf import settings
from django.http import HttpRequest

from apps.accounts.pages import StaffPage
from apps.core.api import fields
from apps.core.api.pagination import ROWS_ON_A_PAGE, Listing
from apps.core.audit import Event
from apps.core.pages.forms import ApiField, EndTimeField, Form, TimeField
from apps.privacy.audit_log import for_owners, for_staff
from apps.privacy.audit_log.names import as_uuid
from apps.tenants.fields import SitePattern
from apps.tenants.pages import SitePage
from apps.tenants.roles import MANAGE

Row = TypeVar("Row")


class OrganisationField(ApiField):
    def clean(self, value: Any) -> UUID | str | None:
        return as_uuid((value or "").strip()) or super().clean(value)


class SearchForm(Form):
    actor = forms.CharField(
        required=False, max_length=254, widget=forms.TextInput({"placeholder": "Email or id"})
    )
    event = forms.ChoiceField(
        required=False, choices=[("", "All but API calls"), *((event, event) for event in sorted(Event))]
    )
    organisation = OrganisationField(
        SitePattern(), required=False, widget=forms.TextInput({"placeholder": "Site or id"})
    )
    subject = forms.CharField(
        required=False, max_length=500, widget=forms.TextInput({"placeholder": "Id or email"})
    )
    since = TimeField(label="From (UTC)", required=False)
    until = EndTimeField(label="Until (UTC)", exclusive=True, required=False)

    def clean_subject(self) -> str:
        text: str = self.cleaned_data["subject"]
        return str(as_uuid(text) or text)


class OwnLog(SitePage):
    template = "site/data/audit_log.html"
    permission = MANAGE

    def context(self) -> dict[str, Any]:
        kind = self.request.GET.get("show", "")
        kind = kind if kind in for_owners.KINDS else "changes"
        return {
            "kinds": for_owners.KINDS,
            "kind": kind,
            "days": settings.UCAP_AUDIT_RETENTION_DAYS,
        } | _page(*for_owners.page(self.caller, kind, _cursor(self.request)))


class WholeLog(StaffPage):
    template = "staff/audit/log.html"
    audited = True

    def context(self) -> dict[str, Any]:
        form = SearchForm(self.request.GET)
        if not form.is_valid():
            return {"form": form}
        before = min(filter(None, (form.cleaned_data.pop("until"), _cursor(self.request))), default=None)
        return {"form": form} | _page(*for_staff.page(self.caller, before=before, **form.cleaned_data))


def _cursor(request: HttpRequest) -> datetime | None:
    text = request.GET.get("cursor")
    return fields.Time().run_validation(text) if text else None


def _page(rows: Sequence[Row], searched_to: datetime | None) -> dict[str, Any]:
    return {
        "page": Listing(rows, searched_to.isoformat() if searched_to else None),
        "stopped_at": searched_to if len(rows) < ROWS_ON_A_PAGE else None,
    }
