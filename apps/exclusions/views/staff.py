"""The staff's desks for exclusions, blocks and the fleet."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse

from apps.accounts.roles import ROLES_BY_PERMISSION, StaffPermission
from apps.accounts.views.base import StaffView
from apps.core.api import pagination
from apps.core.pages.views import FormPage
from apps.core.problems import Conflict, Forbidden, Invalid
from apps.exclusions import access, actions, blocks, fleet, forms, progress
from apps.exclusions.models import PAUSE, Policy

BREACHES_SHOWN = 20


class ExclusionDesk(StaffView):
    template = "staff/exclusions/list.html"

    def context(self) -> dict[str, Any]:
        form = forms.ExclusionSearchForm(self.request.GET)
        if not form.is_valid():
            return {"form": form}
        policies = access.exclusions_for_staff(self.caller, form.cleaned_data["q"])
        if status := form.cleaned_data["status"]:
            policies = access.in_status(policies, [status])
        return {"form": form, "page": pagination.listing(self.request, policies)}


class PolicyPage(StaffView, FormPage):
    def about(self, policy: Policy) -> dict[str, Any]:
        breaches = access.breaches_for_staff(self.caller).filter(policy=policy)
        return {
            "policy": policy,
            "progress": progress.of(policy),
            "counterpart": access.counterpart(self.caller, policy),
            "breaches": breaches.order_by("-timestamp")[:BREACHES_SHOWN],
            "not_covered": actions.not_covered(),
        }


class ExclusionReview(PolicyPage):
    template = "staff/exclusions/detail.html"
    form_class = forms.RejectionForm
    post_permission = StaffPermission.DECIDE

    def context(self) -> dict[str, Any]:
        policy = access.access_policy_as_staff(self.caller, self.kwargs["exclusion_uuid"])
        return self.about(policy) | {"owner": access.owner_of(self.caller, policy)}

    def act(self, form: forms.RejectionForm) -> HttpResponse:
        policy = access.access_policy_as_staff(self.caller, self.kwargs["exclusion_uuid"])
        actions.reject_policy(self.caller, policy, form.cleaned_data["reason"])
        return self.done(self.request.path, "The exclusion is rejected.")


class BlockDesk(StaffView):
    template = "staff/blocks/list.html"

    def context(self) -> dict[str, Any]:
        form = forms.SearchForm(self.request.GET)
        if not form.is_valid():
            return {"form": form}
        found = access.blocks_for_staff(self.caller, form.cleaned_data["q"])
        if status := form.cleaned_data["status"]:
            found = found.filter(policy__status=status)
        return {"form": form, "page": pagination.listing(self.request, found)}


class NewBlock(StaffView, FormPage):
    template = "staff/blocks/new.html"
    form_class = forms.BlockForm
    permission = post_permission = StaffPermission.WORK_CASES

    def context(self) -> dict[str, Any]:
        return {"case_uuid": forms.id_or_none(self.request.GET.get("case", ""))}

    def form_options(self) -> dict[str, Any]:
        query = self.request.GET
        initial: dict[str, Any] = {
            "case": self.context()["case_uuid"],
            **forms.prefilled(query.get("url", "")),
        }
        if name := query.get("crawler_class"):
            initial = {"crawler_class": name, "scope": None if "url" in query else PAUSE} | initial
        return {"coverage": actions.coverage(), "initial": initial}

    def act(self, form: forms.BlockForm) -> HttpResponse:
        wanted = form.cleaned_data
        name, why = wanted["crawler_class"], {"reason": wanted["reason"], "case_uuid": wanted["case"]}
        try:
            if wanted["scope"] == PAUSE:
                block = blocks.pause_class(self.caller, name, **why)
            else:
                block = blocks.block_scope(self.caller, wanted["covers"], crawler_class=name, **why)
        except Forbidden:
            raise Invalid({"/scope": "Only a lead can block a whole domain or pause a class."}) from None
        except Conflict as duplicate:
            messages.info(self.request, "This block was already in force, so no other was added.")
            return self.done(f"/staff/blocks/{duplicate.members['block_uuid']}")
        return self.done(f"/staff/blocks/{block.uuid}")


class BlockPage(PolicyPage):
    template = "staff/blocks/detail.html"
    form_class = forms.LiftForm
    post_permission = StaffPermission.WORK_CASES

    def context(self) -> dict[str, Any]:
        block = access.access_block(self.caller, self.kwargs["block_uuid"])
        may_lift = (
            self.caller.user.staff_role in ROLES_BY_PERMISSION[blocks.permission_for(block.policy.scope_type)]
        )
        # Django's templates keep the name `block` for themselves.
        return self.about(block.policy) | {"decision": block, "may_lift": may_lift}

    def act(self, form: forms.LiftForm) -> HttpResponse:
        block = access.access_block(self.caller, self.kwargs["block_uuid"])
        blocks.lift_block(self.caller, block, form.cleaned_data["reason"])
        return self.done(self.request.path, "The block is lifted.")


class FleetDesk(StaffView):
    template = "staff/fleet.html"

    def context(self) -> dict[str, Any]:
        return {
            "fleet": fleet.summary(self.caller),
            "page": pagination.listing(self.request, fleet.leased_instances(self.caller)),
            "breaches": access.breaches_for_staff(self.caller).order_by("-found_at")[:BREACHES_SHOWN],
        }
