"""The staff pages for incidents."""

from contextlib import suppress
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.functional import cached_property

from apps.accounts.roles import StaffPermission
from apps.accounts.views.base import StaffView
from apps.core.api.pagination import get_cursor_page
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPageView
from apps.core.problems import Problem
from apps.exclusions.access import list_blocks_for_incident
from apps.incidents import access, actions, replies
from apps.incidents.forms import staff as staff_forms
from apps.incidents.models import Incident, Notice
from apps.records import access as records_access

SITES_SHOWN = 25
# Only the most crawled sites are searched for cases. Cases that cite the job are always found.
SITES_SEARCHED = 500


def _incident_url(incident: Incident) -> str:
    return reverse("staff:incident", args=[incident.uuid])


def _format_case_count(count: int) -> str:
    return f"{count} case{pluralize(count)}"


class IncidentListView(StaffView, FormPageView):
    template_name = "staff/incidents/list.html"
    post_permission = StaffPermission.WORK_CASES
    form_class = staff_forms.AlertForm

    def get_context_data(self) -> dict[str, Any]:
        closed = "closed" in self.request.GET
        page = get_cursor_page(
            self.request, access.list_incidents(self.caller).filter(closed_at__isnull=not closed)
        )
        counts = access.count_attached_cases(list(page.rows))
        return {
            "alerts": [(alert, access.find_incident_for(alert)) for alert in access.list_open_alerts()],
            "closed": closed,
            "page": page,
            "rows": [(incident, counts[incident.pk]) for incident in page.rows],
        }

    def form_valid(self, form: staff_forms.AlertForm) -> HttpResponse:
        actions.dismiss_alert(self.caller, form.cleaned_data["alert"])
        return self.redirect_to(reverse("staff:incidents"), "The alert is dismissed.")


class NewIncidentView(StaffView, FormPageView):
    template_name = "staff/incidents/edit.html"
    permission = post_permission = StaffPermission.WORK_CASES
    form_class = staff_forms.NewIncidentForm

    def get_form_kwargs(self) -> dict[str, Any]:
        return {"initial": self.request.GET.dict()}

    def form_valid(self, form: staff_forms.NewIncidentForm) -> HttpResponse:
        fields = dict(form.cleaned_data)
        if alert := fields.pop("alert"):
            incident = actions.open_incident_for_alert(self.caller, alert, **fields)
        else:
            incident = actions.open_incident(self.caller, **fields)
        return self.redirect_to(_incident_url(incident))


class AttachCasesView(StaffView, FormPageView):
    template_name = "staff/incidents/attach.html"
    permission = post_permission = StaffPermission.WORK_CASES
    form_class = staff_forms.AttachForm

    def get_form_kwargs(self) -> dict[str, Any]:
        still_open = access.list_incidents(self.caller).filter(closed_at=None).order_by("-created_at")
        return {"incidents": still_open, "initial": {"case": self.request.GET.getlist("case")}}

    def get_context_data(self) -> dict[str, Any]:
        chosen = staff_forms.CasesForm(self.request.POST or self.request.GET)
        uuids = chosen.cleaned_data["case"] if chosen.is_valid() else []
        return {"cases": access.list_cases(self.caller).filter(pk__in=uuids), "chosen": chosen}

    def form_valid(self, form: staff_forms.AttachForm) -> HttpResponse:
        data = form.cleaned_data
        incident = data["incident"] or actions.open_incident(self.caller, title=data["title"])
        count = actions.attach_cases(self.caller, incident, data["case"])
        return self.redirect_to(_incident_url(incident), f"Attached {_format_case_count(count)}.")


class BaseIncidentView(StaffView):
    post_permission: str | None = StaffPermission.WORK_CASES

    @cached_property
    def incident(self) -> Incident:
        return access.get_incident(self.caller, self.kwargs["incident"])

    @cached_property
    def notice(self) -> Notice | None:
        return self.incident.notices.filter(ended_at=None).first()

    def get_context_data(self) -> dict[str, Any]:
        return {
            "incident": self.incident,
            "notice": self.notice,
            "sent_replies": access.list_sent_replies(self.caller, self.incident),
            "step_form": Form(),
        }


class IncidentDetailView(BaseIncidentView):
    template_name = "staff/incidents/detail.html"

    def get_context_data(self) -> dict[str, Any]:
        incident, touched = self.incident, []
        if incident.job:
            touched = records_access.list_job_origins(
                self.caller, incident.job, incident.since, incident.until
            )
        searched = [each.site for each in touched[:SITES_SEARCHED]]
        case_uuids = incident.case_links.values_list("case", flat=True)
        return super().get_context_data() | {
            "page": get_cursor_page(
                self.request, access.list_attached_cases(self.caller, incident), oldest_first=True
            ),
            "case_count": incident.case_links.count(),
            "blocks": list_blocks_for_incident(self.caller, incident.uuid, case_uuids, incident.job),
            "suggested": []
            if incident.closed_at
            else access.list_suggested_cases(self.caller, incident, searched),
            "touched": touched[:SITES_SHOWN],
            "touched_count": len(touched),
        }

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        step = request.POST.get("step")
        if step in ("close", "reopen"):
            return self.submit_form(Form(request.POST), lambda _: self._set_closed(step == "close"))
        return self.submit_form(
            staff_forms.CasesForm(request.POST), self._detach if step == "detach" else self._attach
        )

    def _set_closed(self, closed: bool) -> HttpResponse:
        actions.set_closed(self.caller, self.incident, closed)
        return self.redirect_to(
            _incident_url(self.incident), f"The incident is {'closed' if closed else 'open again'}."
        )

    def _attach(self, form: staff_forms.CasesForm) -> HttpResponse:
        count = actions.attach_cases(self.caller, self.incident, form.cleaned_data["case"])
        return self.redirect_to(_incident_url(self.incident), f"Attached {_format_case_count(count)}.")

    def _detach(self, form: staff_forms.CasesForm) -> HttpResponse:
        count = actions.detach_cases(self.caller, self.incident, form.cleaned_data["case"])
        return self.redirect_to(_incident_url(self.incident), f"Detached {_format_case_count(count)}.")


class EditIncidentView(BaseIncidentView, FormPageView):
    template_name = "staff/incidents/edit.html"
    permission = StaffPermission.WORK_CASES
    form_class = staff_forms.EditIncidentForm

    def get_form_kwargs(self) -> dict[str, Any]:
        return {
            "initial": {
                name: getattr(self.incident, name) for name in staff_forms.EditIncidentForm.base_fields
            }
        }

    def form_valid(self, form: staff_forms.EditIncidentForm) -> HttpResponse:
        actions.update_incident(self.caller, self.incident, **form.cleaned_data)
        return self.redirect_to(_incident_url(self.incident), "Saved.")


class ReplyToAllView(BaseIncidentView):
    template_name = "staff/incidents/reply.html"
    permission = StaffPermission.WORK_CASES

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        return self.render_page(form=self.get_form_or_draft(staff_forms.ReplyForm))

    def get_context_data(self) -> dict[str, Any]:
        context = super().get_context_data()
        # It is part of the draft's key, so a reply that was sent does not come back as a draft.
        own_replies = sum(sent.author == self.caller.user for sent in context["sent_replies"])
        return context | {"own_reply_count": own_replies}

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        form = staff_forms.ReplyForm(request.POST)
        return (
            self.submit_form(form, self._send)
            if "send" in request.POST
            else self.preview_form(form, self._preview)
        )

    def render_page(self, status: int = 200, **extra: Any) -> HttpResponse:
        """Render the page, with a fresh preview if the form allows one, as after a stale send."""
        form = extra["form"]
        if form.is_bound and set(form.fields) <= set(getattr(form, "cleaned_data", ())):
            with suppress(Problem):
                extra["preview"] = replies.preview_reply(self.caller, self.incident, form.reply)
        return super().render_page(status, **extra)

    def _preview(self, form: staff_forms.ReplyForm) -> HttpResponse:
        return super().render_page(
            form=form, preview=replies.preview_reply(self.caller, self.incident, form.reply)
        )

    def _send(self, form: staff_forms.ReplyForm) -> HttpResponse:
        count = actions.send_reply(self.caller, self.incident, form.reply, self.request.POST["send"])
        return self.redirect_to(_incident_url(self.incident), f"Replied to {_format_case_count(count)}.")


class PostNoticeView(BaseIncidentView, FormPageView):
    template_name = "staff/incidents/notice.html"
    permission = post_permission = StaffPermission.DECIDE
    form_class = staff_forms.NoticeForm

    def get_form_kwargs(self) -> dict[str, Any]:
        return {"initial": {"text": self.notice.text if self.notice else ""}}

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return (
            self.submit_form(Form(request.POST), self._end)
            if "end" in request.POST
            else super().post(request)
        )

    def form_valid(self, form: staff_forms.NoticeForm) -> HttpResponse:
        actions.post_notice(self.caller, self.incident, form.cleaned_data["text"])
        return self.redirect_to(_incident_url(self.incident), "The notice is on the bot page.")

    def _end(self, form: Form) -> HttpResponse:
        actions.end_notice(self.caller, self.incident, erase=self.request.POST["end"] == "erase")
        return self.redirect_to(_incident_url(self.incident), "The notice is off the bot page.")
