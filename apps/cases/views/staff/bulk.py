"""The page for a bulk step: a preview, with a form that names exactly the cases previewed."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.functional import cached_property

from apps.accounts.roles import StaffPermission
from apps.cases import access, assignees, queue
from apps.cases.actions import bulk
from apps.cases.actions.bulk import BulkOutcome, BulkStep
from apps.cases.forms.staff import queue as forms
from apps.cases.forms.staff.case import CannedReplyChoiceForm
from apps.cases.limits import MAX_BULK_CASES
from apps.cases.models import Case
from apps.cases.states import Status
from apps.cases.views.staff.queue import BaseQueueView
from apps.core.api import pagination
from apps.core.api.pagination import CursorPage, Position
from apps.core.problems import NotFound, Problem

ATTACH = "attach"
# Their ids go in a URL, and proxies refuse one over 8 KB.
MAX_ATTACHED = 100
# The session holds the cases that the last step skipped, and the text that was typed for them.
SKIPPED_SESSION_KEY = "cases_passed_over"
# It also holds the text for the next batch, with that batch's URL.
NEXT_BATCH_SESSION_KEY = "cases_next_batch"

FORMS: dict[str, type[forms.BulkForm]] = {
    BulkStep.ASSIGN: forms.BulkAssignForm,
    BulkStep.REPLY: forms.BulkReplyForm,
    BulkStep.CLOSE: forms.BulkCloseForm,
}
PAST_TENSE: dict[str, str] = {
    BulkStep.ASSIGN: "Assigned",
    BulkStep.REPLY: "Replied to",
    BulkStep.CLOSE: "Closed",
}


class BulkStepView(BaseQueueView):
    template_name = "staff/cases/bulk.html"
    permission = StaffPermission.WORK_CASES

    @cached_property
    def step(self) -> str:
        step = self.request.GET.get("step", "")
        if step not in (*FORMS, ATTACH):
            raise NotFound
        return step

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        skipped = request.session.get(SKIPPED_SESSION_KEY, {}) if request.GET.get("scope") == "passed" else {}
        batch = self._get_batch(
            self._get_selected_cases(skipped), MAX_ATTACHED if self.step == ATTACH else MAX_BULK_CASES
        )
        if not batch.rows and not skipped:
            kind = "open case" if self.step == BulkStep.CLOSE else "case"
            messages.info(request, f"No {kind} was chosen. Tick some, or choose all that match.")
            return self.redirect_to(self.queue_url())
        if self.step == ATTACH:
            link = reverse("staff:incident_attach", query=[("case", str(case.uuid)) for case in batch.rows])
            if not batch.next_cursor and "cursor" not in request.GET:
                return self.redirect_to(link)
            return self.render_page(
                attach=link, rest=self._next_batch_url(batch.next_cursor), **self._preview_context(batch.rows)
            )
        carried = request.session.get(NEXT_BATCH_SESSION_KEY, {}).get(request.get_full_path(), {})
        initial = {**carried, "rest": batch.next_cursor, **skipped.get("typed", {})}
        initial["cases"] = " ".join(f"{case.uuid.hex}:{case.revision}" for case in batch.rows)
        form = self.get_form_or_draft(FORMS[self.step], initial=initial, **self._form_options())
        if form.is_bound:
            return self.render_page(form=form, **self._preview_context_from_form(form))
        return self.render_page(
            form=form, reasons=skipped.get("reasons"), **self._preview_context(batch.rows)
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        if self.step == ATTACH:
            raise NotFound
        self.posted = form = FORMS[self.step](request.POST, **self._form_options())
        if isinstance(form, CannedReplyChoiceForm) and "insert" in request.POST:
            return self.render_page(form=type(form)(initial=form.get_typed_values(), **self._form_options()))
        return self.submit_form(form, self._act)

    def get_context_data(self) -> dict[str, Any]:
        return {"step": self.step} | (
            self._preview_context_from_form(self.posted) if self.request.method == "POST" else {}
        )

    def _act(self, form: forms.BulkForm) -> HttpResponse:
        outcome = self._run_step(form.cleaned_data)
        count = len(outcome.done)
        message = f"{PAST_TENSE[self.step]} {count} case{pluralize(count)}." if count else ""
        typed = {name: form.data.get(name, "") for name in form.fields}
        self.mark_draft_sent()
        if outcome.skipped:
            reasons = {str(uuid): _describe_skip(problem) for uuid, problem in outcome.skipped.items()}
            self.request.session[SKIPPED_SESSION_KEY] = {"reasons": reasons, "typed": typed}
            return self.redirect_to(
                self.request.path + self.search_query_string(step=self.step, scope="passed"), message
            )
        self.request.session.pop(SKIPPED_SESSION_KEY, None)
        next_batch = self._next_batch_url(form.cleaned_data["rest"])
        self.request.session[NEXT_BATCH_SESSION_KEY] = {next_batch: typed} if next_batch else {}
        return self.redirect_to(next_batch or self.queue_url(), message)

    def _run_step(self, data: dict[str, Any]) -> BulkOutcome:
        if self.step == BulkStep.ASSIGN:
            return bulk.assign_cases(self.caller, data["cases"], data["assignee"], data["note"])
        if self.step == BulkStep.REPLY:
            return bulk.reply_to_cases(self.caller, data["cases"], data["message"])
        return bulk.close_cases(self.caller, data["cases"], Status(data["status"]), data["message"])

    def _form_options(self) -> dict[str, Any]:
        if self.step == BulkStep.ASSIGN:
            return {"people": list(assignees.list_case_workers())}
        return {"canned": list(access.list_canned_replies(self.caller))}

    def _get_selected_cases(self, skipped: dict[str, Any]) -> QuerySet[Case]:
        """Return the cases to act on: those ticked, those skipped last time, or all that match."""
        query = self.request.GET
        try:
            named = [UUID(text) for text in skipped.get("reasons", query.getlist("case"))]
        except ValueError:
            raise NotFound from None
        if query.get("scope") != "all":
            cases = access.list_cases_by_id(self.caller, named)
        elif self.search.errors:
            # Dropping a filter would widen the step.
            raise Problem("This search has a mistake. Go back to the queue and correct it.")
        else:
            cases = self.search.filters.cases(self.caller, self.search.shown_view)
        return cases.filter(closed_at=None) if self.step == BulkStep.CLOSE else cases

    def _get_batch(self, cases: QuerySet[Case], size: int) -> CursorPage[Case]:
        """Return the next batch, ordered by age. No step changes that, so no case is listed twice."""
        rows = pagination.rows_after_cursor(
            queue.prepare_for_listing(cases), pagination.parse_cursor(self.request), "created_at", "uuid"
        )
        return CursorPage.of(list(rows[: size + 1]), size, lambda case: Position(case.created_at, case.uuid))

    def _next_batch_url(self, cursor: str | None) -> str:
        return (
            self.request.path + self.search_query_string(step=self.step, scope="all", cursor=cursor)
            if cursor
            else ""
        )

    def _preview_context_from_form(self, form: forms.BulkForm) -> dict[str, Any]:
        form.is_valid()
        cases = access.list_cases_by_id(self.caller, list(form.cleaned_data.get("cases", ())))
        return self._preview_context(list(queue.prepare_for_listing(cases).order_by("-created_at")))

    def _preview_context(self, cases: Sequence[Case]) -> dict[str, Any]:
        uuids = [case.pk for case in cases]
        merged = access.list_cases_for_staff(self.caller).filter(merged_into__in=uuids).exclude(pk__in=uuids)
        merged_tenants = list(merged.values_list("tenant", flat=True))
        return {
            "cases": cases,
            "merged": len(merged_tenants),
            "merged_unverified": sum(tenant is None for tenant in merged_tenants),
            "unverified": sum(case.unverified for case in cases),
            "unanswered": sum(case.reporter_replied for case in cases),
        }


def _describe_skip(problem: Problem) -> str:
    return "It changed after your preview." if problem.code == "stale" else problem.detail
