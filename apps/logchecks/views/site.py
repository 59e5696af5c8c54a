"""An organisation's pages for checking a log."""

from functools import cached_property
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.utils.decorators import method_decorator
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from apps.cases.models import Case
from apps.core.pages.time_zones import UTC_ZONE, describe_zone, get_reader_zone
from apps.core.problems import NotFound, Problem, Unauthenticated
from apps.crawlers.access import list_crawler_names
from apps.exclusions.access import list_stopping_policies
from apps.logchecks import access, actions, corrections, limits, uploads, wording
from apps.logchecks.forms import site as site_forms
from apps.logchecks.forms.corrections import RecheckForm
from apps.logchecks.models import SENT_BY_OPERATOR, SUSPICIOUS, LogCheck, Result
from apps.logchecks.views.base import LIMITS
from apps.tenants.access import MemberCaller
from apps.tenants.models import Claim, Permission
from apps.tenants.views.base import SiteView


# The CSRF middleware would read the body before the upload handler is set, so the view does that check.
@method_decorator(csrf_exempt, name="dispatch")
class LogCheckCreateView(SiteView):
    """Takes a log to check, and lists the earlier checks."""

    template_name = "site/logchecks/new.html"
    permission = post_permission = Permission.READ_REQUESTS

    def authenticate(self) -> MemberCaller:
        try:
            return super().authenticate()
        except Unauthenticated:
            # A posted form is normally saved in the session across a sign-in. This one holds visitors' log
            # lines, so it is dropped.
            self.request.POST = QueryDict()
            raise

    @cached_property
    def claims(self) -> list[Claim]:
        return access.list_claims(self.caller)

    def get_context_data(self) -> dict[str, Any]:
        return {
            "claims": self.claims,
            "crawler": wording.get_crawler_name(),
            "checks": access.visible_checks(self.caller).defer("claims"),
            "limits": LIMITS,
        }

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        return self.render_page(form=site_forms.CheckForm(claims=self.claims))

    def dispatch_post(self, request: HttpRequest) -> HttpResponseBase:
        limits.UPLOAD_ATTEMPTS.increment(self.caller.tenant_id).enforce()
        request.upload_handlers = [uploads.FilteringUploadHandler(request, site_forms.make_line_filter)]
        with uploads.reserve_upload_slot(self.caller.tenant_id):
            return csrf_protect(super().dispatch_post)(request)

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return self.submit_form(
            site_forms.CheckForm(request.POST, request.FILES, claims=self.claims), self._start
        )

    def _start(self, form: site_forms.CheckForm) -> HttpResponse:
        data = form.cleaned_data
        name = data["file"].name if data["file"] else ""
        check = actions.start_check(self.caller, data["line_filter"], file_name=name, site=data["site"])
        return self.redirect_to(self.site_url("log_check", check.uuid))


class LogCheckDetailView(SiteView):
    """Shows a check's progress or result, and takes the forms that act on it."""

    template_name = "site/logchecks/result.html"
    permission = post_permission = Permission.READ_REQUESTS

    @cached_property
    def check(self) -> LogCheck:
        return access.get_check(self.caller, self.kwargs["check_uuid"])

    def get_context_data(self) -> dict[str, Any]:
        check = self.check
        context = {
            "check": check,
            "limits": LIMITS,
            "delete_form": site_forms.DeleteForm(),
            "can_delete": access.can_change(self.caller, check),
        }
        if not access.can_read_lines(self.caller, check):
            return context | {"is_access_lost": True}
        if check.state != LogCheck.State.DONE:
            return context
        self.audited = True
        return context | self._get_result_context() | self._get_correction_context()

    def _get_correction_context(self) -> dict[str, Any]:
        check = self.check
        suggestion = corrections.suggest_correction(self.caller, check)
        shift = suggestion.time_shift if suggestion else 0
        return {
            "can_recheck": access.can_recheck(self.caller, check),
            "recheck_form": RecheckForm(initial={"time_shift": check.time_shift}),
            "claims": access.list_claims(self.caller),
            "likely_zones": {zone.key: describe_zone(zone) for zone in (UTC_ZONE, get_reader_zone())},
            "applied_shift": wording.describe_shift(check.time_shift),
            "suggestion": suggestion,
            "suggested_gap": wording.describe_minutes(shift),
            "suggested_shift": wording.describe_shift(shift),
        }

    def _get_result_context(self) -> dict[str, Any]:
        check, query = self.check, site_forms.RowsQueryForm(self.request.GET)
        if not query.is_valid():
            raise NotFound
        shown, start = query.cleaned_data["result"], query.cleaned_data["cursor"] or 0
        page = access.get_row_page(self.caller, check, shown, start)
        ours, suspicious = check.count_results(SENT_BY_OPERATOR), check.count_results(SUSPICIOUS)
        can_report = self.caller.can(Permission.WRITE_REPORTS)
        crawler = wording.get_crawler_name()
        tags = wording.get_tags(crawler)
        return {
            "crawler": crawler,
            "conclusion": wording.describe_conclusion(check, crawler) if check.kept else "",
            "shown": shown,
            "page": page,
            "has_excludable_paths": any(
                row.excludable_target and row.excludable_target.path for row in page.rows
            ),
            "only_origin": access.find_only_origin(self.caller, check),
            "rows": [(row, *tags[row.line.result]) for row in page.rows],
            "totals": [(result, tags[result][0], check.counts.get(result, 0)) for result in Result],
            "ours": ours,
            "stopping": list_stopping_policies(self.caller, check.site_keys) if ours else [],
            "to_report": can_report and ours > check.count_reported(as_impostor=False),
            "impostors_to_report": can_report and suspicious > check.count_reported(as_impostor=True),
            "suspicious": suspicious,
            "unreadable": check.unreadable_lines,
            "names": [] if check.kept else list_crawler_names(),
            "exclude_form": site_forms.ExcludeForm(),
            "report_form": self.get_form_or_draft(site_forms.RequestsReportForm, auto_id="report_%s"),
            "impersonation_form": self.get_form_or_draft(
                site_forms.ImpersonationForm,
                auto_id="impersonation_%s",
                initial={
                    "origin": access.guess_impersonated_origin(self.caller, check) if suspicious else ""
                },
            ),
        }

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        data = request.POST
        match data.get("form"):
            case "RequestsReportForm":
                self.caller.require_permission(Permission.WRITE_REPORTS)
                return self.submit_form(
                    site_forms.RequestsReportForm(data, auto_id="report_%s"), self._report, "report_form"
                )
            case "ImpersonationForm":
                self.caller.require_permission(Permission.WRITE_REPORTS)
                form = site_forms.ImpersonationForm(data, auto_id="impersonation_%s")
                return self.submit_form(form, self._report_impersonation, "impersonation_form")
            case "ExcludeForm":
                self.caller.require_permission(Permission.WRITE_EXCLUSIONS)
                return self.submit_form(site_forms.ExcludeForm(data), self._exclude, "exclude_form")
            case "RecheckForm":
                return self.submit_form(RecheckForm(data), self._recheck, "recheck_form")
            case "DeleteForm":
                return self.submit_form(site_forms.DeleteForm(data), self._delete, "delete_form")
        raise Problem

    def _recheck(self, form: RecheckForm) -> HttpResponse:
        actions.recheck(self.caller, self.check, form.get_changes())
        return self.redirect_to(self.site_url("log_check", self.check.uuid))

    def _report(self, form: site_forms.RequestsReportForm) -> HttpResponse:
        return self._redirect_to_case(actions.report_requests(self.caller, self.check, **form.cleaned_data))

    def _report_impersonation(self, form: site_forms.ImpersonationForm) -> HttpResponse:
        return self._redirect_to_case(
            actions.report_impersonation(self.caller, self.check, **form.cleaned_data)
        )

    def _redirect_to_case(self, case: Case) -> HttpResponse:
        return self.redirect_to(
            self.site_url("case", case.uuid), "We have your report, with the lines from your log."
        )

    def _exclude(self, form: site_forms.ExcludeForm) -> HttpResponse:
        """Exclude the chosen line's path, and redirect to the new exclusion or to the one that exists."""
        policy = actions.exclude_path(self.caller, self.check, form.cleaned_data["position"])
        return self.redirect_to(self.site_url("exclusion", policy.uuid))

    def _delete(self, form: site_forms.DeleteForm) -> HttpResponse:
        actions.delete_check(self.caller, self.check)
        return self.redirect_to(self.site_url("log_checks"), "The result and its lines have been deleted.")
