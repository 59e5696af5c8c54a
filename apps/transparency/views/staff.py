"""The staff's transparency report, for any period."""

from datetime import date, timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.functional import cached_property

from apps.accounts.roles import StaffPermission
from apps.accounts.views.base import StaffView
from apps.core.pages.forms import Form
from apps.transparency import access, actions
from apps.transparency.forms.staff import PeriodForm, PublishForm, WithdrawForm
from apps.transparency.reports import Report
from apps.transparency.views.base import respond_with_csv

DAY = timedelta(days=1)


def _list_usual_periods(today: date) -> dict[str, tuple[date, date]]:
    def before(start: date, months: int) -> tuple[date, date]:
        year, month = divmod(start.year * 12 + start.month - 1 - months, 12)
        return date(year, month + 1, 1), start - DAY

    return {
        "The last 30 days": (today - 30 * DAY, today - DAY),
        "Last month": before(today.replace(day=1), 1),
        "Last quarter": before(date(today.year, today.month - (today.month - 1) % 3, 1), 3),
        "Last year": before(date(today.year, 1, 1), 12),
    }


class ReportView(StaffView):
    template_name = "staff/transparency/report.html"
    post_permission = StaffPermission.DECIDE

    @cached_property
    def usual_periods(self) -> dict[str, tuple[date, date]]:
        return _list_usual_periods(timezone.now().date())

    @cached_property
    def period_form(self) -> PeriodForm:
        first_day, last_day = next(iter(self.usual_periods.values()))
        is_chosen = "first_day" in self.request.GET or "last_day" in self.request.GET
        return PeriodForm(self.request.GET if is_chosen else {"first_day": first_day, "last_day": last_day})

    @cached_property
    def report(self) -> Report | None:
        form = self.period_form
        return access.build_report(self.caller, **form.cleaned_data) if form.is_valid() else None

    def get_context_data(self) -> dict[str, Any]:
        report, published = self.report, list(access.list_published_reports())
        period = (report.first_day, report.last_day) if report else None
        return {
            "period_form": self.period_form,
            "period": period,
            "usual_periods": self.usual_periods,
            "report": report,
            "has_ended": report and report.last_day < timezone.now().date(),
            "is_published": any((each.first_day, each.last_day) == period for each in published),
            "published_reports": published,
            "publish_form": PublishForm(initial=self.period_form.cleaned_data),
            "withdraw_form": Form(),
        }

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if self.report and request.GET.get("format") == "csv":
            return respond_with_csv(self.report)
        return self.render_page(200 if self.report else 400)

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if "withdraw" in request.POST:
            return self.submit_form(WithdrawForm(request.POST), self._withdraw)
        return self.submit_form(PublishForm(request.POST), self._publish)

    def _publish(self, form: PublishForm) -> HttpResponse:
        actions.publish_report(self.caller, **form.cleaned_data)
        return self.redirect_to(self.request.get_full_path(), "The report is published.")

    def _withdraw(self, form: WithdrawForm) -> HttpResponse:
        actions.withdraw_report(self.caller, form.cleaned_data["withdraw"])
        return self.redirect_to(self.request.get_full_path(), "The report is withdrawn.")
