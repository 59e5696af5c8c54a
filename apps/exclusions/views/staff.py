"""The staff's pages for exclusions, blocks and the fleet."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.urls import reverse

from apps.accounts.roles import ROLES_BY_PERMISSION, StaffPermission
from apps.accounts.views.base import StaffView
from apps.core.api import pagination
from apps.core.pages.views import FormPageView
from apps.core.problems import Conflict, Forbidden, Invalid
from apps.exclusions import access, actions, progress
from apps.exclusions.forms import base
from apps.exclusions.forms import staff as staff_forms
from apps.exclusions.models import JOB, PAUSE, Policy, Status
from apps.exclusions.record_matching import BreachCheck, get_breach_check
from ucap.wire import Action

BREACHES_SHOWN = 20


class StaffExclusionListView(StaffView):
    template_name = "staff/exclusions/list.html"

    def get_context_data(self) -> dict[str, Any]:
        form = staff_forms.ExclusionSearchForm(self.request.GET)
        if not form.is_valid():
            return {"form": form}
        policies = access.list_exclusions_for_staff(self.caller, form.cleaned_data["q"])
        if status := form.cleaned_data["status"]:
            policies = access.filter_by_status(policies, [status])
        return {"form": form, "page": pagination.get_cursor_page(self.request, policies)}


class BasePolicyView(StaffView, FormPageView):
    """The base of the staff's pages for one exclusion or block."""

    def get_policy_context(self, policy: Policy) -> dict[str, Any]:
        breaches = access.list_breaches_for_staff(self.caller).filter(policy=policy)
        breach_check = get_breach_check(policy)
        has_chart = policy.is_limit and policy.status == Status.ACTIVE and breach_check != BreachCheck.NONE
        return {
            "breach_check": breach_check,
            "chart": access.build_rate_chart_for_staff(self.caller, policy) if has_chart else None,
            "policy": policy,
            "progress": progress.get_progress(policy),
            "counterpart": access.find_counterpart(self.caller, policy),
            "breaches": breaches.order_by("-timestamp")[:BREACHES_SHOWN],
            "not_covered": access.list_uncovered_classes(),
        }


class StaffExclusionDetailView(BasePolicyView):
    """Shows an exclusion, and takes its rejection."""

    template_name = "staff/exclusions/detail.html"
    form_class = staff_forms.RejectionForm
    post_permission = StaffPermission.DECIDE

    def get_context_data(self) -> dict[str, Any]:
        policy = access.get_policy_for_staff(self.caller, self.kwargs["exclusion_uuid"])
        return self.get_policy_context(policy) | {"owner": access.find_site_owner(self.caller, policy)}

    def form_valid(self, form: staff_forms.RejectionForm) -> HttpResponse:
        policy = access.get_policy_for_staff(self.caller, self.kwargs["exclusion_uuid"])
        actions.reject_policy(self.caller, policy, form.cleaned_data["reason"])
        return self.redirect_to(self.request.path, f"The {policy.noun} is rejected.")


class BlockListView(StaffView):
    template_name = "staff/blocks/list.html"

    def get_context_data(self) -> dict[str, Any]:
        form = staff_forms.SearchForm(self.request.GET)
        if not form.is_valid():
            return {"form": form}
        blocks = access.list_blocks(self.caller, form.cleaned_data["q"])
        if status := form.cleaned_data["status"]:
            blocks = blocks.filter(policy__status=status)
        return {"form": form, "page": pagination.get_cursor_page(self.request, blocks)}


class BlockCreateView(StaffView, FormPageView):
    """Creates a block or a limit, or pauses a crawler class."""

    template_name = "staff/blocks/new.html"
    form_class = staff_forms.BlockForm
    permission = post_permission = StaffPermission.WORK_CASES

    def get_context_data(self) -> dict[str, Any]:
        return {
            f"{name}_uuid": base.parse_uuid(self.request.GET.get(name, "")) for name in ("case", "incident")
        }

    def get_form_kwargs(self) -> dict[str, Any]:
        query = self.request.GET
        initial: dict[str, Any] = {
            "case": self.get_context_data()["case_uuid"],
            "incident": self.get_context_data()["incident_uuid"],
            **base.get_initial_scope(query.get("url", "")),
        }
        is_limit = query.get("action") == Action.LIMIT
        if (job := query.get("job")) and not is_limit:
            initial |= {"scope": JOB, "job": job}
        if name := query.get("crawler_class"):
            initial = {"crawler_class": name, "scope": None if "url" in query else PAUSE} | initial
        return {"coverage": access.get_class_coverage(), "initial": initial, "is_limit": is_limit}

    def form_valid(self, form: staff_forms.BlockForm) -> HttpResponse:
        data = form.cleaned_data
        name, details = (
            data["crawler_class"],
            {"reason": data["reason"], "case_uuid": data["case"], "incident_uuid": data["incident"]},
        )
        try:
            if data["scope"] == PAUSE:
                block = actions.pause_class(self.caller, name, **details)
            elif data["scope"] == JOB:
                block = actions.block_job(self.caller, data["job"], crawler_class=name, **details)
            else:
                block = actions.block_scope(
                    self.caller,
                    data["covers"],
                    crawler_class=name,
                    requests_per_minute=data["requests_per_minute"],
                    **details,
                )
        except Forbidden:
            raise Invalid(
                {"/scope": "Only a lead can act on a whole domain, block a job or pause a class."}
            ) from None
        except Conflict as duplicate:
            messages.info(
                self.request,
                f"This {'limit' if form.is_limit else 'block'} was already in force, so no other was added.",
            )
            return self.redirect_to(reverse("staff:block", args=[duplicate.members["block_uuid"]]))
        return self.redirect_to(reverse("staff:block", args=[block.uuid]))


class BlockDetailView(BasePolicyView):
    """Shows a block, and lifts it."""

    template_name = "staff/blocks/detail.html"
    form_class = staff_forms.LiftForm
    post_permission = StaffPermission.WORK_CASES

    def get_context_data(self) -> dict[str, Any]:
        block = access.get_block(self.caller, self.kwargs["block_uuid"])
        may_lift = (
            self.caller.user.staff_role
            in ROLES_BY_PERMISSION[actions.get_block_permission(block.policy.scope_type)]
        )
        # The name `block` is reserved in Django's templates.
        return self.get_policy_context(block.policy) | {"policy_block": block, "may_lift": may_lift}

    def form_valid(self, form: staff_forms.LiftForm) -> HttpResponse:
        block = access.get_block(self.caller, self.kwargs["block_uuid"])
        actions.lift_block(self.caller, block, form.cleaned_data["reason"])
        return self.redirect_to(self.request.path, f"The {block.policy.noun} is lifted.")


class FleetView(StaffView):
    """Shows the instances that hold leases, the gaps in records and the latest breaches."""

    template_name = "staff/fleet.html"

    def get_context_data(self) -> dict[str, Any]:
        return {
            "fleet": access.get_fleet_summary(self.caller),
            "page": pagination.get_cursor_page(self.request, access.list_leased_instances(self.caller)),
            "breaches": access.list_breaches_for_staff(self.caller).order_by("-found_at")[:BREACHES_SHOWN],
        }
