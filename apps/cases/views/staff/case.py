"""The staff page of one case."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property

from apps.accounts.models import User
from apps.cases import access, actions, assignees, comparison, notifications
from apps.cases.actions.revisions import StaleRevision
from apps.cases.forms.staff import case as forms
from apps.cases.models import Case
from apps.cases.related import RelatedActivity
from apps.cases.states import Status
from apps.cases.views.staff.queue import BaseQueueView
from apps.core.pages.forms import Form
from apps.core.problems import Problem
from apps.exclusions.access import list_blocks_for_case

# The timeline shows this many of the newest revisions, and links to earlier ones.
REVISIONS_SHOWN = 100
# Further comparisons are collapsed.
PAIRS_SHOWN = 8

FORMS: dict[str, type[Form]] = {
    "reply": forms.ReplyForm,
    "note": forms.NoteForm,
    "hand_over": forms.HandOverForm,
    "take": forms.TakeForm,
    "mark_read": forms.MarkReadForm,
}


class CaseDetailView(BaseQueueView):
    template_name = "staff/cases/case.html"
    # The revision that a refused form had been written against.
    stale_since: int | None = None

    @cached_property
    def case(self) -> Case:
        return access.get_case_for_staff(self.caller, self.kwargs["case"])

    def get_context_data(self) -> dict[str, Any]:
        case, staff = self.case, self.caller
        records = access.list_cited_records(staff, case)
        pairs, activity = (
            comparison.compare_with_records(case, records),
            RelatedActivity(staff, case, records),
        )
        subject = {"url": records[0].url.partition("?")[0]} if records else {"url": case.origin}
        classes = sorted({record.crawler_class for record in records})
        return {
            "case": case,
            "pairs": pairs[:PAIRS_SHOWN],
            "more_pairs": pairs[PAIRS_SHOWN:],
            "differing": sum(bool(pair.differences) for pair in pairs),
            "classes": classes,
            "withheld": any(record.withheld_from_reporter for record in records),
            "traffic": activity.traffic(),
            "jobs": activity.jobs(),
            "related": activity.related(),
            "blocks": list_blocks_for_case(staff, case.uuid),
            "block_query": urlencode(subject | {"case": case.uuid}),
            "reachable": notifications.can_notify_reporter(case),
            **self._timeline_context(),
            **self._appeal_context(),
            **{
                name: self.get_form_or_draft(form_class, **self._form_options(name))
                for name, form_class in FORMS.items()
            },
        }

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        name = next((name for name, kind in FORMS.items() if kind.__name__ == request.POST.get("form")), None)
        if name is None:
            raise Problem("Go back, reload the page and send the form again.")
        form = FORMS[name](request.POST, **self._form_options(name))
        if isinstance(form, forms.ReplyForm) and "insert" in request.POST:
            draft = forms.ReplyForm(
                case=self.case, canned=form.canned, initial=form.with_canned_text(request.POST)
            )
            draft.fields["message"].widget.attrs["autofocus"] = True
            return self.render_page(reply=draft)
        return self.submit_form(form, self._handle_stale_revision(getattr(self, f"_{name}")), name)

    def _handle_stale_revision(self, act: Callable[[dict[str, Any]], str]) -> Callable[[Form], HttpResponse]:
        """Wrap a form's handler so that, if the case has changed, the page shows what changed."""

        def run(form: Form) -> HttpResponse:
            try:
                return self.redirect_to(self.case_url(self.case), act(form.cleaned_data))
            except StaleRevision:
                del self.case
                self.stale_since = form.cleaned_data["seen"]
                if isinstance(form, forms.RevisionForm):
                    form.update_revision(self.case.revision)
                if isinstance(form, forms.ReplyForm):
                    form.set_status_choices(self.case)
                raise

        return run

    def _reply(self, data: dict[str, Any]) -> str:
        if not data["status"]:
            actions.reply_to_case(self.caller, self.case, data["message"], seen=data["seen"])
            return "Your reply is in the case."
        status = Status(data["status"])
        actions.change_status(self.caller, self.case, status, data["message"], seen=data["seen"])
        return f"Status changed to {status.label.lower()}."

    def _note(self, data: dict[str, Any]) -> str:
        actions.add_private_note(self.caller, self.case, data["text"])
        return "Your private note is in the case."

    def _hand_over(self, data: dict[str, Any]) -> str:
        assignee = data["assignee"]
        actions.assign_case(self.caller, self.case, assignee, data["note"], seen=data["seen"])
        return f"{assignee.email} now has this case." if assignee else "This case is back in the queue."

    def _take(self, data: dict[str, Any]) -> str:
        actions.assign_case(self.caller, self.case, self.caller.user, seen=data["seen"])
        return "This case is now yours."

    def _mark_read(self, data: dict[str, Any]) -> str:
        actions.mark_read(self.caller, self.case, seen=data["seen"])
        return "Marked as needing no answer."

    def _form_options(self, name: str) -> dict[str, Any]:
        seen: dict[str, Any] = {"initial": {"seen": self.case.revision}}
        if name == "reply":
            return seen | {"case": self.case, "canned": list(access.list_canned_replies(self.caller))}
        if name == "note":
            return {"case": self.case}
        return seen | ({"people": self._eligible} if name == "hand_over" else {"auto_id": False})

    @cached_property
    def _eligible(self) -> list[User]:
        return assignees.list_eligible_assignees(self.case)

    def _timeline_context(self) -> dict[str, Any]:
        before = self.request.GET.get("before", "")
        last = int(before) - 1 if before.isdecimal() and len(before) < 9 else self.case.revision
        steps = self.case.activity.select_related("staff", "entry", "note", "assignee").order_by("revision")
        first = max(0, last - REVISIONS_SHOWN) + 1
        since = self.stale_since
        return {
            "activity": steps.filter(revision__range=(first, last)),
            "earlier": self.search_query_string(before=str(first)) if first > 1 else "",
            "missed": []
            if since is None
            else steps.filter(revision__gt=max(since, self.case.revision - REVISIONS_SHOWN)),
        }

    def _appeal_context(self) -> dict[str, Any]:
        decided = self.case.under_appeal and self.caller.user.pk in assignees.list_decider_ids(self.case)
        return {"own_decision": decided, "barred": decided and self.caller.user not in self._eligible}
