"""The admin page on which staff raise an organisation's quotas."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from apps.accounts.admin_site import ConfigurationAdmin, site
from apps.core.pages.edit_forms import EditForm
from apps.tenants import actions
from apps.tenants.models import Tenant
from apps.tenants.models.organisations import MAX_QUOTA_FACTOR


class QuotaForm(EditForm, forms.ModelForm[Tenant]):
    quota_factor = forms.IntegerField(
        min_value=1,
        max_value=MAX_QUOTA_FACTOR,
        help_text=f"From 1 to {MAX_QUOTA_FACTOR:,}. It multiplies each of the organisation's daily quotas.",
        widget=forms.TextInput({"inputmode": "numeric", "class": "short"}),
    )


@admin.register(Tenant, site=site)
class TenantQuotaAdmin(ConfigurationAdmin[Tenant]):
    heading = "Quotas"
    purpose = "Let an organisation add more sites, tokens, exclusions and reports in a day."
    form = QuotaForm
    fields = ["quota_factor"]
    list_display = ["first_domain", "name", "contact_email", "quota_factor"]
    search_fields = ["first_domain", "name", "contact_email"]
    ordering = ["-created_at"]

    def save_model(self, request: HttpRequest, obj: Tenant, form: Any, change: bool) -> None:
        actions.set_quota_factor(request.caller, obj, obj.quota_factor)  # type: ignore[attr-defined]
