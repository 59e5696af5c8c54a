"""The holder's side of a dispute. The challenger follows it on the page of its attempt."""

from typing import Any

from django.http import HttpResponse
from django.utils.functional import cached_property

from apps.core.jobs.scheduling import enqueue
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPageView
from apps.tenants import access, actions, overlaps, proofs, tasks
from apps.tenants.models import Dispute, Permission
from apps.tenants.views.base import SiteView


class BaseDisputeView(SiteView, FormPageView):
    post_permission = Permission.WRITE_ORIGINS

    @cached_property
    def dispute(self) -> Dispute:
        return access.get_dispute(self.caller, self.kwargs["dispute"])

    def get_context_data(self) -> dict[str, Any]:
        dispute = self.dispute
        return {
            "dispute": dispute,
            "also": overlaps.list_other_claims_to_transfer(dispute),
            "kept": overlaps.find_www_variant_kept_by_holder(dispute),
            "proof": proofs.page_instructions(dispute.method, dispute.claim.site, dispute.challenge_value),
        }

    def enqueue_and_redirect(self) -> HttpResponse:
        enqueue(tasks.advance_dispute, str(self.dispute.uuid))
        return self.redirect_to(self.site_url("dispute", self.dispute.uuid))


class DisputeDetailView(BaseDisputeView):
    template_name = "site/sites/dispute.html"

    def form_valid(self, form: Form) -> HttpResponse:
        actions.request_dispute_check(self.caller, self.dispute)
        return self.enqueue_and_redirect()


class DisputeHandOverView(BaseDisputeView):
    template_name = "site/sites/hand_over.html"
    permission = Permission.WRITE_ORIGINS

    def form_valid(self, form: Form) -> HttpResponse:
        actions.hand_over_site(self.caller, self.dispute)
        return self.enqueue_and_redirect()
