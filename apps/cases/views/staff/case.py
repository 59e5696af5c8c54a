"""The staff page of one case."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urljoin

from django.db.models import prefetch_related_objects
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.functional import cached_property

from apps.accounts.models import User
from apps.cases import access, actions, assignees, comparison, notifications, timeline, viewers
from apps.cases.actions.revisions import StaleRevision
from apps.cases.forms.staff import case as forms
from apps.cases.models import Case
from apps.cases.related import RelatedActivity
from apps.cases.states import Status
from apps.cases.views.staff.queue import BaseQueueView
from apps.core.pages.forms import Form
from apps.core.problems import Invalid, Problem

# The conversation shows this many of the newest revisions, and links to earlier ones.
REVISIONS_SHOWN = 100
# Further comparisons are collapsed.
PAIRS_SHOWN = 8
# Older files are only in the conversation.
FILES_SHOWN = 30

# Each form's name in the template. The view's method of that name, after an underscore, acts on it.
FORMS: dict[str, type[Form]] = {
    "reply": forms.ReplyForm,
    "note": forms.NoteForm,
    "hand_over": forms.HandOverForm,
    "take": forms.TakeForm,
    "mark_read": forms.MarkReadForm,
    "rename": forms.SubjectForm,
    "category": forms.CategoryForm,
    "merge": forms.MergeForm,
    "unmerge": forms.UnmergeForm,
}


class CaseDetailView(BaseQueueView):
    template_name = "staff/cases/case.html"
    takes_attachments = True
    # The revision that a refused form had been written against.
    stale_since: int | None = None

    @cached_property
    def case(self) -> Case:
        return access.get_case_for_staff(self.caller, self.kwargs["case"])

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        if assignees.can_work_cases(self.caller.user):
            viewers.record_viewer(self.caller, self.case)
        return self.render_page()

    def get_context_data(self) -> dict[str, Any]:
        case, staff = self.case, self.caller
        duplicates = access.list_duplicates(staff, case)
        files = access.list_attachments_for_staff(staff, [case, *duplicates])
        return {
            "case": case,
            "files": files[:FILES_SHOWN],
            "file_count": files.count(),
            "duplicates": duplicates,
            "unverified_duplicates": sum(each.unverified for each in duplicates),
            "reachable": notifications.can_notify_reporter(case),
            "viewers": viewers.list_other_viewers(staff, case),
            **self._records_context(),
            **self._timeline_context(),
            **self._appeal_context(),
            **{
                name: self.get_form_or_draft(form_class, **self._form_options(name))
                for name, form_class in FORMS.items()
            },
        }

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if request.POST.get("form") == forms.ViewingForm.__name__:
            return self.preview_form(forms.ViewingForm(request.POST), self._report_viewing, "viewing")
        name = next((name for name, kind in FORMS.items() if kind.__name__ == request.POST.get("form")), None)
        if name is None:
            raise Problem("Go back, reload the page and send the form again.")
        form = FORMS[name](request.POST, request.FILES or None, **self._form_options(name))
        if isinstance(form, forms.ReplyForm) and "insert" in request.POST:
            options: dict[str, Any] = self._form_options(name) | {"initial": form.get_typed_values()}
            draft = forms.ReplyForm(**options)
            draft.fields["message"].widget.attrs["autofocus"] = True
            return self.render_page(reply=draft)
        return self.submit_form(form, self._handle_stale_revision(getattr(self, f"_{name}")), name)

    def _handle_stale_revision(
        self, act: Callable[[dict[str, Any]], HttpResponse]
    ) -> Callable[[Form], HttpResponse]:
        """Wrap a form's handler so that, if the case has changed, the page shows what changed."""

        def run(form: Form) -> HttpResponse:
            data = form.cleaned_data
            if "seen" in data:
                data["seen"] = timeline.skip_own_steps(self.case, self.caller.user, data["seen"])
            try:
                response = act(data)
            except StaleRevision:
                del self.case
                self.stale_since = data["seen"]
                if isinstance(form, forms.RevisionForm):
                    form.replace_data(seen=self.case.revision)
                if isinstance(form, forms.ReplyForm):
                    form.set_status_choices(self.case)
                raise
            self.mark_draft_sent()
            return response

        return run

    def _reply(self, data: dict[str, Any]) -> HttpResponse:
        options = {"seen": data["seen"], "to_merged": not data["only_here"], "files": data["attachments"]}
        takes_next = "next" in self.request.POST
        if data["status"]:
            status = Status(data["status"])
            actions.change_status(self.caller, self.case, status, data["message"], **options)
            done = f"Case {self.case.reference} is now “{status.label}”."
        else:
            actions.reply_to_case(self.caller, self.case, data["message"], **options)
            done = f"Your reply is in case {self.case.reference}."
        return self.go_to_next_case(done, after=self.case) if takes_next else self._show_case(done)

    def _note(self, data: dict[str, Any]) -> HttpResponse:
        actions.add_private_note(self.caller, self.case, data["text"], data["attachments"])
        return self._show_case("Your private note is in the case.")

    def _hand_over(self, data: dict[str, Any]) -> HttpResponse:
        assignee = data["assignee"]
        actions.assign_case(self.caller, self.case, assignee, data["note"], seen=data["seen"])
        return self._show_case(
            f"{assignee.email} now has this case." if assignee else "This case is back in the queue."
        )

    def _take(self, data: dict[str, Any]) -> HttpResponse:
        actions.assign_case(self.caller, self.case, self.caller.user, seen=data["seen"])
        return self._show_case("This case is now yours.")

    def _mark_read(self, data: dict[str, Any]) -> HttpResponse:
        actions.mark_read(self.caller, self.case, seen=data["seen"])
        return self._show_case("Marked as needing no answer.")

    def _rename(self, data: dict[str, Any]) -> HttpResponse:
        actions.rename_case(self.caller, self.case, data["subject"], seen=data["seen"])
        return self._show_case("The subject is saved.")

    def _category(self, data: dict[str, Any]) -> HttpResponse:
        actions.change_category(self.caller, self.case, data["type"], seen=data["seen"])
        return self._show_case("The category is saved.")

    def _merge(self, data: dict[str, Any]) -> HttpResponse:
        if not (main := access.find_case_for_staff(self.caller, data["into"])):
            raise Invalid({"/into": "That names no single case. Paste a link to it."})
        actions.merge_case(self.caller, self.case, main, seen=data["seen"])
        return self.redirect_to(self.case_url(main), f"Case {self.case.reference} is merged into this one.")

    def _unmerge(self, data: dict[str, Any]) -> HttpResponse:
        actions.unmerge_case(self.caller, self.case, seen=data["seen"])
        return self._show_case("This case stands alone again.")

    def _show_case(self, message: str) -> HttpResponse:
        return self.redirect_to(self.case_url(self.case), message)

    def _report_viewing(self, form: forms.ViewingForm) -> HttpResponse:
        """Record that the caller has the case open, and render who else has, and what has changed."""
        case, staff, data = self.case, self.caller, form.cleaned_data
        if data["has_left"]:
            viewers.remove_viewer(staff, case)
            return HttpResponse(status=204)
        viewers.record_viewer(staff, case, is_writing=data["is_writing"])
        unseen = timeline.list_unseen_steps(case, staff.user, data["seen"]).select_related("staff", "entry")
        context = {
            "viewers": viewers.list_other_viewers(staff, case),
            "unseen": unseen.order_by("revision").last(),
            "is_shown": data["shown"] == case.revision,
            "case_url": self.case_url(case),
        }
        return render(self.request, "staff/cases/parts/presence.html", context)

    def _form_options(self, name: str) -> dict[str, Any]:
        case = self.case
        if name == "note":
            return {}
        seen: dict[str, Any] = {
            "initial": {"seen": case.revision, "subject": case.subject, "type": case.type}
        }
        if name == "reply":
            canned = list(access.list_canned_replies(self.caller))
            prefetch_related_objects([case], "sites")
            return seen | {"case": case, "canned": canned, "has_duplicates": case.duplicates.exists()}
        return seen | ({"people": self._eligible} if name == "hand_over" else {"auto_id": f"{name}_%s"})

    @cached_property
    def _eligible(self) -> list[User]:
        return assignees.list_eligible_assignees(self.case)

    def _records_context(self) -> dict[str, Any]:
        case = self.case
        records = access.list_cited_records(self.caller, case)
        pairs = comparison.compare_with_records(case, records)
        activity = RelatedActivity(self.caller, case, records)
        jobs = activity.jobs()
        return {
            "pairs": pairs[:PAIRS_SHOWN],
            "more_pairs": pairs[PAIRS_SHOWN:],
            "differing": sum(bool(pair.differences) for pair in pairs),
            "classes": sorted({record.crawler_class for record in records}),
            "withheld": any(record.withheld_from_reporter for record in records),
            "traffic": activity.traffic(),
            "jobs": jobs,
            "job_names": [job.name for job in jobs],
            "related": activity.related(),
            # A report of log lines that have no host names no site, but its records do.
            "origins": [row.origin for row in case.sites.all()]
            or sorted({urljoin(record.url, "/").rstrip("/") for record in records}),
            "block_url": records[0].url.partition("?")[0] if records else case.origin,
        }

    def _timeline_context(self) -> dict[str, Any]:
        case, before, since = self.case, self.request.GET.get("before", ""), self.stale_since
        last = int(before) - 1 if before.isdecimal() and len(before) < 9 and since is None else case.revision
        first = max(0, last - REVISIONS_SHOWN) + 1
        steps = timeline.list_steps(case, first, last)
        return {
            "activity": [step for step in steps if since is None or step.revision <= since],
            "missed": [step for step in steps if since is not None and step.revision > since],
            "earlier": self.search_query_string(before=str(first)) if first > 1 else "",
        }

    def _appeal_context(self) -> dict[str, Any]:
        decided = self.case.under_appeal and self.caller.user.pk in assignees.list_decider_ids(self.case)
        return {"own_decision": decided, "barred": decided and self.caller.user not in self._eligible}
