"""The staff's ownership pages: disputes, history requests and organisations."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.functional import cached_property

from apps.accounts.roles import StaffPermission
from apps.accounts.views.base import StaffView
from apps.core.api.pagination import HTML_PAGE_SIZE, get_cursor_page
from apps.core.jobs.scheduling import enqueue
from apps.core.pages.views import FormPageView
from apps.tenants import access, actions, overlaps, proofs, tasks
from apps.tenants.forms.staff import DisputeDecisionForm, FindForm, HistoryDecisionForm, OwnerForm
from apps.tenants.models import Decision, Dispute, DisputeStatus, HistoryRequest, Tenant


class PendingDecisionsView(StaffView):
    template_name = "staff/ownership/waiting.html"

    def get_context_data(self) -> dict[str, Any]:
        waiting = {
            "disputes": access.list_disputes_for_staff(self.caller).filter(status=DisputeStatus.WITH_STAFF),
            "requests": access.list_history_requests_for_staff(self.caller).filter(status=Decision.PENDING),
        }
        return {name: rows.order_by("created_at")[:HTML_PAGE_SIZE] for name, rows in waiting.items()} | {
            "totals": {name: rows.count() for name, rows in waiting.items()}
        }


class DisputeListView(StaffView):
    template_name = "staff/ownership/disputes.html"

    def get_context_data(self) -> dict[str, Any]:
        return {"page": get_cursor_page(self.request, access.list_disputes_for_staff(self.caller))}


class HistoryRequestListView(StaffView):
    template_name = "staff/ownership/requests.html"

    def get_context_data(self) -> dict[str, Any]:
        return {"page": get_cursor_page(self.request, access.list_history_requests_for_staff(self.caller))}


class OrganisationListView(StaffView):
    template_name = "staff/ownership/organisations.html"

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        form = FindForm(request.GET)
        if not form.is_valid():
            return self.render_page(400, form=form)
        wanted = form.cleaned_data["q"]
        # Both sides are told to quote this id when they write.
        if "uuid" in wanted and access.list_disputes_for_staff(self.caller).filter(**wanted).exists():
            return HttpResponseRedirect(reverse("staff:dispute", args=[wanted["uuid"]]))
        return self.render_page(
            form=form, page=get_cursor_page(request, access.search_tenants(self.caller, **wanted))
        )


class BaseDecisionView(StaffView, FormPageView):
    post_permission = StaffPermission.DECIDE


class DisputeDecisionView(BaseDecisionView):
    template_name = "staff/ownership/dispute.html"
    form_class = DisputeDecisionForm

    @cached_property
    def dispute(self) -> Dispute:
        return access.get_dispute_for_staff(self.caller, self.kwargs["dispute"])

    def get_context_data(self) -> dict[str, Any]:
        dispute, claim, challenger = self.dispute, self.dispute.claim, self.dispute.challenger
        proof = challenger.claim or challenger
        return {
            "dispute": dispute,
            "claim": claim,
            "challenger": challenger,
            "also": overlaps.list_other_claims_to_transfer(dispute),
            "kept": overlaps.find_www_variant_kept_by_holder(dispute),
            "standing": proofs.page_instructions(claim.method, claim.site, claim.challenge_value),
            "fresh": proofs.page_instructions(dispute.method, claim.site, dispute.challenge_value),
            "challenge": proofs.page_instructions(proof.method, proof.site, proof.challenge_value),
        }

    def form_valid(self, form: DisputeDecisionForm) -> HttpResponse:
        actions.decide_dispute(self.caller, self.dispute, **form.cleaned_data)
        enqueue(tasks.advance_dispute, str(self.dispute.uuid))
        return self.redirect_to(self.request.path, "Your decision is recorded. We will email both sides.")


class HistoryDecisionView(BaseDecisionView):
    template_name = "staff/ownership/request.html"
    form_class = HistoryDecisionForm

    @cached_property
    def asked(self) -> HistoryRequest:
        return access.get_history_request_for_staff(self.caller, self.kwargs["asked"])

    def get_context_data(self) -> dict[str, Any]:
        claim = self.asked.claim
        return {
            "asked": self.asked,
            "claim": claim,
            "standing": proofs.page_instructions(claim.method, claim.site, claim.challenge_value),
            "others": overlaps.other_owners_by_request([self.asked])[self.asked.uuid],
        }

    def form_valid(self, form: HistoryDecisionForm) -> HttpResponse:
        actions.decide_history_request(self.caller, self.asked, **form.cleaned_data)
        return self.redirect_to(
            self.request.path, "Your decision is recorded. We will email the organisation."
        )


class OrganisationDetailView(BaseDecisionView):
    template_name = "staff/ownership/organisation.html"
    form_class = OwnerForm

    @cached_property
    def tenant(self) -> Tenant:
        return access.get_tenant_for_staff(self.caller, self.kwargs["tenant"])

    def get_context_data(self) -> dict[str, Any]:
        return {
            "tenant": self.tenant,
            "lacks_an_owner": access.needs_owner(self.tenant),
            "members": self.tenant.membership_set.select_related("user").order_by("created_at"),
            "page": get_cursor_page(self.request, self.tenant.claim_set.all()),
        }

    def form_valid(self, form: OwnerForm) -> HttpResponse:
        actions.appoint_owner(self.caller, self.tenant, **form.cleaned_data)
        return self.redirect_to(
            self.request.path, "They are now its owner. We have emailed them and its contact."
        )
