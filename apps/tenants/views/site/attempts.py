"""Pages that add a site and follow its proof. They call an authorization an attempt."""

from typing import Any

from django.http import HttpResponse
from django.utils.functional import cached_property

from apps.core.api.pagination import get_cursor_page
from apps.core.jobs.scheduling import enqueue
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPageView
from apps.tenants import access, actions, overlaps, proofs, tasks
from apps.tenants.forms.site.sites import CheckForm, NewSiteForm
from apps.tenants.models import Authorization, Method, Permission
from apps.tenants.views.base import SiteView


class SiteCreateView(SiteView, FormPageView):
    template_name = "site/sites/new.html"
    form_class = NewSiteForm
    permission = post_permission = Permission.WRITE_ORIGINS

    def get_form_kwargs(self) -> dict[str, Any]:
        return {"initial": self.request.GET.dict()}

    def form_valid(self, form: NewSiteForm) -> HttpResponse:
        own = access.find_own_claim(self.caller, form.site)
        if own and (own.site == form.site or not own.suspended):
            return self.redirect_to(
                self.site_url("site", own.uuid), "You already have that site. This is its page."
            )
        attempt = actions.start_or_resume_authorization(self.caller, form.site, Method.DNS)
        return self.redirect_to(self.site_url("attempt", attempt.uuid))


class AttemptListView(SiteView):
    template_name = "site/sites/attempts.html"

    def get_context_data(self) -> dict[str, Any]:
        return {"page": get_cursor_page(self.request, access.list_unfinished_authorizations(self.caller))}


class BaseAttemptView(SiteView, FormPageView):
    post_permission = Permission.WRITE_ORIGINS

    @cached_property
    def attempt(self) -> Authorization:
        return access.get_authorization(self.caller, self.kwargs["attempt"])

    def get_context_data(self) -> dict[str, Any]:
        disputes = self.attempt.disputes.filter(site=self.attempt.site)
        return {"attempt": self.attempt, "dispute": disputes.order_by("created_at").last()}


class AttemptDetailView(BaseAttemptView):
    template_name = "site/sites/attempt.html"
    form_class = CheckForm

    @property
    def method(self) -> str:
        """Return the method whose instructions are shown. The value is the same for both."""
        wanted = self.request.GET.get("method", "")
        can_choose = self.attempt.scope == "origin" and self.attempt.can_continue
        return wanted if can_choose and wanted in Method.values else self.attempt.method

    def get_form_kwargs(self) -> dict[str, Any]:
        return {"initial": {"method": self.method}}

    def get_context_data(self) -> dict[str, Any]:
        attempt, own = self.attempt, access.find_own_claim(self.caller, self.attempt.site)
        held = overlaps.list_held_by_others(attempt.claim) if attempt.claim else []
        return super().get_context_data() | {
            "held_by_others": held,
            "lacks_main_address": any(row.is_main_address for row in held),
            "method": self.method,
            "proof": proofs.page_instructions(self.method, attempt.site, attempt.challenge_value),
            "own": own if own and own.site == attempt.site else None,
            "www_variant": attempt.claim and overlaps.find_missing_www_variant(attempt.claim),
        }

    def form_valid(self, form: CheckForm) -> HttpResponse:
        actions.renew_and_check_authorization(self.caller, self.attempt, form.cleaned_data["method"])
        enqueue(tasks.check_authorization, str(self.attempt.uuid))
        return self.redirect_to(self.request.path)


class AttemptCancelView(BaseAttemptView):
    template_name = "site/sites/cancel.html"
    permission = Permission.WRITE_ORIGINS

    def form_valid(self, form: Form) -> HttpResponse:
        actions.cancel_authorization(self.caller, self.attempt)
        if self.attempt.claim_id:
            return self.redirect_to(
                self.site_url("site", self.attempt.claim_id), "You have withdrawn your challenge."
            )
        return self.redirect_to(
            self.site_url("overview"), f"We have stopped checking this proof for {self.attempt.name}."
        )
