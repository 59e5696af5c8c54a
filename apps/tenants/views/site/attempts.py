"""Adding a site, from its address to its proof."""

from typing import Any

from django.http import HttpResponse
from django.utils.functional import cached_property

from apps.core.api.pagination import listing
from apps.core.jobs.scheduling import enqueue
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPage
from apps.tenants import holdings, overlaps, proofs, tasks
from apps.tenants.actions import enrollment
from apps.tenants.forms.site.sites import CheckForm, NewSiteForm
from apps.tenants.models import Authorization, Method, Permission
from apps.tenants.pages import SitePage


class NewSite(SitePage, FormPage):
    template = "site/sites/new.html"
    form_class = NewSiteForm
    permission = post_permission = Permission.WRITE_ORIGINS

    def form_options(self) -> dict[str, Any]:
        return {"initial": self.request.GET.dict()}

    def act(self, form: NewSiteForm) -> HttpResponse:
        own = holdings.own_claim_over(self.caller, form.site)
        if own and (own.site == form.site or not own.suspended):
            return self.done(f"{self.home}sites/{own.uuid}", "You already have that site. This is its page.")
        attempt = enrollment.start_in_portal(self.caller, form.site, Method.DNS)
        return self.done(f"{self.home}sites/attempts/{attempt.uuid}")


class AttemptList(SitePage):
    template = "site/sites/attempts.html"

    def context(self) -> dict[str, Any]:
        return {"page": listing(self.request, holdings.unfinished_attempts(self.caller))}


class AttemptPage(SitePage, FormPage):
    post_permission = Permission.WRITE_ORIGINS

    @cached_property
    def attempt(self) -> Authorization:
        return holdings.access_attempt(self.caller, self.kwargs["attempt"])

    def context(self) -> dict[str, Any]:
        disputes = self.attempt.disputes.filter(site=self.attempt.site)
        return {"attempt": self.attempt, "dispute": disputes.order_by("created_at").last()}


class Attempt(AttemptPage):
    template = "site/sites/attempt.html"
    form_class = CheckForm

    @property
    def method(self) -> str:
        """Whose instructions are shown. The value is the same for both."""
        wanted = self.request.GET.get("method", "")
        free = self.attempt.scope == "origin" and self.attempt.can_continue
        return wanted if free and wanted in Method.values else self.attempt.method

    def form_options(self) -> dict[str, Any]:
        return {"initial": {"method": self.method}}

    def context(self) -> dict[str, Any]:
        attempt, own = self.attempt, holdings.own_claim_over(self.caller, self.attempt.site)
        held = overlaps.left_to_others(attempt.claim) if attempt.claim else []
        return super().context() | {
            "held_by_others": held,
            "lacks_main_address": any(row.is_main_address for row in held),
            "method": self.method,
            "proof": proofs.guide(self.method, attempt.site, attempt.challenge_value),
            "own": own if own and own.site == attempt.site else None,
            "twin": attempt.claim and overlaps.missing_twin(attempt.claim),
        }

    def act(self, form: CheckForm) -> HttpResponse:
        enrollment.check_in_portal(self.caller, self.attempt, form.cleaned_data["method"])
        enqueue(tasks.check_authorization, str(self.attempt.uuid))
        return self.done(self.request.path)


class Cancellation(AttemptPage):
    template = "site/sites/cancel.html"
    permission = Permission.WRITE_ORIGINS

    def act(self, form: Form) -> HttpResponse:
        enrollment.cancel(self.caller, self.attempt)
        if self.attempt.claim_id:
            return self.done(
                f"{self.home}sites/{self.attempt.claim_id}", "You have withdrawn your challenge."
            )
        return self.done(self.home, f"We have stopped checking this proof for {self.attempt.name}.")
