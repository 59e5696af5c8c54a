"""The sites that an organisation has proved."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.utils import timezone
from django.utils.functional import cached_property

from apps.core.api.pagination import listing
from apps.core.jobs.scheduling import enqueue
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPage
from apps.tenants import access, holdings, overlaps, proofs, tasks
from apps.tenants.actions import enrollment, history, rechecks
from apps.tenants.forms.site.sites import HistoryForm, SearchForm
from apps.tenants.models import Claim, Decision, Permission
from apps.tenants.pages import SitePage

# Few enough to leave the list of sites in sight.
ATTEMPTS_SHOWN = 5
SITES_WITHOUT_SEARCH = 10


class Overview(SitePage):
    template = "site/sites/overview.html"

    def context(self) -> dict[str, Any]:
        search = SearchForm(self.request.GET)
        wanted, everything = search.wanted(), holdings.claims(self.caller)
        shown = holdings.claims(self.caller, wanted["q"])
        disputes = list(holdings.open_disputes(self.caller))
        attempts = holdings.unfinished_attempts(self.caller).order_by("-created_at")
        total = everything.count()
        return {
            "total": total,
            "troubled": holdings.troubled(everything).count(),
            "search": search if total > SITES_WITHOUT_SEARCH or any(wanted.values()) else None,
            "page": listing(
                self.request, holdings.troubled(shown) if wanted["troubled"] else shown, oldest_first=True
            ),
            "disputes": disputes,
            "disputed": set(overlaps.disputes_by_claim(self.caller.tenant_id)),
            "attempts": attempts[:ATTEMPTS_SHOWN],
            "more_attempts": max(0, attempts.count() - ATTEMPTS_SHOWN),
        }


class ClaimPage(SitePage, FormPage):
    post_permission = Permission.WRITE_ORIGINS

    @cached_property
    def claim(self) -> Claim:
        return access.access_claim(self.caller, self.kwargs["claim"])

    def context(self) -> dict[str, Any]:
        return {"claim": self.claim}


class Site(ClaimPage):
    template = "site/sites/site.html"

    def context(self) -> dict[str, Any]:
        claim = holdings.past_or_present_claim(self.caller, self.kwargs["claim"])
        return {
            "claim": claim,
            "proof": proofs.guide(claim.method, claim.site, claim.challenge_value),
            "disputes": overlaps.disputes_by_claim(self.caller.tenant_id)[claim.uuid],
            "twin": overlaps.missing_twin(claim),
            "held_by_others": overlaps.left_to_others(claim),
        }

    def act(self, form: Form) -> HttpResponse:
        rechecks.request_recheck(self.caller, self.claim)
        enqueue(tasks.recheck_claim, str(self.claim.uuid))
        return self.done(self.request.path)


class ChangeOfProof(ClaimPage):
    template = "site/sites/proof.html"
    permission = Permission.WRITE_ORIGINS

    def act(self, form: Form) -> HttpResponse:
        attempt = enrollment.start_in_portal(self.caller, self.claim.site, self.claim.method)
        return self.done(f"{self.home}sites/attempts/{attempt.uuid}")


class Removal(ClaimPage):
    template = "site/sites/remove.html"
    permission = Permission.WRITE_ORIGINS

    def context(self) -> dict[str, Any]:
        return {
            "claim": self.claim,
            "disputes": overlaps.disputes_by_claim(self.caller.tenant_id)[self.claim.uuid],
        }

    def act(self, form: Form) -> HttpResponse:
        rechecks.give_up(self.caller, self.claim)
        self.caller.relied_on.clear()
        return self.done(self.home, f"You have removed {self.claim.name}. Its exclusions stay in force.")


class History(ClaimPage):
    template = "site/sites/history.html"
    form_class = HistoryForm
    # It asks something of staff, as a report does.
    post_permission = Permission.WRITE_REPORTS

    def context(self) -> dict[str, Any]:
        asked, seen_since = (
            access.history_requests(self.caller, self.claim),
            self.claim.history_since or self.claim.created_at,
        )
        return {
            "claim": self.claim,
            "page": listing(self.request, asked),
            "waiting": asked.filter(status=Decision.PENDING).exists(),
            "sees_all": seen_since < timezone.now() - timedelta(days=settings.UCAP_RETENTION_DAYS),
            "retention_days": settings.UCAP_RETENTION_DAYS,
        }

    def act(self, form: HistoryForm) -> HttpResponse:
        history.request_history(self.caller, self.claim, **form.cleaned_data)
        return self.done(self.request.path, "Our staff have your request. We will email you their answer.")
