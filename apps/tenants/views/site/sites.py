"""Pages for the sites that an organisation has proved."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.utils import timezone
from django.utils.functional import cached_property

from apps.core.api.pagination import get_cursor_page
from apps.core.jobs.scheduling import enqueue
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPageView
from apps.tenants import access, actions, overlaps, proofs, tasks
from apps.tenants.forms.site.sites import HistoryForm, SearchForm
from apps.tenants.models import Claim, Decision, Permission
from apps.tenants.views.base import SiteView

# Few enough to leave the list of sites in sight.
ATTEMPTS_SHOWN = 5
SITES_WITHOUT_SEARCH = 10


class SiteListView(SiteView):
    template_name = "site/sites/overview.html"

    def get_context_data(self) -> dict[str, Any]:
        search = SearchForm(self.request.GET)
        filters, everything = search.get_filters(), access.list_claims(self.caller)
        shown = access.list_claims(self.caller, filters["q"])
        disputes = list(access.list_open_disputes(self.caller))
        attempts = access.list_unfinished_authorizations(self.caller).order_by("-created_at")
        total = everything.count()
        return {
            "total": total,
            "failing_count": access.filter_failing(everything).count(),
            "search": search if total > SITES_WITHOUT_SEARCH or any(filters.values()) else None,
            "page": get_cursor_page(
                self.request,
                access.filter_failing(shown) if filters["troubled"] else shown,
                oldest_first=True,
            ),
            "disputes": disputes,
            "disputed": set(overlaps.disputes_by_claim(self.caller.tenant_id)),
            "attempts": attempts[:ATTEMPTS_SHOWN],
            "more_attempts": max(0, attempts.count() - ATTEMPTS_SHOWN),
        }


class BaseClaimView(SiteView, FormPageView):
    post_permission = Permission.WRITE_ORIGINS

    @cached_property
    def claim(self) -> Claim:
        return access.get_claim(self.caller, self.kwargs["claim"])

    def get_context_data(self) -> dict[str, Any]:
        return {"claim": self.claim}


class SiteDetailView(BaseClaimView):
    template_name = "site/sites/site.html"

    def get_context_data(self) -> dict[str, Any]:
        claim = access.get_claim_including_ended(self.caller, self.kwargs["claim"])
        return {
            "claim": claim,
            "proof": proofs.page_instructions(claim.method, claim.site, claim.challenge_value),
            "disputes": overlaps.disputes_by_claim(self.caller.tenant_id)[claim.uuid],
            "www_variant": overlaps.find_missing_www_variant(claim),
            "held_by_others": overlaps.list_held_by_others(claim),
        }

    def form_valid(self, form: Form) -> HttpResponse:
        actions.request_claim_recheck(self.caller, self.claim)
        enqueue(tasks.recheck_claim, str(self.claim.uuid))
        return self.redirect_to(self.request.path)


class ProofChangeView(BaseClaimView):
    template_name = "site/sites/proof.html"
    permission = Permission.WRITE_ORIGINS

    def form_valid(self, form: Form) -> HttpResponse:
        attempt = actions.start_or_resume_authorization(self.caller, self.claim.site, self.claim.method)
        return self.redirect_to(self.site_url("attempt", attempt.uuid))


class SiteRemoveView(BaseClaimView):
    template_name = "site/sites/remove.html"
    permission = Permission.WRITE_ORIGINS

    def get_context_data(self) -> dict[str, Any]:
        return {
            "claim": self.claim,
            "disputes": overlaps.disputes_by_claim(self.caller.tenant_id)[self.claim.uuid],
        }

    def form_valid(self, form: Form) -> HttpResponse:
        actions.remove_site(self.caller, self.claim)
        self.caller.relied_on.clear()
        return self.redirect_to(
            self.site_url("overview"), f"You have removed {self.claim.name}. Its exclusions stay in force."
        )


class HistoryRequestView(BaseClaimView):
    template_name = "site/sites/history.html"
    form_class = HistoryForm
    # It needs the same permission as a report, because staff have to handle it.
    post_permission = Permission.WRITE_REPORTS

    def get_context_data(self) -> dict[str, Any]:
        asked, seen_since = (
            access.list_history_requests(self.caller, self.claim),
            self.claim.history_since or self.claim.created_at,
        )
        return {
            "claim": self.claim,
            "page": get_cursor_page(self.request, asked),
            "waiting": asked.filter(status=Decision.PENDING).exists(),
            "sees_all": seen_since < timezone.now() - timedelta(days=settings.UCAP_RETENTION_DAYS),
            "retention_days": settings.UCAP_RETENTION_DAYS,
        }

    def form_valid(self, form: HistoryForm) -> HttpResponse:
        actions.request_history(self.caller, self.claim, **form.cleaned_data)
        return self.redirect_to(
            self.request.path, "Our staff have your request. We will email you their answer."
        )
